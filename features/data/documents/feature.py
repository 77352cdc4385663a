"""What this feature adds to a node."""

from ...contract import Feature
from .documents import Documents

FEATURE = Feature("documents", services=[Documents])
