"""What this feature adds to a node."""

from ...contract import Feature
from .follows import UnloadedFollows
from .indexes import UnloadedIndexes

FEATURE = Feature("unloaded", services=[UnloadedIndexes, UnloadedFollows])
