"""Which rooms the owner has joined, in `self`; and invitations, in two owners' direct channel."""

from collections.abc import Iterator
from typing import Annotated, Any, TypeVar

from pydantic import AfterValidator

from ....store import Channel, Event, Kind, Post, Snapshot, View, database
from ...contract import Address, Digest, Stream, Table, TypedProjection, Value
from ..contacts import Card
from ..identity import check_name
from ..tickets import IssuedTicket, Ticket
from .mentions import note_mention
from .names import RoomId, id_of
from .values import Outcome

ROOMS = "kith.rooms"
INVITATIONS = "kith.invitations"


Name = Annotated[str, AfterValidator(check_name)]


class Fact(Value):
    """An event about a room. Of one author's with the same type and subject, the newest stands."""

    room: RoomId

    @property
    def subject(self) -> tuple[str, ...]:
        return (self.room,)


class Joined(Fact):
    """The room is replicated from now on. `by` and `creator` are whose logs are taken first."""

    name: Name
    creator: Address
    by: Address

    @property
    def subject(self) -> tuple[str, ...]:
        return self.room, self.by


class Declined(Fact):
    """Turns down an invitation, or withdraws the owner's own `JoinAsked` or `Joined`."""

    event: Digest

    @property
    def subject(self) -> tuple[str, ...]:
        return (self.event,)


class JoinAsked(Fact):
    """The owner has used a room's link, and waits for its maker's answer."""

    name: Name
    issuer: Address
    card: Card


class IssuedLink(IssuedTicket, Fact):
    """A link with which others join."""

    uses: int  # that are left

    @property
    def subject(self) -> tuple[str, ...]:
        return (self.digest,)


class Invite(Fact):
    """Says "you have a seat in this room"."""

    name: Name
    creator: Address


class JoinRequest(Fact):
    """Presents a link's ticket to the one device that issued it."""

    ticket: Ticket
    device: Address


class JoinAnswer(Fact):
    """What that device decided."""

    ask: Digest
    outcome: Outcome


class MembersChanged(Value):
    """Goes with each change of members, which is no event itself and so would not be news."""


OWN_EVENTS = Stream[Fact](
    ROOMS,
    [Kind.SELF],
    {"joined": Joined, "declined": Declined, "asked": JoinAsked, "link": IssuedLink},
)
ROOM_EVENTS = Stream(ROOMS, [Kind.ROOM], {"members": MembersChanged}, version=2)
PEER_EVENTS = Stream[Fact](
    INVITATIONS, [Kind.DIRECT], {"invite": Invite, "ask": JoinRequest, "answer": JoinAnswer}
)
# For each type, its facts with their events' ids, by author and subject.
_TABLES = {
    kind: Table[Any](type, tuple[str, kind])
    for type, kind in (*OWN_EVENTS.bodies.items(), *PEER_EVENTS.bodies.items())
}
F = TypeVar("F", bound=Fact)


def post(me: str, fact: Fact, peer: str | None = None) -> Post:
    """To a peer, or else in `self`."""
    return (PEER_EVENTS if peer else OWN_EVENTS).post(Channel.between(me, peer or me), fact)


def notice(room: bytes) -> Post:
    return ROOM_EVENTS.post(Channel(room), MembersChanged())


class _Facts(TypedProjection):
    def update(self, event: Event, body: Fact, view: View) -> None:
        _TABLES[type(body)](view)[event.author, *body.subject] = event.id.hex(), body
        note_mention(view, event, id_of(body.room))


class OwnRooms(_Facts):
    """What the owner has joined, declined and asked for, and the links that they have made."""

    name = "rooms"
    events = OWN_EVENTS
    version = 4


class Invitations(_Facts):
    """What two owners have offered, asked and answered each other."""

    name = "invitations"
    events = PEER_EVENTS
    version = 3


def view_of(snapshot: Snapshot, one: str, other: str | None) -> database.Table:
    """The facts that two owners have told each other, or with None those in `self`."""
    return snapshot.view(Invitations if other else OwnRooms, Channel.between(one, other or one).id)


def facts(
    snapshot: Snapshot, kind: type[F], author: str, to: str | None = None, *subject: str
) -> Iterator[tuple[str, F]]:
    """Each with its event's id. Those said in `self` are to nobody."""
    return _TABLES[kind](view_of(snapshot, author, to)).values(author, *subject)
