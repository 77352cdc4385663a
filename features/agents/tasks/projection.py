"""How each task stands, folded from the messages that reply to its request.

Only the doer starts, updates and ends a task, and only the asker answers or cancels. The first end
holds, unless another of the doer's devices has completed the task: work that was done is not
undone. An erased message keeps its type and link, so erasing never makes a task runnable again.
"""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any, Literal, cast

from pydantic import Field, ValidationError

from ....crypto import to_did
from ....store import Event, Kind, Projection, Snapshot, View
from ...contract import Table, Value
from ...core.delivery import CHAT_STREAM, STARTED, UPDATED, Routing
from .values import (
    CALL_SECONDS,
    CANCEL,
    ENDED,
    INPUT,
    INVOKE,
    MOST_SECONDS,
    REQUEST,
    RESULT,
    RETURN,
    TASK_SECONDS,
    TaskState,
)

REQUESTS = (INVOKE, REQUEST)
TYPES = frozenset((*REQUESTS, RETURN, RESULT, INPUT, CANCEL, STARTED, UPDATED))


class TaskRequest(Value):
    """The body of either kind of request."""

    name: str | None = None
    args: Any = None
    title: str = ""
    description: str = ""
    context: str | None = None
    expires_in: int | None = Field(default=None, gt=0, le=MOST_SECONDS)

    @staticmethod
    def of(request: Event) -> "TaskRequest | None":
        """None if it is malformed, or erased."""
        with suppress(ValidationError):
            asked = TaskRequest.model_validate(request.body)
            if request.type == REQUEST:
                return asked.model_copy(update={"name": None})
            return asked if asked.name else None
        return None


def expiry(request: Event, asked: TaskRequest | None) -> float:
    """In Unix seconds, by the asker's clock."""
    lasts = CALL_SECONDS if request.type == INVOKE else TASK_SECONDS
    return request.sent_at / 1000 + ((asked and asked.expires_in) or lasts)


class Start(Value):
    """The body of the message which says that a task has begun."""

    leased: bool = False  # it cannot go on without the process that began it


class Update(Value):
    """The body of a doer's message about a task that has not ended."""

    state: Literal["submitted", "waiting", "working"]
    text: str | None = Field(default=None, max_length=2000)
    fraction: float | None = Field(default=None, ge=0, le=1)
    device: str | None = Field(default=None, max_length=64)  # to which it is passed on
    agent: str | None = Field(default=None, max_length=64)  # to whose mail it is added


class TaskEntry(Value):
    """How one task stands."""

    place: str
    parent: str | None
    asker: str
    device: str | None  # the end of the address of the one that decides
    state: TaskState = "submitted"
    runner: str | None = None
    leased: bool = False
    agent: str | None = None
    is_canceled: bool = False
    result_by: str | None = None  # a device
    # The ids of the newest of each.
    update: str | None = None
    result: str | None = None
    answer: str | None = None
    version: str

    @property
    def id(self) -> bytes:
        return bytes.fromhex(self.place[16:])


# By the id of the request.
_ENTRIES = Table(
    "entries", TaskEntry, indexes={"place": lambda e: e.place, "parent": lambda e: e.parent}
)
# The entries that have not ended, by asker and place. They stay JSON, since each review compares
# all of a peer's and parses few.
_OPEN = Table("open", bytes)


def fields_of(event: Event | None) -> dict[str, Any]:
    body: object = event and event.body
    return cast("dict[str, Any]", body) if isinstance(body, dict) else {}


def _state_after(result: Event) -> str:
    fields = fields_of(result)
    status = fields.get("status") if isinstance(fields.get("status"), str) else None
    if result.type == RETURN and fields.get("ok") is True:
        return "completed"
    if status in ENDED - {"completed"} or status in ("input-required", "working"):
        return str(status)
    is_good = result.type == RESULT and not result.erased and status != "error"
    return "completed" if is_good else "failed"


