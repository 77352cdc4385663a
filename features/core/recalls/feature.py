"""What this feature adds to a node."""

from ...contract import Feature
from .recalls import Recalled, Recalls
from .received import ReceivedRecalls

FEATURE = Feature("recalls", projections=[Recalled], services=[Recalls, ReceivedRecalls])
