"""Groups: making them, who is in them, and how one is invited or asks to join."""

from typing import TYPE_CHECKING

from ....base.lazy import lazily

if TYPE_CHECKING:
    from .delivered import DeliveredCounts
    from .events import ROOMS
    from .known import KnownRooms, RoomsChange
    from .names import RoomId, id_of, name_of_room
    from .room import OPEN, SharingTerms
    from .rooms import FEATURE, MAX_MEMBERS, Rooms
    from .values import SCHEME, Member, Room, RoomName
else:
    __getattr__ = lazily(__name__)
