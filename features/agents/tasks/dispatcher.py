"""Deciding on the tasks that come in, and handing them to those who do them.

A task's start is on disk before anything runs, and only one device may write it. So it runs at most
once, and one that has a start but no process behind it was interrupted.
"""

import logging
import math
from collections import defaultdict, deque
from collections.abc import AsyncGenerator, Callable, Sequence
from contextlib import asynccontextmanager, suppress

import trio

from ....base.errors import Conflict, Forbidden, KithError
from ....base.signal import Signal
from ....base.tasks import background
from ....store import Channel, Post, Snapshot, Store, Topic
from ....store.channels import CERTIFICATES
from ...chat.messages import Messages, Outgoing
from ...contract import Service, background_task
from ...core.audit import AuditTrail
from ...core.contacts import CONTACTS, GREETINGS, Contacts, Trust
from ...core.delivery import CHAT_STREAM, STARTED, UPDATED
from ...core.policy import is_heard
from ...network.connections import Network
from .. import approvals as approving
from ..approvals import Approvals
from . import tools
from .book import Asked, Start, TaskProjection, TaskTable, Update, expiry
from .judging import Ruling, TaskPolicy, arguments
from .reads import TaskRecord
from .tasks import Tasks, ending, reply, tool_in
from .values import ENDED, Task

# From one peer.
MAX_OPEN = 1000
# Of one peer's tasks, this many are looked at before the other peers have their turn.
_TURN = 8
_RETRY_SECONDS = 1
_CUT_OFF = "it was cut off, and may have done part of its work"

logger = logging.getLogger("kithmesh.tasks")


