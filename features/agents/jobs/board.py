"""What two contacts tell each other of work: adverts, outcomes, calls for bids, and bids."""

import hashlib
from contextlib import suppress
from typing import Annotated, TypeVar

from pydantic import Field, ValidationError

from ....store import Channel, Event, Kind, Post, Projection, Snapshot, View
from ...contract import Value
from .plans import MAX_ROUNDS, Amount, Level, Name, Seconds

V = TypeVar("V", bound=Value)
Count = Annotated[int, Field(ge=0, le=10**9)]

STREAM = "kith.market"
# The skill of running a group that is handed off. No name can be this.
ORCHESTRATE = "(orchestrate)"
MAX_SKILLS, MAX_TOLD = 64, 1000
_NEWEST, _UNANSWERED, _ANSWER = b"n", b"u", b"a"


class Offered(Value):
    description: str = Field(max_length=500)
    price: Amount
    by: Name


class Advert(Value):
    skills: dict[Name, Offered] = Field(default={}, max_length=MAX_SKILLS)
    capacity: int = Field(default=1, ge=1, le=1000)
    # If groups may be handed to them: the skills that they can hire, at the lowest prices.
    hires: dict[Name, Amount] | None = Field(default=None, max_length=MAX_TOLD)


class Outcomes(Value):
    """Good and bad, by `veiled` worker."""

    seen: dict[str, tuple[Count, Count]] = Field(default={}, max_length=MAX_TOLD)


class Call(Value):
    """It tells nothing of the job but the skill."""

    skill: Name
    round: int = Field(ge=1, le=MAX_ROUNDS)
    beat: Amount | None = None


class Answer(Value):
    price: Amount | None = None  # None is no bid
    free: float = Field(default=0, ge=0, le=1)
    lasts: Seconds = 1


class Terms(Value):
    """The `job` of a task's request, which makes it an award."""

    skill: str
    price: Amount
    sensitivity: Level
    bid: str | None = Field(default=None, pattern="^[0-9a-f]{64}$")


def veiled(worker: str, reader: str) -> str:
    """A reader recognises only the workers whose addresses they have."""
    return hashlib.sha256(f"kithmesh worker {reader} {worker}".encode()).hexdigest()[:32]


def parsed(kind: type[V], body: object) -> V | None:
    with suppress(ValidationError):
        return kind.model_validate(body)
    return None


class Notices(Projection):
    """Only the first answer to a call counts, and only from the one who was called."""

    name = stream = STREAM
    kinds = (Kind.SELF, Kind.DIRECT)

    def apply(self, event: Event, view: View) -> None:
        if event.type in ("advert", "outcomes"):
            view.put(_NEWEST + f"{event.type} {event.author}".encode(), event.id)
        elif event.type == "call":
            view.put(_UNANSWERED + event.id, event.author.encode())
        elif event.type == "answer" and (call := event.reply_to):
            caller = view.get(_UNANSWERED + call)
            if caller and (caller != event.author.encode() or event.channel[0] == Kind.SELF):
                view.delete(_UNANSWERED + call)
                view.put(_ANSWER + call, event.id)


class Board:
    """That of one peer, or of oneself."""

    def __init__(self, snapshot: Snapshot, me: str, peer: str) -> None:
        self._timeline, self._peer, self.channel = (
            snapshot.timeline,
            peer,
            Channel.between(me, peer),
        )
        self._view = snapshot.view(Notices, self.channel.id)

    def _event(self, key: bytes) -> Event | None:
        return self._timeline.get(id) if (id := self._view.get(key)) else None

    def newest(self, kind: type[V], author: str) -> V:
        """An empty one, if there is none that can be read."""
        event = self._event(_NEWEST + f"{kind.__name__.lower()} {author}".encode())
        return (event and parsed(kind, event.body)) or kind()

    def unanswered(self) -> list[Event]:
        rows = self._view.under(_UNANSWERED).scan()
        return self._timeline.many([id for id, caller in rows if caller == self._peer.encode()])

    def answer(self, call: bytes) -> Event | None:
        return self._event(_ANSWER + call)


def posting(
    channel: Channel, said: Value, reply_to: bytes | None = None, key: str | None = None
) -> Post:
    kind, body = type(said).__name__.lower(), said.model_dump(mode="json")
    return Post(channel, STREAM, kind, body, reply_to, idempotency_key=key)
