"""Groups: making them, who is in them, and how one is invited or asks to join."""

from .circle import Circle, Held, Terms
from .holders import Holders
from .names import id_of, name_of_room
from .rooms import MAX_MEMBERS, Rooms
from .values import Member, Room, RoomName, RoomState

__all__ = [
    "MAX_MEMBERS",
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
