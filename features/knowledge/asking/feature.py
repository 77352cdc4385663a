"""What this feature adds to a node."""

from ...contract import Feature
from .knowledge import Knowledge

FEATURE = Feature("asking", services=[Knowledge], tag="knowledge")
