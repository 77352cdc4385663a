"""A room's id as text."""

from functools import lru_cache
from typing import Annotated

import base58
from pydantic import AfterValidator, Field

from ....store import Kind
from .values import SCHEME


@lru_cache(maxsize=4096)
def name_of_room(room: bytes) -> str:
    return SCHEME + base58.b58encode(room[1:]).decode()


@lru_cache(maxsize=4096)
def id_of(name: str) -> bytes:
    """Raises ValueError."""
    room = bytes([Kind.ROOM]) + base58.b58decode(name.removeprefix(SCHEME))
    if len(room) != 32 or name_of_room(room) != name:
        raise ValueError("that is not a room's id")
    return room


RoomId = Annotated[str, Field(max_length=64), AfterValidator(lambda t: name_of_room(id_of(t)))]
