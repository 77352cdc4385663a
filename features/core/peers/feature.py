"""What this feature adds to a node."""

from ...contract import Feature
from .peers import Peers

FEATURE = Feature("peers", services=[Peers])
