"""Which mailboxes a node keeps in touch with, and what it tells and shares with each."""

import hashlib
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field

from ....crypto import from_did
from ....store import Channel, Snapshot, Store
from ....store.channels import FOR_FRIENDS, PUBLISHED, chat_of
from ...core.access import Interest
from ...core.contacts import People, Trust
from ...core.policy import Action, allows
from ...core.rooms import KnownRooms
from .orders import MAX_LOGS, MAX_NAMED, MAX_ROOMS, MAX_SEATS, Orders
from .roster import LinkedMailboxes, MailboxAddress, roster_of

MAX_DIALLED = 64
_MOST_TRIED = 24


@dataclass
class MailboxPlan:
    """Where one mailbox is dialled, the orders for it, and the channels shared with it."""

    endpoints: list[str] = field(default_factory=list[str])
    adopted: MailboxAddress | None = None
    hosts: dict[str, bytes] = field(default_factory=dict[str, bytes])  # each with its pass
    orders: bytes = b""
    digest: bytes = b""
    # By channel: whose public one it is; with whom a direct one is shared; who writes in a room.
    publics: dict[bytes, str] = field(default_factory=dict[bytes, str])
    directs: dict[bytes, str] = field(default_factory=dict[bytes, str])
    rooms: dict[bytes, set[str]] = field(default_factory=dict[bytes, set[str]])
    published: dict[bytes, str] = field(default_factory=dict[bytes, str])  # and whose these are

    @property
    def channels(self) -> list[bytes]:
        """Certificates first."""
        return [*self.publics, *self.directs, *self.rooms, *self.published]

    def has(self, channel: bytes) -> bool:
        return channel in self.directs or channel in self.rooms


def pass_secret(store: Store, mailbox: bytes) -> bytes:
    return store.secret("mailbox door", mailbox.hex())


def find(
    snapshot: Snapshot,
    people: People,
    dialled: Collection[str],
    adopted: Mapping[str, MailboxAddress],
    noted: Mapping[str, LinkedMailboxes],
) -> dict[bytes, MailboxPlan]:
    """The mailboxes to dial: the owner's own first, and then those of direct contacts."""
    plans = {
        address.lead.key: MailboxPlan(list(address.endpoints), address)
        for address in adopted.values()
    }
    for owner in sorted({*dialled} - {people.me}, key=lambda o: (people.trust(o) != "direct", o)):
        serial, listed = roster_of(snapshot, owner)
        note, ways = noted.get(owner), [*listed.items()]
        leads = [address.lead for address in note.ways] if note else []
        if note and note.serial > serial:
            ways += [(lead.key, lead.endpoints) for lead in leads]
        for key, endpoints in ways:
            if key in plans or len(plans) < MAX_DIALLED:
                plan = plans.setdefault(key, MailboxPlan())
                plan.endpoints = list(dict.fromkeys([*plan.endpoints, *endpoints]))[:_MOST_TRIED]
                plan.hosts[owner] = next((lead.pass_ for lead in leads if lead.key == key), b"")
    return plans


def fill(
    plan: MailboxPlan,
    key: bytes,
    store: Store,
    people: People,
    known_rooms: KnownRooms,
    dialled: Collection[str],
    interest: Interest,
) -> None:
    """Work out a plan's channels and orders. A contact's mailbox is told only of their rooms."""
    me, rooms, seats = store.me, dict[bytes, frozenset[bytes]](), 0
    blocked = {each for each in people.records if people.trust(each) is Trust.BLOCKED}
    for id, held in sorted(known_rooms.rooms.items()):
        members = {me, *held.inviters, *(held.members if held.roster else held.known)}
        is_in = held.is_member or held.inviters or held.state == "left"
        fits = len(rooms) < MAX_ROOMS and seats + len(members) <= MAX_SEATS
        if is_in and fits and (plan.adopted or not members.isdisjoint(plan.hosts)):
            rooms[id], seats = frozenset(map(from_did, members)), seats + len(members)
            writers = {me} if held.state == "left" and not held.inviters else {me, *held.known}
            plan.rooms[id] = plan.rooms[chat_of(id)] = writers
        elif held.roster and (former := plan.hosts.keys() & held.roster.outsiders.keys()):
            # A former member's mailbox is not told of the room, but may have their last writing.
            plan.rooms[id] = plan.rooms[chat_of(id)] = former
    partners = {*people.by_channel.values(), *dialled} if plan.adopted else {*plan.hosts}
    plan.directs = {Channel.between(me, each).id: each for each in partners - blocked}
    known = partners.union([me], *plan.rooms.values())
    plan.publics = {Channel.public(each).id: each for each in known}
    friends = sorted(
        each for each in partners - {me} if allows(people.record(each), Action.FRIENDS)
    )
    own = [kind for kind in PUBLISHED if kind not in FOR_FRIENDS or plan.adopted or friends]
    if not plan.adopted and interest.unmet.issuperset(plan.hosts):
        del plan.publics[Channel.public(me).id]  # a follower leaves nothing
        own = []
    plan.published = {Channel.published(kind, me).id: me for kind in own} | {
        Channel.published(kind, each).id: each
        for each in partners & interest.known
        for kind in PUBLISHED
    }

    with store.read() as snapshot:
        certificates = snapshot.directory.certificates(me)
    others = {each.device: each for each in certificates if each.device != store.logs.own}
    # Room members are named with their rooms.
    contacts = sorted(
        {*dialled} - {me} - interest.unmet, key=lambda each: (each not in people.records, each)
    )
    turned = sorted(
        (each for each in people.records.values() if each.turns and plan.adopted),
        key=lambda each: (each.address not in blocked, each.address),
    )
    plan.orders = Orders(
        (store.certificate, *others.values())[:MAX_LOGS],
        frozenset(store.replaced[:MAX_LOGS]),
        plan.adopted.lead.pass_ if plan.adopted else b"",
        pass_secret(store, key) if plan.adopted else b"",
        _keys(contacts if plan.adopted else ()),
        {from_did(each.address): each.turns for each in turned[:MAX_NAMED]},
        frozenset(sorted(log for owner, log in people.revoked if owner in known)[:MAX_NAMED]),
        {from_did(host): pass_ for host, pass_ in list(plan.hosts.items())[:MAX_NAMED]},
        rooms,
        _keys(friends),
    ).encode()
    plan.digest = hashlib.sha256(plan.orders).digest()


def _keys(owners: Iterable[str]) -> frozenset[bytes]:
    return frozenset(map(from_did, list(owners)[:MAX_NAMED]))
