"""What this feature adds to a node."""

from ...contract import Feature
from .news import News

FEATURE = Feature("news", services=[News])
