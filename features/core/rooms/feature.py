"""What this feature adds to a node."""

from ...contract import Feature
from .events import Invitations, Notices, OwnRooms
from .rooms import Rooms

FEATURE = Feature("rooms", projections=[OwnRooms, Invitations, Notices], services=[Rooms])
