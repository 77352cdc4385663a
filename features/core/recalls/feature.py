"""What this feature adds to a node."""

from ...contract import Feature
from .recalls import Recalls

FEATURE = Feature("recalls", services=[Recalls])
