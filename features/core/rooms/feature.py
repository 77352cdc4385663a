"""What this feature adds to a node."""

from ...contract import Feature
from .events import OWN_EVENTS, PEER_EVENTS, ROOM_EVENTS, Invitations, OwnRooms
from .rooms import Rooms

FEATURE = Feature(
    "rooms",
    events=[OWN_EVENTS, ROOM_EVENTS, PEER_EVENTS],
    projections=[OwnRooms, Invitations],
    services=[Rooms],
)
