"""What a device and a mailbox settle before their hellos.

A mailbox can read no roster and no list of contacts, so each device tells it who may read what that
device writes. Orders hold for one connection: a device whose orders change connects again, so no
entry ever arrives ahead of the orders that govern it.
"""

import hmac
from collections.abc import Mapping
from enum import IntEnum
from typing import NamedTuple

from ....base import cbor
from ....base.errors import Malformed, check_version
from ....crypto import Certificate, Invite, derive, from_did, to_did
from ....crypto.links import MAX_PASS

VERSION = 1
MAX_BYTES = 384 << 10
MAX_LOGS = 32
MAX_NAMED = 1024  # in each list
MAX_ROOMS = 256
MAX_SEATS = 4096  # in all rooms together
MAX_INVITED = 64
OFFER, GOT = "mailbox.offer", "mailbox.got"
# How long a file is held, and so how long one is offered.
FILE_SECONDS = 30 * 24 * 3600


class Orders(NamedTuple):
    """What a device tells a mailbox of who may read and write there."""

    certificates: tuple[Certificate, ...]  # of the owner's logs, the sender's first
    former: frozenset[bytes]  # those that it is the heir of
    ticket: bytes  # from the mailbox's link
    secret: bytes  # with which a tenant's passes are made
    contacts: frozenset[bytes]
    turns: Mapping[bytes, int]  # how often each was blocked or unblocked: odd while blocked
    revoked: frozenset[bytes]  # devices
    visits: Mapping[bytes, bytes]  # the tenants whom it comes for, each with a pass or none
    rooms: Mapping[bytes, frozenset[bytes]]
    friends: frozenset[bytes] = frozenset()  # who may read what it publishes for them

    @property
    def owner(self) -> bytes:
        return self.certificates[0].owner

    def encode(self) -> bytes:
        lists = self.former, self.contacts, self.turns.items(), self.revoked, self.friends
        rooms = [[id, sorted(members)] for id, members in sorted(self.rooms.items())]
        certificates = [each.encode() for each in self.certificates]
        fields = certificates, self.ticket, self.secret, sorted(self.visits.items()), rooms
        return bytes([VERSION]) + cbor.encode([*fields, *map(sorted, lists)])

    @staticmethod
    def decode(data: bytes) -> "Orders":
        check_version("a device's orders", int.from_bytes(data[:1]), VERSION)
        listed, ticket, secret, visits, rooms, *lists = cbor.array(cbor.decode(data[1:]), 10)
        turns = [cbor.array(each, 2) for each in cbor.array(lists.pop(2), 0, MAX_NAMED)]
        former, contacts, revoked, friends = (_keys(each, MAX_NAMED) for each in lists)
        visits = [cbor.array(each, 2) for each in cbor.array(visits, 0, MAX_NAMED)]
        rooms = [cbor.array(each, 2) for each in cbor.array(rooms, 0, MAX_ROOMS)]
        orders = Orders(
            tuple(Certificate.decode(cbor.blob(each)) for each in cbor.array(listed, 1, MAX_LOGS)),
            former,
            cbor.blob(ticket),
            cbor.blob(secret),
            contacts,
            {cbor.blob(owner, 32): cbor.uint(count) for owner, count in turns},
            revoked,
            {cbor.blob(owner, 32): cbor.blob(pass_) for owner, pass_ in visits},
            {cbor.blob(id, 32): _keys(members, MAX_SEATS) for id, members in rooms},
            friends,
        )
        if any(each.owner != orders.owner for each in orders.certificates):
            raise Malformed("orders hold another owner's certificate")
        if sum(map(len, orders.rooms.values())) > MAX_SEATS:
            raise Malformed("orders name too many members")
        for owner in contacts.union(orders.visits, *orders.rooms.values()):
            from_did(to_did(owner))  # a channel's id is made from it
        return orders


def _keys(value: object, most: int) -> frozenset[bytes]:
    return frozenset(cbor.blob(each, 32) for each in cbor.array(value, 0, most))


class Role(IntEnum):
    """What a mailbox admits a caller as."""

    REFUSED = 0
    GUEST = 1
    TENANT = 2


class Welcome(NamedTuple):
    """A mailbox's answer to a device's orders."""

    role: Role
    used: int = 0
    quota: int = 0
    invited: frozenset[bytes] = frozenset()  # the owners who came with one of the tenant's passes

    def encode(self) -> bytes:
        return cbor.encode([int(self.role), self.used, self.quota, sorted(self.invited)])

    @staticmethod
    def decode(data: bytes) -> "Welcome":
        role, used, quota, invited = cbor.array(cbor.decode(data), 4)
        known = Role(cbor.uint(role, len(Role)))
        return Welcome(known, cbor.uint(used), cbor.uint(quota), _keys(invited, MAX_INVITED))


def make_pass(secret: bytes, invite: Invite) -> bytes:
    """A pass for one who is invited. The invite's own ticket would let the mailbox redeem it."""
    return _stamped(secret, invite.expires.to_bytes(8) + derive(invite.ticket, "mailbox pass")[:8])


def _stamped(secret: bytes, body: bytes) -> bytes:
    return (body + derive(secret, "mailbox stamp", body))[:MAX_PASS]


def is_good(pass_: bytes, secret: bytes, now: int) -> bool:
    is_stamped = bool(secret) and hmac.compare_digest(pass_, _stamped(secret, pass_[:16]))
    return is_stamped and now < int.from_bytes(pass_[:8])
