"""A job's state, folded from the decisions of the device that runs it.

The fold is the guard. Whatever is written, by whichever device or copy of a disk, a subtask has one
open award and one charge, it costs no more than is allotted, and the allotments fit the ceiling.

Another device may cancel a job while the one that runs it goes on, unaware. What that one awards,
pays for or completes meanwhile has happened, so the cancellation counts from after it.
"""

import hashlib
import json
from collections import Counter
from collections.abc import Iterator
from datetime import datetime
from decimal import Decimal
from typing import Literal, get_args

from pydantic import AwareDatetime, BaseModel, Field, TypeAdapter

from ....crypto import to_did
from ....store import Channel, Event, Kind, Post, Projection, Snapshot, View
from ...contract import Address, Digest, Value
from .plans import Amount, Plan
from .tree import Tree
from .values import Award, Bid, JobState, Ledger

STREAM = "kith.jobs"
_JOB, _PLACE, _OPEN, _TALLY, _KEYED = b"j", b"p", b"o", b"t", b"k"
_UNAWARE = b"u"  # + id: a job that was canceled elsewhere, as its own device has it
_NAMED = TypeAdapter(tuple[list[Address], list[Digest], list[AwareDatetime]])


class Created(Value):
    plan: Plan
    allotted: dict[str, Amount]
    device: str
    key: str | None = None  # that makes a retry the same job
    parent: Digest | None = None  # the task by which it was handed here
    handed_by: str | None = None
    token: str | None = None  # of the agent that asked for it
    heard_from: list[str] = Field(default=[])


class Bidding(Value):
    """A round is opened; or with no calls, bidding is over."""

    subtask: str
    round: int
    calls: dict[str, str]  # ids, by peer
    bids: dict[str, Bid]  # those that stand
    at: datetime


class Awarded(Value):
    subtask: str
    number: int
    award: Award


class Charged(Value):
    subtask: str
    task: str
    cost: Amount
    result: str


class Released(Value):
    subtask: str
    task: str
    error: str
    good: bool | None = None
    may_retry: bool = False


class Dropped(Value):
    subtask: str
    state: Literal["failed", "skipped"]
    error: str


class Asked(Value):
    subtask: str
    subject: str  # of the approval
    raises: Amount


class Allotted(Value):
    subtask: str
    amounts: dict[str, Amount]


class Raised(Value):
    ceiling: Amount


class Ended(Value):
    state: Literal["completed", "failed", "canceled"]
    error: str | None = None


class Tidied(Value):
    ids: list[str]


class Rated(Value):
    subtask: str
    good: bool


class Summarised(Value):
    text: str
    basis: list[str]  # the results that it is of


Decision = (
    Bidding
    | Awarded
    | Charged
    | Released
    | Dropped
    | Asked
    | Allotted
    | Raised
    | Ended
    | Tidied
    | Rated
    | Summarised
)
_TYPES: dict[str, type[Decision]] = {kind.__name__.lower(): kind for kind in get_args(Decision)}


class Work(BaseModel):
    allotted: Amount
    state: Literal["pending", "awarded", "completed", "failed", "skipped", "canceled"] = "pending"
    awards: list[Award] = Field(default=[])
    bidding: Bidding | None = None
    auctions: int = 0
    asked: Asked | None = None
    result: str | None = None
    error: str | None = None

    @property
    def reserved(self) -> Decimal:
        return self.awards[-1].price if self.state == "awarded" else Decimal(0)

    @property
    def spent(self) -> Decimal:
        return sum((award.cost or Decimal(0) for award in self.awards), Decimal(0))

    @property
    def is_over(self) -> bool:
        return self.state not in ("pending", "awarded")


