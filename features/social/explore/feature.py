"""What this feature adds to a node."""

from ...contract import Feature
from .explore import Explore
from .pages import SearchAnswerer

FEATURE = Feature("explore", services=[Explore, SearchAnswerer])
