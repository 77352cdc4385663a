"""The events of the contact book, which is in `self`, and reading what they come to.

A **grant** is a contact that a roster, a team's link or a fleet's token makes. Grants lie beneath
the owner's own records, which they never change. So taking one away leaves just what the owner
decided, in whichever order their devices did the two.
"""

from collections import defaultdict
from typing import Literal

from ....store import Channel, Event, Kind, Post, Snapshot, View
from ....store.database import Table as StoredView
from ...contract import Address, Digest, Moment, Stream, Table, TypedProjection, Value
from .records import Card, Change, IssuedInvite, Record
from .values import Trust

CONTACTS = "kith.contacts"
FLEET = "fleet"  # the source of all the grants that a fleet's token makes


class Grant(Value):
    """Makes one owner a direct contact, unless this owner has decided otherwise."""

    address: Address
    name: str = ""
    alias: str | None = None
    card: Card | None = None


class StoredGrant(Grant):
    """A grant, with what made it."""

    source: str  # the id of a roster or of a link
    listed: int = 0  # how many that roster has


class RosterVersion(Value):
    """One version of a roster, as this owner stands to it."""

    id: str
    name: str
    signer: Address
    device: Address
    version: int
    signed_at: Moment
    # Rises when a version is displaced because the device that signed it was revoked.
    epoch: int
    size: int
    state: Literal["member", "unlisted", "left"]

    @property
    def rank(self) -> tuple[int, int, int]:
        return self.epoch, self.version, self.signed_at


class RosterGrants(Value):
    """All that a roster grants, in the place of what it granted before."""

    edition: RosterVersion
    grants: list[Grant]


class Use(Value):
    """Someone has joined by a team's link."""

    digest: Digest
    grant: Grant


class Withdrawal(Value):
    """Revokes a team's link."""

    digest: Digest
    removes: bool  # those who joined by the link


class FleetGrant(Value):
    """A grant to one who has shown the fleet's token."""

    grant: Grant | None  # None undoes them all


Body = Record | IssuedInvite | RosterGrants | Use | Withdrawal | FleetGrant
CONTACT_EVENTS = Stream[Body](
    CONTACTS,
    [Kind.SELF],
    {
        "contact": Change,
        "referral": Record,
        "invite": IssuedInvite,
        "roll": RosterGrants,
        "use": Use,
        "withdrawal": Withdrawal,
        "bond": FleetGrant,
    },
)
# By address. Sparse, since an alias that was removed is not one never set, which a grant may fill.
_RECORDS = Table("records", Record, sparse=True)
_INVITES = Table("invites", IssuedInvite)  # by digest
_JOINED = Table("joined", str)  # the addresses that have used a team's link, by digest and address
# By address and source.
_GRANTS = Table("grants", StoredGrant, indexes={"source": lambda grant: grant.source})
_EDITIONS = Table("editions", RosterVersion)  # by roster


def contact_post(me: str, body: Body) -> Post:
    """An event of the contact book, with only the fields that were set."""
    type = "contact" if isinstance(body, Record) else None
    return CONTACT_EVENTS.post(Channel.own(me), body, type=type, sparse=True)


def referral(me: str, record: Record) -> Post:
    """It has no effect on one who is in the book, whichever device put them there."""
    return contact_post(me, record)._replace(type="referral")


def _put(view: View, grant: Grant, source: str, listed: int = 0) -> None:
    _GRANTS(view)[grant.address, source] = StoredGrant(**dict(grant), source=source, listed=listed)


def _clear(view: View, source: str) -> None:
    for key, _ in [*_GRANTS(view).items(source, index="source")]:
        _GRANTS(view).discard(key)


def _apply_roll(roll: RosterGrants, view: View) -> None:
    edition, before = roll.edition, _EDITIONS(view).get(roll.edition.id)
    if before and before.rank > edition.rank:
        return
    _EDITIONS(view)[edition.id] = edition
    _clear(view, edition.id)
    for grant in roll.grants:
        _put(view, grant, edition.id, edition.size)


