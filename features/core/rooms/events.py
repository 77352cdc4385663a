"""Which rooms the owner has joined, in `self`; and invitations, in two owners' direct channel."""

from collections.abc import Iterator
from typing import Annotated, ClassVar, TypeVar

from pydantic import AfterValidator

from ....store import Channel, Event, Kind, Post, Projection, Snapshot, View
from ....store.projections import Schema
from ...contract import Address, Digest, Value
from ..contacts import Card
from ..identity import check_name
from ..tickets import Ticket
from .names import RoomId
from .values import Outcome

ROOMS = "kith.rooms"
INVITATIONS = "kith.invitations"


Name = Annotated[str, AfterValidator(check_name)]


class Fact(Value):
    """Of those with one type and subject from one author, the newest stands."""

    type: ClassVar[str]
    stream: ClassVar[str] = ROOMS
    room: RoomId

    @property
    def subject(self) -> str:
        return self.room


class Joined(Fact):
    """The room is replicated from now on. `by` and `creator` are whose logs are taken first."""

    type = "joined"
    name: Name
    creator: Address
    by: Address

    @property
    def subject(self) -> str:
        return self.room + self.by


class Declined(Fact):
    type = "declined"
    event: Digest  # an invitation, or an own asking or joining

    @property
    def subject(self) -> str:
        return self.event


class Asked(Fact):
    type = "asked"
    name: Name
    issuer: Address
    card: Card


class Issued(Fact):
    """A link to join. Only its ticket's hash is kept."""

    type = "link"
    digest: str
    made: int = 0
    expires: int
    uses: int  # that are left

    @property
    def subject(self) -> str:
        return self.digest


class Invite(Fact):
    """Says "you have a seat in this room"."""

    type, stream = "invite", INVITATIONS
    name: Name
    creator: Address


class Ask(Fact):
    """Presents a link's ticket to the one device that issued it (rule 10)."""

    type, stream = "ask", INVITATIONS
    ticket: Ticket
    device: Address


class Answer(Fact):
    type, stream = "answer", INVITATIONS
    ask: Digest
    outcome: Outcome


F = TypeVar("F", bound=Fact)
_TYPES = {(k.stream, k.type): k for k in (Joined, Declined, Asked, Issued, Invite, Ask, Answer)}


def post(me: str, fact: Fact, peer: str | None = None) -> Post:
    return Post(
        Channel.between(me, peer or me), fact.stream, fact.type, fact.model_dump(mode="json")
    )


def notice(room: bytes) -> Post:
    """Acts are not events, so this goes with them to make them news."""
    return Post(Channel(room), ROOMS, "members", {})


class _Facts(Projection):
    def apply(self, event: Event, view: View) -> None:
        fact = _TYPES[event.stream, event.type].model_validate(event.body)
        key = f"{event.type} {event.author} {fact.subject}".encode()
        view.put(key, event.id + fact.model_dump_json().encode())


class OwnRooms(_Facts):
    name = "rooms"
    stream = ROOMS
    kinds = (Kind.SELF,)
    version = 2


class Invitations(_Facts):
    name = "invitations"
    stream = INVITATIONS
    kinds = (Kind.DIRECT,)


class Notices(Schema):
    def __init__(self) -> None:
        super().__init__(ROOMS, (Kind.ROOM,))


def facts(
    snapshot: Snapshot, kind: type[F], author: str, to: str | None = None, subject: str = ""
) -> Iterator[tuple[str, F]]:
    """Each with its event's id. Those said in `self` are to nobody."""
    view = snapshot.view(Invitations if to else OwnRooms, Channel.between(author, to or author).id)
    for _, row in view.under(f"{kind.type} {author} {subject}".encode()).scan():
        yield row[:32].hex(), kind.model_validate_json(row[32:])
