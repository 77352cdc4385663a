"""The events of a job: its creation, and in reply to that each decision about it."""

from datetime import datetime
from functools import cached_property
from typing import Literal

from pydantic import AwareDatetime, Field, TypeAdapter

from ....store import Channel, Kind, Post
from ...contract import Address, Digest, Stream, Value
from .plans import Amount, Plan
from .tree import Tree
from .values import Award, Bid


class Created(Value):
    """A job begins, with its plan and each subtask's share of the budget."""

    plan: Plan
    allotted: dict[str, Amount]
    device: str
    key: str | None = None  # that makes a retry the same job
    parent: Digest | None = None  # the task by which it was handed here
    handed_by: str | None = None
    token: str | None = None  # of the agent that asked for it
    heard_from: list[str] = Field(default=[])

    @cached_property
    def tree(self) -> Tree:
        return Tree(self.plan)


class Decision(Value):
    """Any later event of a job."""


class SubtaskDecision(Decision):
    """A decision about one subtask."""

    subtask: str


class Bidding(SubtaskDecision):
    """A round of bidding is opened or, with no calls, bidding is over."""

    round: int
    calls: dict[str, str]  # ids, by peer
    bids: dict[str, Bid]  # those that stand
    at: datetime


class Awarded(SubtaskDecision):
    """A subtask goes to a worker. `number` counts its earlier awards."""

    number: int
    award: Award


class Charged(SubtaskDecision):
    """An award's result is accepted and paid for."""

    task: str
    cost: Amount
    result: str


class Released(SubtaskDecision):
    """An award ends with no result, and its price is free again."""

    task: str
    error: str
    good: bool | None = None
    may_retry: bool = False


class Dropped(SubtaskDecision):
    """A subtask is given up."""

    state: Literal["failed", "skipped"]
    error: str


class BudgetAsked(SubtaskDecision):
    """The owner is asked for more budget for a subtask."""

    subject: str  # of the approval
    raises: Amount


class Allotted(SubtaskDecision):
    """Budget is moved between subtasks."""

    amounts: dict[str, Amount]


class Raised(Decision):
    """The job's ceiling goes up."""

    ceiling: Amount


class Ended(Decision):
    """The job is over."""

    state: Literal["completed", "failed", "canceled"]
    error: str | None = None


class Tidied(Decision):
    """The tasks and approvals that the job no longer needs have been closed."""

    ids: list[str]


class Rated(SubtaskDecision):
    """The owner says whether a result was good."""

    good: bool


class Summarised(Decision):
    """The model's summary of the results."""

    text: str
    basis: list[str]  # the results that it is of


JOBS = Stream[Created | Decision](
    "kith.jobs",
    [Kind.SELF],
    {
        "created": Created,
        "bidding": Bidding,
        "awarded": Awarded,
        "charged": Charged,
        "released": Released,
        "dropped": Dropped,
        "asked": BudgetAsked,
        "allotted": Allotted,
        "raised": Raised,
        "ended": Ended,
        "tidied": Tidied,
        "rated": Rated,
        "summarised": Summarised,
    },
)
_NAMED = TypeAdapter(tuple[list[Address], list[Digest], list[AwareDatetime]])


def decision_post(me: str, job: str, decision: Decision) -> Post:
    return JOBS.post(Channel.own(me), decision)._replace(reply_to=bytes.fromhex(job))


def check_names(decision: Decision) -> None:
    """Raises unless the peers, ids and times that it names are well formed."""
    match decision:
        case Bidding(calls=calls, bids=bids):
            times = [decision.at, *(bid.expires_at for bid in bids.values())]
            peers = [*calls, *bids, *(bid.peer for bid in bids.values())]
            named = peers, [*calls.values(), *(bid.id for bid in bids.values())], times
        case Awarded(award=award):
            named = [award.worker], [award.task], [award.at]
        case Charged(result=id) | BudgetAsked(subject=id):
            named = (), [id], ()
        case _:
            return
    _NAMED.validate_python(named)
