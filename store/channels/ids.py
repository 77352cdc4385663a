"""Channels and their ids. An id's first byte says what kind of channel it is."""

import hashlib
from dataclasses import dataclass
from enum import IntEnum
from functools import lru_cache
from typing import NamedTuple

from ...crypto import DOMAIN, from_did


class Kind(IntEnum):
    PUBLIC = 1
    SELF = 2
    DIRECT = 3
    ROOM = 4  # its members, document and streams. This channel's id is the room's
    CHAT = 5  # its messages


@dataclass(frozen=True, slots=True)
class Channel:
    id: bytes
    members: tuple[str, ...] = ()  # those of a room are in its roster

    @staticmethod
    def public(owner: str) -> "Channel":
        return _channel(Kind.PUBLIC, owner)

    @staticmethod
    def own(owner: str) -> "Channel":
        return _channel(Kind.SELF, owner)

    @staticmethod
    def between(one: str, other: str) -> "Channel":
        """The direct channel of two owners; an owner talks to themselves in `self`."""
        if one == other:
            return Channel.own(one)
        return _channel(Kind.DIRECT, *sorted((one, other), key=from_did))


@lru_cache(maxsize=16384)
def _channel(kind: Kind, *members: str) -> Channel:
    digest = hashlib.sha256(
        DOMAIN + b"channel\0" + bytes([kind]) + b"".join(map(from_did, members))
    )
    return Channel(bytes([kind]) + digest.digest()[:31], members)


def room_id(creator: str, salt: bytes, history: bool) -> bytes:
    named = DOMAIN + b"room\0" + from_did(creator) + salt + bytes([history])
    return bytes([Kind.ROOM]) + hashlib.sha256(named).digest()[:31]


def is_room(channel: bytes) -> bool:
    """Whether it is either channel of one."""
    return channel[0] in (Kind.ROOM, Kind.CHAT)


def room_of(channel: bytes) -> bytes:
    return bytes([Kind.ROOM]) + channel[1:]


def chat_of(room: bytes) -> bytes:
    return bytes([Kind.CHAT]) + room[1:]


class Topic(NamedTuple):
    """One stream of one channel: the events that share an order."""

    channel: bytes
    stream: str


def may_write(author: str, channel: bytes, me: str) -> bool:
    """Whether this owner's entries in the channel can count, in a home of `me`."""
    if is_room(channel):
        return True  # as far as their seats cover them
    if channel[0] == Kind.PUBLIC:
        return channel == Channel.public(author).id
    return channel == Channel.between(author, me).id or (author == me and channel[0] == Kind.DIRECT)
