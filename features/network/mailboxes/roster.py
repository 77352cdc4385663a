"""Which mailboxes an owner uses: the roster in their public channel, and notes of links in `self`.

Only an owner's own logs count in their public channel, and later changes sort later. So nobody can
forge a roster, and an old one that comes late changes nothing.
"""

from typing import Annotated

from pydantic import Field

from ....crypto.links import MAX_ENDPOINT, MAX_ENDPOINTS, MAX_MAILBOXES, Lead
from ....store import Channel, Event, Kind, Post, Snapshot, View
from ...contract import Digest, Hex, Stream, Table, TypedProjection, Value

ADOPTED, LEADS = "kith.mailboxes.adopted", "kith.mailboxes.leads"


class MailboxAddress(Value):
    """A mailbox's key, and where it listens."""

    key: Digest
    # With none, a roster's event takes the mailbox off.
    endpoints: tuple[Annotated[str, Field(max_length=MAX_ENDPOINT)], ...] = Field(
        max_length=MAX_ENDPOINTS
    )
    token: Hex = ""  # a ticket or a pass, which only `self` holds

    @staticmethod
    def of(lead: Lead) -> "MailboxAddress":
        return MailboxAddress(key=lead.key.hex(), endpoints=lead.endpoints, token=lead.pass_.hex())

    @property
    def lead(self) -> Lead:
        return Lead(bytes.fromhex(self.key), self.endpoints, bytes.fromhex(self.token))


class LinkedMailboxes(Value):
    """The mailboxes that a contact's link named. They hold until the roster has caught up."""

    serial: int
    ways: tuple[MailboxAddress, ...]


ROSTER = Stream("kith.mailboxes", (Kind.PUBLIC,), {"mailbox": MailboxAddress})
_LISTED = Table("listed", tuple[str, ...])  # each mailbox's endpoints, by its key
_SERIAL = Table("serial", int)  # one row: the clock of the latest change


class Rosters(TypedProjection):
    """The mailboxes that each owner lists."""

    name = "mailboxes"
    events = ROSTER
    version = 2

    def update(self, event: Event, body: MailboxAddress, view: View) -> None:
        key, listed = bytes.fromhex(body.key), _LISTED(view)
        if not body.endpoints:
            listed.discard(key)
        elif key in listed or len([*listed.values()]) < MAX_MAILBOXES:
            listed[key] = body.endpoints
        _SERIAL(view)[()] = event.clock


def roster_of(snapshot: Snapshot, owner: str) -> tuple[int, dict[bytes, tuple[str, ...]]]:
    """The serial of an owner's roster, and each mailbox's endpoints."""
    view = snapshot.view(Rosters, Channel.public(owner).id)
    return _SERIAL(view).get(()) or 0, {key: at for (key,), at in _LISTED(view).items()}


def listing(me: str, key: bytes, endpoints: tuple[str, ...]) -> Post:
    return ROSTER.post(
        Channel.public(me), MailboxAddress(key=key.hex(), endpoints=endpoints), sparse=True
    )
