"""What this feature adds to a node."""

from ...contract import Feature
from .fleet import Fleet
from .pairing import Pairings
from .reach import Reach

FEATURE = Feature("reach", services=[Reach, Pairings, Fleet], tag="network")
