"""What the tasks feature takes and gives. A call of a tool is a task too."""

from collections.abc import Sequence
from datetime import datetime
from typing import Annotated, Any, Literal, get_args

from pydantic import Field

from ...contract import BY_NAME, Address, Given, Value
from ...core.contacts import PeerName
from ...core.files import Attached, File

INVOKE, RETURN = "tool.invoke", "tool.result"
REQUEST, RESULT = "task.request", "task.result"
INPUT, CANCEL = "task.input", "task.cancel"

Ended = Literal["completed", "failed", "canceled", "rejected", "expired", "interrupted"]
TaskState = Literal["submitted", "waiting", "working", "input-required"] | Ended
ENDED: frozenset[str] = frozenset(get_args(Ended))

WAIT_SECONDS = 30.0
CALL_SECONDS, TASK_SECONDS, MOST_SECONDS = 86_400, 7 * 86_400, 365 * 86_400
RUN_SECONDS = 300.0

Files = Sequence[str | File | Attached]
Recipient = Annotated[PeerName, BY_NAME, Field(description="A peer, or for a task PEER/AGENT")]
ExpiresIn = Annotated[int | None, Field(description="Seconds within which it may begin")]
Parent = Annotated[str | None, Field(description="The task that this is part of")]


def plain_text(value: object) -> str | None:
    """The text, if a value is nothing more."""
    match value:
        case str(text):
            return text
        case {"text": str(text)} if value == {"text": text}:
            return text
        case _:
            return None


class Task(Value):
    """A task or a call of a tool, as it stands."""

    id: str
    author: str = Field(validation_alias="from", serialization_alias="from")
    to: str
    agent: str | None = Field(description="The asker's agent")
    to_agent: str | None
    tool: str | None = Field(description="Null unless it is a call")
    title: str
    description: str
    args: Any
    attachments: list[File]
    context: str | None = Field(description="The asker's own name for a series of tasks")
    state: TaskState = Field(description="`waiting` is for the approval of the other's owner")
    progress: str | None = None
    fraction: float | None = None
    question: Any = None
    answer: Any = Field(default=None, description="To the last question")
    value: Any = None
    error: str | None = None
    files: list[File] = Field(default=[], description="Of the result")
    parent: str | None
    subtasks: list[str]
    created_at: datetime
    expires_at: datetime = Field(description="It is not begun after this")
    version: str = Field(description="Changes whenever the task does")

    @property
    def is_over(self) -> bool:
        return self.state in ENDED

    @property
    def is_resting(self) -> bool:
        """Whether nothing more will happen until its asker acts."""
        return self.is_over or self.state == "input-required"


class Result(Given):
    """How a doer ends a task."""

    value: Any = None
    error: str | None = None
    attachments: list[str | File | Attached] = Field(default=[])


class Invocation(Value):
    """The outcome of calling a tool, or why there is none yet."""

    ok: bool
    value: Any
    error: str | None
    id: str
    state: TaskState
    files: list[File]

    @staticmethod
    def of(task: Task) -> "Invocation":
        unfinished = {
            "submitted": "there is no answer yet: it runs when they take it, unless it expires",
            "waiting": "it waits for their approval",
            "working": "it is still running",
            "input-required": "it has asked a question",
        }
        ok, error = task.state == "completed", task.error or unfinished.get(task.state)
        return Invocation.model_validate(dict(task) | {"ok": ok, "error": error})


class Offer(Given):
    """The terms on which a tool is offered."""

    description: str = Field(
        default="", max_length=2000, description="Public: all who may call the tool can read it"
    )
    parameters: dict[str, Any] | None = Field(default=None, description="A JSON Schema, as public")
    to: list[str] | None = Field(default=None, description="By default, every direct contact")
    ask: bool = Field(default=False, description="Whether each call waits for approval")
    timeout: float = Field(default=RUN_SECONDS, gt=0, le=MOST_SECONDS, description="Of one run")


def offer_or_default(offer: Offer | None) -> Offer:
    return offer or Offer()


class OfferedTool(Offer):
    """A tool, with its terms and the device that runs it."""

    name: str
    device: Address


class ToolError(Exception):
    """Raised by a tool, its words go to the caller. Those of any other error stay here."""
