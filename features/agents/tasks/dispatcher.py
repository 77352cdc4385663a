"""Starting the tasks that come in, and handing them to those who do them.

A task's start is on disk before anything runs, and only one device may write it. So it runs at most
once, and one that has a start but no process behind it was interrupted.
"""

import logging
from collections import defaultdict
from collections.abc import AsyncGenerator
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass

import trio

from ....base.errors import Conflict, KithError
from ....base.signal import Signal
from ....base.tasks import background
from ....store import Post, Store
from ...chat.messages import Messages
from ...contract import Service, port
from ...core.audit import AuditTrail
from ...core.contacts import Contacts, Trust
from ...core.delivery import STARTED
from ...core.policy import is_heard
from ...network.connections import Network
from ..approvals import Approvals
from .arguments import ArgumentChecks
from .policy import TaskPolicy, arguments
from .projection import Start
from .reads import TaskRecord
from .tasks import Tasks, ending, reply, tool_in
from .tools import Tools
from .values import ENDED, Task

_RETRY_SECONDS = 1

logger = logging.getLogger("kithmesh.tasks")


@dataclass(eq=False)
class TaskDispatcher(Service):
    """Begins and ends the tasks that were received, and hands each call to what serves its tool."""

    _store: Store
    _contacts: Contacts
    _messages: Messages
    _tasks: Tasks
    _tools: Tools
    _policy: TaskPolicy
    _checks: ArgumentChecks
    _approvals: Approvals
    _audit: AuditTrail
    _network: Network

    def __post_init__(self) -> None:
        self.lock = trio.Lock()  # held from reading how a task stands until changing it
        self.changed = Signal()  # fired after each review
        self._ready: dict[str, dict[bytes, None]] = defaultdict(dict)  # by tool
        self._leased: set[bytes] = set()

    @port
    def is_paused(self) -> bool:
        """Whether the owner has stopped every agent and tool."""
        return False

    @port
    def review(self) -> None:
        """Has every open task looked at again, as when a provider of `TaskPolicy` has changed."""

    @port
    def review_in(self, seconds: float, /) -> None:
        """Has every open task looked at again after that time."""

    def queue(self, tool: str, id: bytes) -> None:
        """Let whatever serves the tool take this call."""
        self._ready[tool][id] = None

    def is_leased(self, id: bytes) -> bool:
        """Whether the task is running in this process, or for a program that is connected to it."""
        return id in self._leased

    def _has_ready(self, tool: str) -> bool:
        return bool(self._ready.get(tool)) and not self.is_paused()

    def _offers(self, tool: str) -> bool:
        offer = self._tools.offers.all.get(tool)
        return offer is not None and self._store.is_here(offer.device)

    async def until_offered(self, tool: str) -> None:
        await self.changed.until(lambda: self._offers(tool))

    def _note(self, found: TaskRecord, action: str, detail: str | None = None) -> Post:
        if not is_heard(self._contacts.people.record(found.peer)):
            return self._audit.post(action, peer=found.peer, once=True)
        about = {"tool": tool_in(found.request), "subject": found.request.id.hex()}
        return self._audit.post(action, peer=found.peer, **about, detail=detail)

    async def write_end(self, found: TaskRecord, state: str, error: str) -> None:
        """End a task that has not ended. The caller holds the lock."""
        id, people = found.request.id, self._contacts.people
        for ready in self._ready.values():
            ready.pop(id, None)
        self._checks.forget(id)
        posts = [*self._approvals.closing(self._approvals.about(id.hex()))]
        if people.trust(found.peer) is not Trust.BLOCKED:
            # A validator's words may quote the arguments.
            noted = self._note(found, f"call.{state}", error.partition(" at $")[0])
            told = self._messages.draft(ending(found, state, error=error))
            posts += [told, noted, *self._tasks.cancels_below(id)]
        await self._store.write(*posts)

    async def end(self, id: str, state: str, error: str) -> None:
        async with self.lock:
            if (found := self._tasks.by_id(bytes.fromhex(id))) and found.entry.state not in ENDED:
                await self.write_end(found, state, error)

    async def ends_if_expired(self, id: str) -> bool:
        """End a task that has begun but has yet to reach its agent, if it has expired."""
        if is_expired := self._tasks.now(id).expires_at.timestamp() <= self._store.now_ns() / 1e9:
            await self.end(id, "expired", "it expired before its agent took it")
        return is_expired

    async def begin(self, id: bytes, *, leased: bool) -> TaskRecord | None:
        """Record the start of a task that may run now. Call `release` when a lease ends."""
        # A home that was put back to an older copy learns so from the asker, before it starts.
        if (found := self._tasks.by_id(id)) and self._network.knows_more_of_us(found.peer):
            self.review_in(_RETRY_SECONDS)
            raise Conflict("its asker holds more of this device's log than it does")
        async with self.lock:
            found, log = self._tasks.by_id(id), self._store.logs.own
            if not found or found.entry.runner or found.entry.is_canceled or self.is_paused():
                return None
            if found.entry.state != "submitted" or not self._policy.decides(found):
                return None
            if self._policy.rule(found).what != "ready":
                self.review()
                return None
            return await self._start(found, log, leased)

    async def _start(self, found: TaskRecord, log: bytes, leased: bool) -> TaskRecord | None:
        def check() -> None:
            if self._store.logs.own != log:
                raise Conflict("this device has a new key")

        id, start = found.request.id, reply(found, STARTED, Start(leased=leased).model_dump())
        noted = self._note(found, "call.started")
        fulfilment = self._approvals.fulfilment(self._approvals.about(id.hex()))
        posts = self._messages.draft(start), noted, *fulfilment
        if leased:
            self._leased.add(id)
        try:
            with trio.CancelScope(shield=True):
                await self._store.write(*posts, check=check)
        except KithError:
            self._leased.discard(id)
            self.review_in(_RETRY_SECONDS)
            raise
        self._checks.forget(id)
        return self._tasks.by_id(id)

    def release(self, id: bytes) -> None:
        """End a lease. Unless its task has ended by now, that task was interrupted."""
        self._leased.discard(id)
        if not (found := self._tasks.by_id(id)) or found.entry.state not in ENDED:
            self.review()

    async def _next(self, tool: str) -> TaskRecord:
        while True:
            await self.changed.until(lambda: self._has_ready(tool) or not self._offers(tool))
            if not self._offers(tool):
                raise Conflict(f"{tool} was removed, or is now offered by another device")
            del self._ready[tool][id := next(iter(self._ready[tool]))]
            try:
                if found := await self.begin(id, leased=True):
                    return found
            except KithError as error:
                logger.info("a call of %s cannot start: %s", tool, error)
            except BaseException:
                self.review()
                raise

    @asynccontextmanager
    async def take(self, tool: str) -> AsyncGenerator[Task]:
        """Wait for a call, which the block is to finish. Its `args` are what the tool is given."""
        found = await self._next(tool)
        try:
            with self._store.read() as snapshot:
                task = self._tasks.present(snapshot, found)
            async with background() as nursery:
                nursery.start_soon(self._time, task, self._tools.get(tool).timeout)
                yield task.model_copy(update={"args": arguments(found)})
        finally:
            self.release(found.request.id)

    async def _time(self, task: Task, seconds: float) -> None:
        """End a call that runs too long. Time spent waiting for an answer does not count."""
        left = seconds
        with suppress(KithError):
            while not task.is_over and left > 1e-6:  # rounding leaves what no clock can count
                is_asking, began = task.state == "input-required", trio.current_time()
                wait = (
                    task.expires_at.timestamp() - self._store.now_ns() / 1e9 if is_asking else left
                )
                task = await self._tasks.get(task.id, wait=max(0, wait), version=task.version)
                spent = trio.current_time() - began
                left = (left if spent < wait else 0) if is_asking else left - spent
            if task.state == "input-required":
                await self.end(task.id, "expired", "its question was not answered in time")
            else:
                await self.end(task.id, "failed", f"it took more than {seconds:g} seconds")
