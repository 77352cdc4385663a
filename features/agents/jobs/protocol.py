"""What two contacts tell each other of work: adverts, outcomes, calls for bids, and bids."""

import hashlib
from contextlib import suppress
from typing import Annotated, TypeVar

from pydantic import Field, ValidationError

from ....store import Channel, Event, Kind, Snapshot, View
from ...contract import Stream, Table, TypedProjection, Value
from .plans import MAX_ROUNDS, Amount, Level, Name, Seconds

V = TypeVar("V", bound=Value)
Count = Annotated[int, Field(ge=0, le=10**9)]

# The skill of running a group that is handed off. No name can be this.
ORCHESTRATE = "(orchestrate)"
MAX_SKILLS, MAX_TOLD = 64, 1000


class Offered(Value):
    """One skill in an advert."""

    description: str = Field(max_length=500)
    price: Amount
    by: Name


class Advert(Value):
    """The skills that its author offers to this reader."""

    skills: dict[Name, Offered] = Field(default={}, max_length=MAX_SKILLS)
    capacity: int = Field(default=1, ge=1, le=1000)
    # If groups may be handed to them: the skills that they can hire, at the lowest prices.
    hires: dict[Name, Amount] | None = Field(default=None, max_length=MAX_TOLD)


class Outcomes(Value):
    """The good and bad outcomes that its author has seen, by `veiled` worker."""

    seen: dict[str, tuple[Count, Count]] = Field(default={}, max_length=MAX_TOLD)


class BidCall(Value):
    """A call for bids. It tells nothing of the job but the skill."""

    skill: Name
    round: int = Field(ge=1, le=MAX_ROUNDS)
    beat: Amount | None = None


class Quote(Value):
    """A bid, with the free part of the bidder's capacity and how long the bid stands."""

    price: Amount | None = None  # None is no bid
    free: float = Field(default=0, ge=0, le=1)
    lasts: Seconds = 1


MARKET = Stream[Advert | Outcomes | BidCall | Quote](
    "kith.market",
    [Kind.SELF, Kind.DIRECT],
    {"advert": Advert, "outcomes": Outcomes, "call": BidCall, "answer": Quote},
)
# The newest of each author.
_ADVERTS, _OUTCOMES = Table("adverts", Advert), Table("outcomes", Outcomes)
# By the id of a call: the call with its author, and later the answer with its own id.
_UNANSWERED = Table("calls", tuple[str, BidCall])
_ANSWERS = Table("answers", tuple[str, Quote])


class AwardTerms(Value):
    """The `job` of a task's request, which makes it an award."""

    skill: str
    price: Amount
    sensitivity: Level
    bid: str | None = Field(default=None, pattern="^[0-9a-f]{64}$")


def veiled(worker: str, reader: str) -> str:
    """A name for a worker that the reader can recognise only if they have the address."""
    return hashlib.sha256(f"kithmesh worker {reader} {worker}".encode()).hexdigest()[:32]


def parsed(kind: type[V], body: object) -> V | None:
    with suppress(ValidationError):
        return kind.model_validate(body)
    return None


class MarketProjection(TypedProjection):
    """Only the first answer to a call counts, and only from the one who was called."""

    name = "kith.market"
    events = MARKET
    version = 2

    def update(self, event: Event, body: Advert | Outcomes | BidCall | Quote, view: View) -> None:
        match body:
            case Advert():
                _ADVERTS(view)[event.author] = body
            case Outcomes():
                _OUTCOMES(view)[event.author] = body
            case BidCall():
                _UNANSWERED(view)[event.id] = event.author, body
            case Quote():
                asked = _UNANSWERED(view).get(call := event.reply_to or b"")
                if asked and (asked[0] != event.author or event.channel[0] == Kind.SELF):
                    _UNANSWERED(view).discard(call)
                    _ANSWERS(view)[call] = event.id.hex(), body


class MarketTable:
    """What the owner and one peer, or the owner's own devices, have told each other."""

    def __init__(self, snapshot: Snapshot, me: str, peer: str) -> None:
        self._peer, self.channel = peer, Channel.between(me, peer)
        self._view = snapshot.view(MarketProjection, self.channel.id)

    def advert(self, author: str) -> Advert:
        return _ADVERTS(self._view).get(author) or Advert()

    def outcomes(self, author: str) -> Outcomes:
        return _OUTCOMES(self._view).get(author) or Outcomes()

    def unanswered(self) -> list[tuple[bytes, BidCall]]:
        """The peer's calls that wait for an answer, with their ids."""
        rows = _UNANSWERED(self._view).items()
        return [(id, call) for (id,), (caller, call) in rows if caller == self._peer]

    def answer(self, call: bytes) -> tuple[str, Quote] | None:
        """The answer to a call, with its id."""
        return _ANSWERS(self._view).get(call)
