"""What this feature adds to a node."""

from ...contract import Feature
from .logs import RawLogs

FEATURE = Feature("logs", services=[RawLogs])