def _by_doer(entry: TaskEntry, event: Event) -> dict[str, Any]:
    id = event.id.hex()
    if event.type in (RETURN, RESULT):
        return {"state": _state_after(event), "result": id, "result_by": to_did(event.log)}
    if event.type == STARTED:
        start = Start.model_validate(event.body)
        return {"state": "working", "runner": to_did(event.log), "leased": start.leased}
    update = Update.model_validate(event.body)
    if update.state == "working":
        return {"update": id} | ({} if entry.state == "input-required" else {"state": "working"})
    # One device decides on a task, so only that one can pass it on.
    if entry.runner or not to_did(event.log).endswith(entry.device or ""):
        return {}
    return {"state": update.state, "device": update.device or entry.device, "agent": update.agent}


def _by_asker(entry: TaskEntry, event: Event) -> dict[str, object]:
    if event.type == CANCEL:
        return {"is_canceled": True}
    return {"state": "working", "answer": event.id.hex()} if entry.state == "input-required" else {}


def _completes_anyway(entry: TaskEntry, event: Event) -> bool:
    """Whether one device completed a task that another, being apart, had ended otherwise."""
    is_completion = event.type in (RETURN, RESULT) and _state_after(event) == "completed"
    return is_completion and entry.state != "completed" and entry.result_by != to_did(event.log)


class TaskProjection(Projection):
    """An entry for each call or task in a conversation."""

    name = "tasks"
    version = 4
    stream = CHAT_STREAM
    kinds = (Kind.SELF, Kind.DIRECT)
    is_partitioned = True

    def partition_of(self, event: Event) -> bytes | None:
        """All in one, so that a late or erased chat message replays none of them."""
        return b"" if event.type in TYPES else None

    def apply(self, event: Event, view: View) -> None:
        if event.type in REQUESTS:
            entry = TaskEntry(
                place=event.place.hex(),
                parent=event.reply_to.hex() if event.reply_to else None,
                asker=event.author,
                device=Routing.of(event).device,
                is_canceled=event.erased,
                version=event.id.hex(),
            )
            return _put(view, entry)
        if not (entry := _ENTRIES(view).get(event.reply_to or b"")):
            return None
        is_askers = event.type in (INPUT, CANCEL)
        may = event.channel[0] == Kind.SELF or is_askers == (event.author == entry.asker)
        if may and (entry.state not in ENDED or _completes_anyway(entry, event)):
            changes = (_by_asker if is_askers else _by_doer)(entry, event)
            _put(view, entry.model_copy(update={**changes, "version": event.id.hex()}))
        return None


def _put(view: View, entry: TaskEntry) -> None:
    _ENTRIES(view)[entry.id] = entry
    key = entry.asker, bytes.fromhex(entry.place)
    if entry.state in ENDED:
        _OPEN(view).discard(key)
    else:
        _OPEN(view)[key] = entry.model_dump_json().encode()


class TaskTable:
    """The tasks of one channel."""

    def __init__(self, snapshot: Snapshot, channel: bytes) -> None:
        view = snapshot.view(TaskProjection, channel)
        self._entries, self._open = _ENTRIES(view), _OPEN(view)

    def entry(self, id: bytes) -> TaskEntry | None:
        return self._entries.get(id)

    def open_rows(self, asker: str) -> Iterator[tuple[bytes, bytes]]:
        """Ids, oldest first, each with bytes that change when its entry does."""
        return ((place[8:], row) for (_, place), row in self._open.items(asker))

    def places(self, before: bytes | None, *, only_open: bool) -> Iterator[bytes]:
        """Newest first."""
        if not only_open:
            entries = self._entries.values(
                index="place", after=before and before.hex(), reverse=True
            )
            return (bytes.fromhex(each.place) for each in entries)
        places = (place for (_, place), _ in self._open.items())
        return iter(sorted((p for p in places if not before or p < before), reverse=True))

    @property
    def has_subtasks(self) -> bool:
        return any(self._entries.values(index="parent"))

    def children(self, id: bytes) -> list[bytes]:
        return [each.id for each in self._entries.values(id.hex(), index="parent")]
