"""Tasks as their askers and doers see them."""

import heapq
import json
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Annotated, Any, NamedTuple

import trio
from pydantic import Field

from ....base.errors import NotFound
from ....store import Channel, Event, Snapshot, Store
from ...contract import AGENT, OWNER, Wait, find, operation
from ...contract.pages import DEFAULT_LIMIT, After, Limit, Page, paged, place_cursor
from ...core.contacts import Contacts
from ...core.delivery import CHAT_STREAM, Routing
from ...core.files import shown
from ...core.policy import is_heard
from .projection import REQUESTS, TaskEntry, TaskRequest, TaskTable, Update, expiry, fields_of
from .values import ENDED, RETURN, Task

_LAST_SECOND = datetime(9999, 12, 31, tzinfo=UTC).timestamp()


class TaskRecord(NamedTuple):
    """A task's request, and how it stands."""

    request: Event
    entry: TaskEntry
    peer: str  # the other side, or oneself


def _outcome(entry: TaskEntry, result: Event | None) -> dict[str, Any]:
    fields = fields_of(result)
    value = fields.get("value" if result and result.type == RETURN else "payload")
    if not result or entry.state not in ENDED:
        return {"question": value} if entry.state == "input-required" else {}
    files = [*map(shown, result.attachments)]
    if entry.state == "completed":
        return {"value": value, "files": files}
    error = (
        "the result was erased" if result.erased else fields.get("error") or value or entry.state
    )
    return {"error": error if isinstance(error, str) else json.dumps(error), "files": files}


@dataclass(eq=False)
class TaskReads:
    """Finds and shows tasks. An agent's subclass narrows which it may see."""

    _store: Store
    _contacts: Contacts

    def __post_init__(self) -> None:
        self._me = self._store.me

    def _is_visible(self, snapshot: Snapshot, found: TaskRecord) -> bool:
        return True

    def _is_known(self, snapshot: Snapshot, found: TaskRecord) -> bool:
        """Whether it can be named by its id."""
        return True

    def found(self, snapshot: Snapshot, request: Event | None) -> TaskRecord | None:
        entry = request and TaskTable(snapshot, request.channel).entry(request.id)
        peer = request and self._contacts.people.by_channel.get(request.channel)
        return TaskRecord(request, entry, peer) if request and entry and peer else None

    def by_id(self, id: bytes) -> TaskRecord | None:
        with self._store.read() as snapshot:
            return self.found(snapshot, snapshot.timeline.get(id))

    def find(self, id: str) -> TaskRecord:
        with self._store.read() as snapshot:
            request = find(snapshot, id, lambda e: e.stream == CHAT_STREAM and e.type in REQUESTS)
            if (found := self.found(snapshot, request)) and self._is_known(snapshot, found):
                return found
        raise NotFound(f"no task has the id {id[:70]!r}: see `kith task list`")

    def _tables(self, snapshot: Snapshot) -> Iterator[TaskTable]:
        """Strangers' requests are not tasks."""
        records = self._contacts.people.records.values()
        for peer in (self._me, *(each.address for each in records if is_heard(each))):
            yield TaskTable(snapshot, Channel.between(self._me, peer).id)

    def subtasks(
        self, snapshot: Snapshot, id: bytes, among: Iterable[TaskTable] | None = None
    ) -> Iterator[TaskRecord]:
        for table in self._tables(snapshot) if among is None else among:
            children = map(snapshot.timeline.get, table.children(id))
            yield from filter(None, (self.found(snapshot, child) for child in children))

    def present(
        self, snapshot: Snapshot, found: TaskRecord, among: Iterable[TaskTable] | None = None
    ) -> Task:
        """`among` are the tables in which to look for its subtasks, by default all."""
        request, entry, peer = found

        def event(id: str | None) -> Event | None:
            return snapshot.timeline.get(bytes.fromhex(id)) if id else None

        asked, routing = TaskRequest.of(request) or TaskRequest(), Routing.of(request)
        update = (said := event(entry.update)) and Update.model_validate(said.body)
        subtasks = self.subtasks(snapshot, request.id, among)
        return Task(
            **asked.model_dump(include={"description", "context"}),
            **_outcome(entry, event(entry.result)),
            id=request.id.hex(),
            author=request.author,
            to=peer if request.author == self._me else self._me,
            agent=routing.sender,
            to_agent=routing.to,
            tool=asked.name,
            title=asked.title or asked.name or "",
            args=asked.args,
            attachments=[*map(shown, request.attachments)],
            state=entry.state,
            progress=update.text if update else None,
            fraction=update.fraction if update else None,
            answer=fields_of(event(entry.answer)).get("value"),
            parent=request.reply_to.hex() if request.reply_to else None,
            subtasks=[
                each.request.id.hex() for each in subtasks if self._is_visible(snapshot, each)
            ],
            created_at=request.time,
            expires_at=datetime.fromtimestamp(min(expiry(request, asked), _LAST_SECOND), UTC),
            version=entry.version,
        )

    def now(self, id: str) -> Task:
        found = self.find(id)
        with self._store.read() as snapshot:
            return self.present(snapshot, found)

    @operation("GET /tasks/{task}", OWNER | AGENT, id="get_task")
    async def get(
        self,
        id: str,
        *,
        wait: Wait = 0,
        version: Annotated[str | None, Field(description="Wait for any other than this")] = None,
    ) -> Task:
        """Show a task. `wait` waits for it to end or ask a question, or to leave its `version`."""

        def is_news() -> bool:
            entry = self.find(id).entry
            is_changed = entry.version != version if version else entry.state == "input-required"
            return is_changed or entry.state in ENDED

        with trio.move_on_after(wait):
            await self._store.engine.stepped.until(is_news)
        return self.now(id)

    @operation("GET /tasks", OWNER | AGENT, id="list_tasks")
    def list(
        self, *, open: bool = False, after: After = None, limit: Limit = DEFAULT_LIMIT
    ) -> Page[Task]:
        """List tasks and calls, given and received, newest first."""
        with self._store.read() as snapshot:
            before, tables = place_cursor(after), [*self._tables(snapshot)]
            among = [table for table in tables if table.has_subtasks]
            each = (table.places(before, only_open=open) for table in tables)
            requests = (snapshot.timeline.get(p[8:]) for p in heapq.merge(*each, reverse=True))
            found = filter(None, (self.found(snapshot, request) for request in requests))
            visible = (one for one in found if self._is_visible(snapshot, one))
            rows = ((one.entry.place, self.present(snapshot, one, among)) for one in visible)
            items, cursor = paged(rows, limit, lambda task: len(str((task.args, task.value))))
        return Page(items=items, next=cursor)
