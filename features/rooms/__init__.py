"""Groups: making them, who is in them, and how one is invited or asks to join."""

from typing import TYPE_CHECKING

from ...base.lazy import lazily

if TYPE_CHECKING:
    from .circle import Circle, Held, Terms
    from .holders import Holders
    from .names import id_of, name_of_room
    from .rooms import MAX_MEMBERS, Rooms
    from .values import SCHEME, Member, Room, RoomName, RoomState

__getattr__ = lazily(__name__, "values", "names", "events", "holders", "circle", "rooms")
__all__ = [
    "MAX_MEMBERS",
    "SCHEME",
    "Circle",
    "Held",
    "Holders",
    "Member",
    "Room",
    "RoomName",
    "RoomState",
    "Rooms",
    "Terms",
    "id_of",
    "name_of_room",
]