def _apply_use(use: Use, view: View) -> None:
    issued, address = _INVITES(view)[use.digest], use.grant.address
    if (use.digest, address) in _JOINED(view):
        return
    _JOINED(view)[use.digest, address] = address
    last = address if issued.used + 1 >= issued.uses else None
    change = {"used": issued.used + 1, "used_by": issued.used_by or last}
    _INVITES(view)[use.digest] = issued.model_copy(update=change)
    # The device that decided may not have heard yet of a revocation made on another.
    if not issued.emptied:
        _put(view, use.grant, issued.id)


def _apply_withdrawal(withdrawal: Withdrawal, owner: str, view: View) -> None:
    issued = _INVITES(view)[withdrawal.digest]
    emptied = issued.emptied or withdrawal.removes
    change = {"revoked": True, "emptied": emptied, "used_by": issued.used_by or owner}
    _INVITES(view)[issued.digest] = issued.model_copy(update=change)
    if emptied:
        _clear(view, issued.id)


class ContactBook(TypedProjection):
    """The owner's records of peers, their invites, and the grants beneath those records."""

    name = "contacts"
    events = CONTACT_EVENTS
    version = 7

    def update(self, event: Event, body: Body, view: View) -> None:
        records = _RECORDS(view)
        match body:
            case Change(address=address):
                records[address] = body.applied_to(records.get(address) or Record(address=address))
            case Record(address=address):
                if address not in records:
                    # Only the owner gives a tier, whatever the device that took this up wrote.
                    records[address] = body.model_copy(update={"trust": Trust.PUBLIC})
            case IssuedInvite():
                _INVITES(view)[body.digest] = body
            case RosterGrants():
                _apply_roll(body, view)
            case Use():
                _apply_use(body, view)
            case FleetGrant(grant=Grant() as grant):
                _put(view, grant, FLEET)
            case FleetGrant():
                _clear(view, FLEET)
            case Withdrawal():
                _apply_withdrawal(body, event.author, view)


def _book(snapshot: Snapshot, me: str) -> StoredView:
    return snapshot.view(ContactBook, Channel.own(me).id)


def grants_in(snapshot: Snapshot, me: str) -> dict[str, list[StoredGrant]]:
    """By address."""
    found = defaultdict[str, list[StoredGrant]](list)
    for grant in _GRANTS(_book(snapshot, me)).values():
        found[grant.address].append(grant)
    return dict(found)


def records_in(snapshot: Snapshot, me: str) -> list[Record]:
    """The owner's own, without what is granted."""
    return [*_RECORDS(_book(snapshot, me)).values()]


def record_in(snapshot: Snapshot, me: str, peer: str) -> Record:
    """One peer's, with what is granted."""
    book = _book(snapshot, me)
    own = _RECORDS(book).get(peer) or unlisted(me, peer)
    return beneath(own, [*_GRANTS(book).values(peer)])


def beneath(own: Record, grants: list[StoredGrant]) -> Record:
    """The owner's record, with what it leaves open filled in."""
    if not grants:
        return own
    filled: dict[str, object] = {
        "card": own.card or next((each.card for each in grants if each.card), None)
    }
    if not own.decided:
        filled["trust"] = Trust.DIRECT
        if "alias" not in own.model_fields_set:
            filled["alias"] = next((each.alias for each in grants if each.alias), None)
    return own.model_copy(update=filled)


def unlisted(me: str, peer: str) -> Record:
    return Record(address=peer, trust=Trust.DIRECT if peer == me else Trust.PUBLIC)


def invite_in(snapshot: Snapshot, me: str, digest: str) -> IssuedInvite | None:
    return _INVITES(_book(snapshot, me)).get(digest)


def invites_in(snapshot: Snapshot, me: str) -> list[IssuedInvite]:
    return [*_INVITES(_book(snapshot, me)).values()]


def team_links_in(snapshot: Snapshot, me: str) -> list[IssuedInvite]:
    return [each for each in invites_in(snapshot, me) if each.label is not None]


def joined_in(snapshot: Snapshot, me: str, issued: IssuedInvite) -> list[str]:
    """The addresses of those who have used a team's link."""
    return [*_JOINED(_book(snapshot, me)).values(issued.digest)]


def editions_in(snapshot: Snapshot, me: str) -> list[RosterVersion]:
    return [*_EDITIONS(_book(snapshot, me)).values()]
