"""Channels and their ids. An id's first byte says what kind of channel it is."""

import hashlib
from collections.abc import Iterable
from dataclasses import dataclass
from enum import IntEnum
from functools import lru_cache
from typing import NamedTuple

from ...crypto import DOMAIN, from_did


class Kind(IntEnum):
    """The kinds of channel, which differ in who may write and who may read."""

    PUBLIC = 1
    SELF = 2
    DIRECT = 3
    ROOM = 4  # its members, document and streams. This channel's id is the room's
    CHAT = 5  # its messages
    # One owner writes these. They are apart from PUBLIC, so that no post is ever ahead of a
    # revocation, and cards are apart from pages, so that a reader can take the cards alone.
    CARDS = 6
    PAGES = 7
    FRIENDS_CARDS = 8
    FRIENDS_PAGES = 9


PUBLISHED = (Kind.CARDS, Kind.PAGES, Kind.FRIENDS_CARDS, Kind.FRIENDS_PAGES)
FOR_FRIENDS = (Kind.FRIENDS_CARDS, Kind.FRIENDS_PAGES)
UNENCRYPTED = (Kind.PUBLIC, Kind.CARDS, Kind.PAGES)


@dataclass(frozen=True, slots=True)
class Channel:
    """A set of streams that share their readers and their keys."""

    id: bytes
    members: tuple[str, ...] = ()  # those of a room are in its roster

    @staticmethod
    def public(owner: str) -> "Channel":
        return _channel(Kind.PUBLIC, owner)

    @staticmethod
    def own(owner: str) -> "Channel":
        return _channel(Kind.SELF, owner)

    @staticmethod
    def published(kind: int, owner: str, friends: Iterable[str] = ()) -> "Channel":
        """Its id names only the owner. To write for friends, say who they are now."""
        return Channel(_channel(Kind(kind), owner).id, (owner, *friends))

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


def is_published_by(author: str, channel: bytes) -> bool:
    return channel[0] in PUBLISHED and channel == _channel(Kind(channel[0]), author).id


def may_write(author: str, channel: bytes, me: str) -> bool:
    """Whether this owner's entries in the channel can count, in a home of `me`."""
    if is_room(channel):
        return True  # as far as their seats cover them
    if channel[0] == Kind.PUBLIC:
        return channel == Channel.public(author).id
    if channel[0] in PUBLISHED:
        return is_published_by(author, channel)
    return channel == Channel.between(author, me).id or (author == me and channel[0] == Kind.DIRECT)
