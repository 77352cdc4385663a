"""What this feature adds to a node."""

from ...contract import Feature
from .audit import AuditSchema, AuditTrail

FEATURE = Feature("audit", projections=[AuditSchema], services=[AuditTrail], tag="oversight")
