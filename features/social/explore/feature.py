"""What this feature adds to a node."""

from ...contract import Feature
from .explore import Explore

FEATURE = Feature("explore", services=[Explore])
