"""The events of the contact book, which is in `self`, and reading what they come to."""

from collections import defaultdict

from ....store import Channel, Event, Kind, Post, Snapshot, View
from ....store.database import Table as StoredView
from ...contract import Stream, Table, TypedProjection
from . import grants
from .grants import (
    EDITIONS,
    GRANTS,
    INVITES,
    JOINED,
    FleetGrant,
    RosterGrants,
    RosterVersion,
    StoredGrant,
    Use,
    Withdrawal,
)
from .records import Change, IssuedInvite, Record
from .values import Trust

CONTACTS = "kith.contacts"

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


def contact_post(me: str, body: Body) -> Post:
    """An event of the contact book, with only the fields that were set."""
    type = "contact" if isinstance(body, Record) else None
    return CONTACT_EVENTS.post(Channel.own(me), body, type=type, sparse=True)


def referral(me: str, record: Record) -> Post:
    """It has no effect on one who is in the book, whichever device put them there."""
    return contact_post(me, record)._replace(type="referral")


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
                INVITES(view)[body.digest] = body
            case RosterGrants():
                grants.apply_roll(body, view)
            case Use():
                grants.apply_use(body, view)
            case FleetGrant():
                grants.apply_bond(body, view)
            case Withdrawal():
                grants.apply_withdrawal(body, event.author, view)


def _book(snapshot: Snapshot, me: str) -> StoredView:
    return snapshot.view(ContactBook, Channel.own(me).id)


def grants_in(snapshot: Snapshot, me: str) -> dict[str, list[StoredGrant]]:
    """By address."""
    found = defaultdict[str, list[StoredGrant]](list)
    for grant in GRANTS(_book(snapshot, me)).values():
        found[grant.address].append(grant)
    return dict(found)


def records_in(snapshot: Snapshot, me: str) -> list[Record]:
    """The owner's own, without what is granted."""
    return [*_RECORDS(_book(snapshot, me)).values()]


def record_in(snapshot: Snapshot, me: str, peer: str) -> Record:
    """One peer's, with what is granted."""
    book = _book(snapshot, me)
    own = _RECORDS(book).get(peer) or unlisted(me, peer)
    return grants.beneath(own, [*GRANTS(book).values(peer)])


def unlisted(me: str, peer: str) -> Record:
    return Record(address=peer, trust=Trust.DIRECT if peer == me else Trust.PUBLIC)


def invite_in(snapshot: Snapshot, me: str, digest: str) -> IssuedInvite | None:
    return INVITES(_book(snapshot, me)).get(digest)


def invites_in(snapshot: Snapshot, me: str) -> list[IssuedInvite]:
    return [*INVITES(_book(snapshot, me)).values()]


def team_links_in(snapshot: Snapshot, me: str) -> list[IssuedInvite]:
    return [each for each in invites_in(snapshot, me) if each.label is not None]


def joined_in(snapshot: Snapshot, me: str, issued: IssuedInvite) -> list[str]:
    """The addresses of those who have used a team's link."""
    return [*JOINED(_book(snapshot, me)).values(issued.digest)]


def editions_in(snapshot: Snapshot, me: str) -> list[RosterVersion]:
    return [*EDITIONS(_book(snapshot, me)).values()]
