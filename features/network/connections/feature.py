"""What this feature adds to a node."""

from ...contract import Feature
from .announcing import ENDPOINTS, Announcements
from .network import Network

FEATURE = Feature(
    "connections", events=[ENDPOINTS], projections=[Announcements], services=[Network]
)
