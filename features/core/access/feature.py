"""What this feature adds to a node."""

from ...contract import Feature
from .access import Access

FEATURE = Feature("access", services=[Access])
