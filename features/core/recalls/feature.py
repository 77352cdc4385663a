"""What this feature adds to a node."""

from ...contract import Feature
from .recalls import EVENTS, Recalled, Recalls, ReceivedRecalls

FEATURE = Feature(
    "recalls", events=[EVENTS], projections=[Recalled], services=[Recalls, ReceivedRecalls]
)
