"""Acts: the entries of a room's state channel that change who is in it.

They are not encrypted. Whoever holds the entries can tell who the members are without any key, so
no member can be kept in the dark about a removal by being denied one.
"""

import hashlib
from collections.abc import Mapping
from enum import IntEnum
from typing import NamedTuple

from ...base import cbor
from ...base.errors import Malformed
from ...crypto import DOMAIN, from_did, to_did
from .cuts import check_cut
from .payloads import Form, header

SEAT_BYTES = 16
# The creator's seat.
FOUNDER = bytes(SEAT_BYTES)
# Of one device in one room. Later ones are skipped.
MAX_ACTS = 4096
MAX_TIPS = 8192
_MAX_BYTES = 512 << 10

# For each log that has acts, how many entries of its run reach to the last of them.
Tips = Mapping[bytes, int]


class Role(IntEnum):
    """What a member may do in a room. A higher role includes the lower ones."""

    MEMBER = 1
    ADMIN = 2
    CREATOR = 3


class Create(NamedTuple):
    """Creates a room, whose id is derived from this act and its author."""

    salt: bytes
    history: bool  # whether a newcomer is given the chat's earlier keys


class Add(NamedTuple):
    """Makes a seat, which is one grant of membership. `under` is the author's own seat."""

    under: bytes
    member: str
    role: int
    nonce: bytes


class Close(NamedTuple):
    """Closes seats of one member. With no `under`, that member is leaving."""

    under: bytes | None
    member: str
    seats: list[bytes]
    cut: bytes
    tips: Tips  # the acts that its author knew of


Act = Create | Add | Close


def seat_id(author: str, add: Add) -> bytes:
    """By the owner and not the device, so that the act posted again makes the same seat."""
    return hashlib.sha256(DOMAIN + b"seat\0" + from_did(author) + encode(add)).digest()[:SEAT_BYTES]


def encode(act: Act) -> bytes:
    match act:
        case Create():
            fields = [0, *act]
        case Add():
            fields = [1, act.under, from_did(act.member), int(act.role), act.nonce]
        case Close():
            tips = sorted(act.tips.items())
            fields = [2, act.under, from_did(act.member), act.seats, act.cut, tips]
    return header(Form.ACT) + cbor.encode(fields)


def decode(rest: bytes) -> Act:
    if len(rest) > _MAX_BYTES:
        raise Malformed("an act is too large")
    kind, *fields = cbor.array(cbor.decode(rest), 3, 6)
    match cbor.uint(kind), fields:
        case 0, [salt, bool(history)]:
            return Create(cbor.blob(salt, 16), history)
        case 1, [under, member, role, nonce] if cbor.uint(role) in (Role.MEMBER, Role.ADMIN):
            return Add(_seat(under), _owner(member), role, cbor.blob(nonce, 16))
        case 2, [under, member, seats, cut, tips]:
            return Close(
                None if under is None else _seat(under),
                _owner(member),
                [_seat(seat) for seat in cbor.array(seats, 1, MAX_ACTS)],
                check_cut(cbor.blob(cut)),
                parse_tips(tips),
            )
        case _:
            raise Malformed("that is no known act")


def parse_tips(value: object) -> dict[bytes, int]:
    pairs = (cbor.array(pair, 2) for pair in cbor.array(value, 0, MAX_TIPS))
    return {cbor.blob(log, 32): cbor.uint(count) for log, count in pairs}


def _seat(value: object) -> bytes:
    return cbor.blob(value, SEAT_BYTES)


def _owner(value: object) -> str:
    return to_did(cbor.blob(value, 32))
