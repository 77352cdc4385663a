"""What this feature adds to a node."""

from ...contract import Feature
from .places import Places

FEATURE = Feature("places", services=[Places])
