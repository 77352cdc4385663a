"""What jobs give, and the terms on which one works on them."""

from collections.abc import Mapping
from datetime import datetime
from typing import Annotated, Any, Literal

from pydantic import Field
from pydantic_core import to_jsonable_python

from ...contract import Given, Value
from ...core.files import File
from .plans import Amount, Level, Merge, Name, Plan, Seconds

JobState = Literal["running", "completed", "failed", "canceled"]
SubtaskState = Literal[
    "pending",
    "bidding",
    "waiting",
    "awarded",
    "working",
    "completed",
    "failed",
    "skipped",
    "canceled",
]
Costs = Annotated[bool, Field(description="With what each subtask cost")]


def as_json(terms: Mapping[str, Any]) -> Any:
    """A plan's fields as `Client` sends them, with amounts as text."""
    return to_jsonable_python(terms)


class Skill(Given):
    """A tool or an agent that is offered for contacts' jobs, at a price."""

    description: str = Field(default="", max_length=500, description="Public: contacts read it")
    price: Amount
    floor: Amount | None = Field(default=None, description="The lowest bid. Nobody is told it")
    by: Name | None = Field(default=None, description="The tool or agent, if not of its name")


class Joining(Given):
    """The settings with which one takes work."""

    capacity: int = Field(default=4, ge=1, le=1000, description="Subtasks at once")
    orchestrate: bool = Field(default=False, description="Whether groups may be handed to you")
    bids_last: Seconds = 86400


def or_unchanged(terms: Joining | None) -> Joining:
    """With no terms given, every setting stays as it is."""
    return terms or Joining()


class WorkerStatus(Joining):
    """Whether the owner takes work, on which device, and with which skills."""

    joined: bool = False
    device: str
    skills: dict[str, Skill] = Field(default={})


class Provider(Value):
    """One contact's offer of one skill, with their reputation."""

    peer: str
    alias: str | None
    online: bool
    skill: str
    description: str
    price: Amount
    capacity: int
    load: int = Field(description="Open subtasks of yours")
    reputation: float = Field(description="From 0 to 1, and a half for one who is unknown")
    good: int = Field(description="Outcomes that you saw")
    bad: int
    witnesses: int = Field(description="Contacts whose outcomes count too")


class Bid(Value):
    """A worker's price for a subtask."""

    peer: str
    id: str
    price: Amount
    round: int
    free: float = Field(description="The part of their capacity")
    expires_at: datetime


class Award(Value):
    """One attempt at a subtask by one worker."""

    worker: str
    task: str
    price: Amount
    reason: str
    at: datetime
    state: Literal["reserved", "charged", "released"] = "reserved"
    cost: Amount | None = None
    error: str | None = None
    good: bool | None = Field(default=None, description="How it counts for their reputation")
    may_retry: bool = False
    handed: bool = False


class Subtask(Value):
    """A step of a job, or a group of steps, and how far it has come."""

    id: str
    title: str
    skill: str | None
    handed: bool
    needs: list[str]
    state: SubtaskState
    allotted: Amount
    sensitivity: Level | None = Field(default=None, description="Of what it is given")
    given: list[str] = Field(default=[], description="The inputs and results that its worker gets")
    worker: str | None = Field(default=None, description="In a preview, the likeliest")
    price: Amount | None = None
    progress: str | None = Field(default=None, description="Its worker's latest partial result")
    fraction: float | None = None
    error: str | None = None
    bids: list[Bid] = Field(default=[])
    awards: list[Award] = Field(default=[])
    tasks: list["Subtask"] = Field(default=[])


class Ledger(Value):
    """A job's budget, and how much of it is reserved and spent."""

    ceiling: Amount
    reserved: Amount
    spent: Amount
    available: Amount


class Job(Value):
    """A plan that is running or has run."""

    id: str
    title: str
    state: JobState
    error: str | None
    ledger: Ledger
    tasks: list[Subtask]
    device: str = Field(description="The one that runs it")
    handed_by: str | None
    created_at: datetime
    version: str = Field(description="Changes whenever the job does")


class PlanPreview(Value):
    """A checked plan, with the likeliest worker and price of each subtask."""

    plan: Plan
    tasks: list[Subtask]
    least: Amount = Field(description="What it costs at the lowest advertised prices")


class Section(Value):
    """One subtask's result in a report, with the signed message that it is from."""

    number: int
    path: list[str] = Field(description="The ids of its groups, and its own")
    titles: list[str]
    weight: Amount
    value: Any
    text: str
    worker: str
    name: str | None = Field(description="Their own claim")
    result: str = Field(description="The id of the signed message that it is from")
    within: list[str] = Field(description="Where in that, if it is of a group that was handed off")
    files: list[File]


class Cost(Value):
    """What one worker was paid for one subtask."""

    subtask: str
    worker: str
    cost: Amount


class Report(Value):
    """A job's results, merged."""

    job: str
    title: str
    state: JobState
    merge: Merge
    summary: str | None = Field(description="By the model. No worker has signed it")
    sections: list[Section]
    missing: list[str] = Field(description="Subtasks with no result, and why")
    costs: list[Cost] | None
    ceiling: Amount | None


class Verified(Value):
    """What a job's archive has been found to prove."""

    report: Report
    orchestrator: str
    artifacts: int
