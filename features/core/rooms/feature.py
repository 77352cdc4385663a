"""What this feature adds to a node."""

from ...contract import Feature
from .rooms import Rooms

FEATURE = Feature("rooms", services=[Rooms])