class TaskDispatcher(Service):
    def __init__(
        self,
        store: Store,
        contacts: Contacts,
        messages: Messages,
        tasks: Tasks,
        judge: TaskPolicy,
        approvals: Approvals,
        audit: AuditTrail,
        network: Network,
    ) -> None:
        self._store, self._contacts, self._messages, self._tasks = store, contacts, messages, tasks
        self.judge, self._approvals, self._audit = judge, approvals, audit
        self._network, self._lock, self._changed = network, trio.Lock(), Signal()
        approvals.was_done = self._was_done
        self.is_paused: Callable[[], bool] = lambda: False
        self._terms = {CONTACTS, GREETINGS, CERTIFICATES, tools.STREAM, approving.STREAM}
        self._seen: dict[str, dict[bytes, bytes]] = {}  # by peer: rows that need nothing more
        self._backlog: dict[str, deque[tuple[int, bytes]]] = {}  # by peer: positions and ids
        self._ready: dict[str, dict[bytes, None]] = defaultdict(dict)  # by tool
        self._leased: set[bytes] = set()
        self._next_look, self._is_open = math.inf, False
        store.engine.projections.append(TaskProjection())
        self._reviewer = store.react(self._review, CHAT_STREAM)
        store.engine.listeners.append(self._notice)

    def open(self) -> None:
        """Until this, nothing is decided, so that a call does not come before its tool."""
        self._is_open = True
        self._reviewer.notify(None)

    def follow(self, *streams: str) -> None:
        """A change in these may change a decision."""
        self._terms.update(streams)

    def _notice(self, topics: set[Topic]) -> None:
        read = self.judge.depends_on.by_key
        if any(stream in self._terms or stream in read for _, stream in topics):
            self._reviewer.notify(None)

    def has_ready(self, tool: str) -> bool:
        return bool(self._ready.get(tool)) and not self.is_paused()

    def _offers(self, tool: str) -> bool:
        offer = self.judge.tools.offers.all.get(tool)
        return offer is not None and self._store.is_here(offer.device)

    async def until_offered(self, tool: str) -> None:
        await self._changed.until(lambda: self._offers(tool))

    @background_task()
    async def run(self) -> None:
        async with trio.open_nursery() as nursery:
            nursery.start_soon(self.judge.checks.run, self._checked)
            nursery.start_soon(self._keep_time)

    async def _keep_time(self) -> None:
        """Look again whenever a task expires."""
        while True:
            with trio.move_on_at(self._next_look) as due:
                await self._changed.wait()
            if due.cancelled_caught:
                self._next_look = math.inf
                self._reviewer.notify(None)

    def _look_in(self, seconds: float) -> None:
        # The wall clock may jump, as after sleep.
        due = trio.current_time() + min(max(0.05, seconds), 3600)
        if due < self._next_look:
            self._next_look = due
            self._changed.fire()

    def _found(self, id: bytes) -> TaskRecord | None:
        with self._store.read() as snapshot:
            return self._tasks.found(snapshot, snapshot.timeline.get(id))

    async def _review(self, topics: set[Topic] | None) -> None:
        if topics is None:
            self._seen.clear()
        try:
            for peer in self._contacts.people.peers_in(topics) if self._is_open else ():
                await self._review_of(peer)
        finally:
            self._changed.fire()

    def _review_again(self, peer: str) -> None:
        self._reviewer.notify({Topic(Channel.between(self._store.me, peer).id, CHAT_STREAM)})

    def _checked(self, peer: str) -> None:
        """A slow check has ended, for which the peer's other calls have waited too."""
        self._seen.pop(peer, None)
        self._review_again(peer)

    def _unseen(self, peer: str) -> deque[tuple[int, bytes]]:
        """The open tasks that are new or have changed, each with its position among them all."""
        with self._store.read() as snapshot:
            rows = dict(
                TaskTable(snapshot, Channel.between(self._store.me, peer).id).open_rows(peer)
            )
        seen = self._seen.pop(peer, {})
        if rows:
            self._seen[peer] = rows
        return deque((at, id) for at, (id, row) in enumerate(rows.items()) if seen.get(id) != row)

    async def _review_of(self, peer: str) -> None:
        earlier = self._backlog.pop(peer, None)
        backlog = earlier or self._unseen(peer)
        for _ in range(min(_TURN, len(backlog))):
            position, id = backlog.popleft()
            async with self._lock:
                if (found := self._found(id)) and found.entry.state not in ENDED:
                    await self._consider(found, is_crowded=position >= MAX_OPEN)
        if backlog:
            self._backlog[peer] = backlog
        # After the last of several turns, more may have changed meanwhile.
        if backlog or earlier is not None:
            self._review_again(peer)
        else:
            await self._store.write(*self._outrun_approvals(peer))

    def _state_of(self, snapshot: Snapshot, id: str) -> str | None:
        found = self._tasks.found(snapshot, snapshot.timeline.get(bytes.fromhex(id)))
        return found and found.entry.state

    def _was_done(self, snapshot: Snapshot, id: str) -> bool:
        return self._state_of(snapshot, id) in ("completed", "failed")

    def _outrun_approvals(self, peer: str) -> list[Post]:
        """Settles those whose tasks the owner has taken up or ended by hand."""
        approvals, posts = self._approvals, list[Post]()
        with self._store.read() as snapshot:
            for approval in approvals.reader(snapshot).open_of(peer):
                asked = approvals.asked(snapshot, approval)
                if asked.kind != "call" or not self._store.is_here(approval.device):
                    continue
                state = self._state_of(snapshot, asked.subject)
                if state in ("working", "input-required", "completed", "failed"):
                    posts += approvals.fulfilment(approval)
                elif state in ENDED:
                    posts += approvals.closing(approval)
        return posts

    async def _consider(self, found: TaskRecord, *, is_crowded: bool) -> None:
        entry = found.entry
        if entry.runner:
            if not self._store.is_here(entry.runner):
                return
            if entry.leased and entry.id not in self._leased:
                await self._end(found, "interrupted", _CUT_OFF)
            elif entry.is_canceled:
                await self._end(found, "canceled", "its asker canceled it")
            elif entry.agent and not self.judge.find_agent(found.peer, entry.agent):
                await self._end(found, "interrupted", "its agent was stopped")
        elif self.judge.decides(found) and not self._contacts.is_expected(found.peer):
            if entry.is_canceled:
                await self._end(found, "canceled", "its asker canceled it")
            elif is_crowded:
                await self._end(found, "rejected", f"{MAX_OPEN} of yours are open there already")
            elif self.judge.checks.is_busy_with(found.peer):
                pass  # their calls keep their order, and are looked at again after that check
            # Its owner is doing one that is past that.
            elif entry.state in ("submitted", "waiting"):
                await self._follow(found, self.judge.rule(found))

    async def _follow(self, found: TaskRecord, ruling: Ruling) -> None:
        request, entry, peer = found
        if not (doer := ruling.doer):
            return await self._end(found, ruling.state, ruling.error)
        if ruling.what == "check":
            return None
        self._look_in(expiry(request, Asked.of(request)) - self._store.now_ns() / 1e9)
        update = Update(state="submitted", agent=doer.name if doer.kind == "agent" else None)
        if ruling.what == "pass":
            update = Update(state="submitted", device=doer.device)
        elif ruling.what == "ask":
            update, reason = Update(state="waiting"), f"asks for {doer.name or 'a task'}"
            asking = approving.Asked(
                kind="call", reason=reason, peer=peer, subject=request.id.hex()
            )
            try:
                await self._approvals.ask(asking)
            except Forbidden as error:
                return await self._end(found, "rejected", str(error))
        elif doer.kind == "tool":
            self._ready[doer.name][request.id] = None
        if update.device or (update.state, update.agent) != (entry.state, entry.agent):
            # No start is written for a task that the owner does: it is theirs from here.
            is_handed = (ruling.what, doer.kind) == ("ready", "owner")
            await self._write(
                reply(found, UPDATED, update.model_dump(exclude_none=True)),
                *(self._fulfilment(found) if is_handed else ()),
            )
        return None

    def _fulfilment(self, found: TaskRecord) -> Sequence[Post]:
        return self._approvals.fulfilment(self._approvals.about(found.request.id.hex()))

    async def _write(self, item: Outgoing, *beside: Post) -> None:
        await self._store.write(self._messages.draft(item), *beside)

    def _note(self, found: TaskRecord, action: str, detail: str | None = None) -> Post:
        if not is_heard(self._contacts.people.record(found.peer)):
            return self._audit.post(action, peer=found.peer, once=True)
        about = {"tool": tool_in(found.request), "subject": found.request.id.hex()}
        return self._audit.post(action, peer=found.peer, **about, detail=detail)

    async def _end(self, found: TaskRecord, state: str, error: str) -> None:
        id, people = found.request.id, self._contacts.people
        for ready in self._ready.values():
            ready.pop(id, None)
        self.judge.checks.forget(id)
        posts = [*self._approvals.closing(self._approvals.about(id.hex()))]
        if people.trust(found.peer) is not Trust.BLOCKED:
            # A validator's words may quote the arguments.
            noted = self._note(found, f"call.{state}", error.partition(" at $")[0])
            told = self._messages.draft(ending(found, state, error=error))
            posts += [told, noted, *self._tasks.cancels_below(id)]
        await self._store.write(*posts)

    async def end(self, id: str, state: str, error: str) -> None:
        async with self._lock:
            if (found := self._found(bytes.fromhex(id))) and found.entry.state not in ENDED:
                await self._end(found, state, error)

    async def ends_if_expired(self, id: str) -> bool:
        """For one that has its start, but has yet to reach its agent."""
        if is_expired := self._tasks.now(id).expires_at.timestamp() <= self._store.now_ns() / 1e9:
            await self.end(id, "expired", "it expired before its agent took it")
        return is_expired

    async def begin(self, id: bytes, *, leased: bool) -> TaskRecord | None:
        """Record the start of a task that may run now. Call `release` when a lease ends."""
        # A home that was put back to an older copy learns so from the asker, before it starts.
        if (found := self._found(id)) and self._network.knows_more_of_us(found.peer):
            self._look_in(_RETRY_SECONDS)
            raise Conflict("its asker holds more of this device's log than it does")
        async with self._lock:
            found, log = self._found(id), self._store.logs.own
            if not found or found.entry.runner or found.entry.is_canceled or self.is_paused():
                return None
            if found.entry.state != "submitted" or not self.judge.decides(found):
                return None
            if self.judge.rule(found).what != "ready":
                self._reviewer.notify(None)
                return None
            return await self._start(found, log, leased)

    async def _start(self, found: TaskRecord, log: bytes, leased: bool) -> TaskRecord | None:
        def check() -> None:
            if self._store.logs.own != log:
                raise Conflict("this device has a new key")

        id, start = found.request.id, reply(found, STARTED, Start(leased=leased).model_dump())
        noted = self._note(found, "call.started")
        posts = self._messages.draft(start), noted, *self._fulfilment(found)
        if leased:
            self._leased.add(id)
        try:
            with trio.CancelScope(shield=True):
                await self._store.write(*posts, check=check)
        except KithError:
            self._leased.discard(id)
            self._look_in(_RETRY_SECONDS)
            raise
        self.judge.checks.forget(id)
        return self._found(id)

    def release(self, id: bytes) -> None:
        """Unless it has ended by now, it was interrupted."""
        self._leased.discard(id)
        if not (found := self._found(id)) or found.entry.state not in ENDED:
            self._reviewer.notify(None)

    async def _next(self, tool: str) -> TaskRecord:
        while True:
            await self._changed.until(lambda: self.has_ready(tool) or not self._offers(tool))
            if not self._offers(tool):
                raise Conflict(f"{tool} was removed, or is now offered by another device")
            del self._ready[tool][id := next(iter(self._ready[tool]))]
            try:
                if found := await self.begin(id, leased=True):
                    return found
            except KithError as error:
                logger.info("a call of %s cannot start: %s", tool, error)
            except BaseException:
                self._reviewer.notify(None)
                raise

    @asynccontextmanager
    async def take(self, tool: str) -> AsyncGenerator[Task]:
        """Wait for a call, which the block is to finish. Its `args` are what the tool is given."""
        found = await self._next(tool)
        try:
            with self._store.read() as snapshot:
                task = self._tasks.present(snapshot, found)
            async with background() as nursery:
                nursery.start_soon(self._time, task, self.judge.tools.get(tool).timeout)
                yield task.model_copy(update={"args": arguments(found)})
        finally:
            self.release(found.request.id)

    async def _time(self, task: Task, seconds: float) -> None:
        """The time spent waiting for an answer is not the tool's."""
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
