"""What this feature adds to a node."""

from ...contract import Feature
from .report import StatusReport

FEATURE = Feature("status", services=[StatusReport])