class State(BaseModel):
    id: str
    device: str
    created_at: datetime
    ceiling: Amount
    works: dict[str, Work]
    state: JobState = "running"
    error: str | None = None
    # Tasks that may still run and approvals that may still wait, though nothing comes of them.
    loose: list[str] = Field(default=[])
    summary: Summarised | None = None
    version: str

    @property
    def ledger(self) -> Ledger:
        reserved = sum((work.reserved for work in self.works.values()), Decimal(0))
        spent = sum((work.spent for work in self.works.values()), Decimal(0))
        left = self.ceiling - reserved - spent
        return Ledger(ceiling=self.ceiling, reserved=reserved, spent=spent, available=left)

    def outcomes(self) -> Counter[tuple[str, bool]]:
        """They count once it has ended."""
        awards = (each for work in self.works.values() for each in work.awards)
        return Counter(
            (a.worker, a.good) for a in awards if a.good is not None and self.state != "running"
        )

    def _close(self, work: Work, **changes: object) -> None:
        work.awards[-1] = work.awards[-1].model_copy(update=changes)

    def _stop_asking(self, work: Work) -> None:
        self.loose += [work.asked.subject] if work.asked else []
        work.asked = None

    def take(self, decision: Decision) -> None:
        """One that no longer fits changes nothing."""
        match decision:
            case Tidied():
                self.loose = [id for id in self.loose if id not in decision.ids]
            case Summarised():
                self.summary = decision
            case Rated() if (work := self.works[decision.subtask]).state == "completed":
                self._close(work, good=decision.good)
            case Awarded():
                self._award(self.works[decision.subtask], decision)
            case _ if self.state != "running":
                pass
            case Raised():
                self.ceiling = max(self.ceiling, decision.ceiling)
            case Ended():
                self._end(decision)
            case Charged() | Released():
                self._settle(self.works[decision.subtask], decision)
            case Bidding() | Asked() | Allotted() | Dropped():
                if (work := self.works[decision.subtask]).state == "pending":
                    self._prepare(work, decision)
            case _:
                pass

    def _prepare(self, work: Work, decision: Bidding | Asked | Allotted | Dropped) -> None:
        if isinstance(decision, Bidding):
            work.auctions += decision.round == 1 and bool(decision.calls)
            work.bidding = decision
            return
        self._stop_asking(work)
        if isinstance(decision, Asked):
            work.asked = decision
        elif isinstance(decision, Dropped):
            work.state, work.error = decision.state, decision.error
        else:
            amounts = {id: decision.amounts.get(id, w.allotted) for id, w in self.works.items()}
            covers = all(amounts[id] >= w.reserved + w.spent for id, w in self.works.items())
            if covers and sum(amounts.values()) <= self.ceiling:
                for id, each in self.works.items():
                    each.allotted = amounts[id]

    def _award(self, work: Work, decision: Awarded) -> None:
        is_next = work.state == "pending" and decision.number == len(work.awards)
        if is_next and self.state == "running" and decision.award.price <= work.allotted:
            self._stop_asking(work)
            work.state, work.awards = "awarded", [*work.awards, decision.award]
        elif all(each.task != decision.award.task for each in work.awards):
            self.loose.append(decision.award.task)

    def _settle(self, work: Work, decision: Charged | Released) -> None:
        if work.state != "awarded" or work.awards[-1].task != decision.task:
            return
        if isinstance(decision, Released):
            self._close(work, state="released", **decision.model_dump(exclude={"subtask", "task"}))
            work.state, self.loose = "pending", [*self.loose, decision.task]
        elif decision.cost <= work.reserved:
            self._close(work, state="charged", cost=decision.cost, good=True)
            work.state, work.result = "completed", decision.result

    def _end(self, decision: Ended) -> None:
        for id, work in self.works.items():
            if work.state == "awarded":
                why = decision.error or decision.state
                self._settle(work, Released(subtask=id, task=work.awards[-1].task, error=why))
            self._stop_asking(work)
            work.state = work.state if work.is_over else "canceled"
        self.state, self.error = decision.state, decision.error


