"""What this feature adds to a node."""

from ...contract import Feature
from .audit import AuditTrail

FEATURE = Feature("audit", services=[AuditTrail], tag="oversight")