class Book(Projection):
    name = stream = STREAM
    version = 2
    kinds = (Kind.SELF,)

    def apply(self, event: Event, view: View) -> None:
        if event.type == "created":
            state = _begun(event)
            if key := event.body["key"]:
                if view.get(_keyed(key)):
                    return  # another device made the same job
                view.put(_keyed(key), event.id)
            view.put(_PLACE + event.place, b"")
        else:
            state = State.model_validate_json(view.get(_JOB + (event.reply_to or b"")) or b"")
            before = state.outcomes()
            state = _after(state, event, view)
            state.version, after = event.id.hex(), state.outcomes()
            for worker in sorted({worker for worker, _ in before + after}):
                good, bad = json.loads(view.get(key := _TALLY + worker.encode()) or b"[0,0]")
                gained = [after[worker, each] - before[worker, each] for each in (True, False)]
                view.put(key, json.dumps([good + gained[0], bad + gained[1]]).encode())
        view.put(_JOB + (id := bytes.fromhex(state.id)), state.model_dump_json().encode())
        if state.state == "running" or state.loose:
            view.put(_OPEN + id, b"")
        else:
            view.delete(_OPEN + id)


def _decision_in(event: Event) -> Decision:
    """Raises unless the peers, ids and times that it names are such."""
    match decision := _TYPES[event.type].model_validate(event.body):
        case Bidding(calls=calls, bids=bids):
            times = [decision.at, *(bid.expires_at for bid in bids.values())]
            peers = [*calls, *bids, *(bid.peer for bid in bids.values())]
            named = peers, [*calls.values(), *(bid.id for bid in bids.values())], times
        case Awarded(award=award):
            named = [award.worker], [award.task], [award.at]
        case Charged(result=id) | Asked(subject=id):
            named = (), [id], ()
        case _:
            return decision
    _NAMED.validate_python(named)
    return decision


def _after(state: State, event: Event, view: View) -> State:
    decision, key = _decision_in(event), _UNAWARE + (event.reply_to or b"")
    canceled = Ended(state="canceled")
    if state.state == "running":
        if decision == canceled and to_did(event.log) != state.device:
            view.put(key, state.model_dump_json().encode())
    elif (row := view.get(key)) and not (
        isinstance(decision, Ended) and decision.state != "completed"
    ):
        unaware = State.model_validate_json(row)
        unaware.take(decision)
        view.put(key, unaware.model_dump_json().encode())
        if not isinstance(decision, Tidied):
            unaware.take(canceled)
            return unaware
    state.take(decision)
    return state


def _keyed(key: str) -> bytes:
    return _KEYED + hashlib.sha256(key.encode()).digest()


def _begun(event: Event) -> State:
    created = Created.model_validate(event.body)
    if created.allotted.keys() != Tree(created.plan).leaves.keys():
        raise ValueError("the subtasks are not those of the plan")
    if sum(created.allotted.values()) > created.plan.budget:
        raise ValueError("more is allotted than the budget")
    return State(
        id=event.id.hex(),
        device=created.device,
        created_at=event.time,
        ceiling=created.plan.budget,
        works={id: Work(allotted=amount) for id, amount in created.allotted.items()},
        version=event.id.hex(),
    )


def posting(me: str, job: str, decision: Decision) -> Post:
    kind, body = type(decision).__name__.lower(), decision.model_dump(mode="json")
    return Post(Channel.own(me), STREAM, kind, body, bytes.fromhex(job))


class Reader:
    def __init__(self, snapshot: Snapshot, me: str) -> None:
        self._view = snapshot.view(Book, Channel.own(me).id)

    def state(self, id: bytes) -> State | None:
        row = self._view.get(_JOB + id)
        return State.model_validate_json(row) if row else None

    def keyed(self, key: str) -> State | None:
        id = self._view.get(_keyed(key))
        return self.state(id) if id else None

    def open(self) -> list[State]:
        states = filter(None, map(self.state, self._view.under(_OPEN).keys()))
        return sorted(states, key=lambda each: (each.created_at, each.id))

    def places(self, before: bytes | None) -> Iterator[bytes]:
        """Newest first."""
        return (place for place, _ in self._view.under(_PLACE).after(before, reverse=True))

    def tallies(self) -> dict[str, tuple[int, int]]:
        """Each worker's good and bad outcomes."""
        rows = self._view.under(_TALLY).scan()
        return {worker.decode(): (*json.loads(row),) for worker, row in rows}
