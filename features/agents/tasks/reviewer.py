"""Looking at each task that is open here, whenever it or what decides on it has changed."""

import math
from collections import deque
from dataclasses import dataclass

import trio

from ....base.errors import Forbidden
from ....base.signal import Signal
from ....store import Channel, Post, Snapshot, Store, Topic
from ....store.channels import CERTIFICATES
from ...chat.messages import Messages
from ...contract import Service, background_task, on_change, provides, reacts_to
from ...core.contacts import CONTACTS, GREETINGS, Contacts
from ...core.delivery import CHAT_STREAM, UPDATED
from ..approvals import APPROVALS, Approvals, Proposed
from .arguments import ArgumentChecks
from .dispatcher import TaskDispatcher
from .policy import Ruling, TaskPolicy
from .projection import TaskRequest, TaskTable, Update, expiry
from .reads import TaskRecord
from .tasks import Tasks, reply
from .tools import TOOLS
from .values import ENDED

# From one peer.
MAX_OPEN = 1000
# Of one peer's tasks, this many are looked at before the other peers have their turn.
_TURN = 8
_CUT_OFF = "it was cut off, and may have done part of its work"
# A change in one of these streams may change the ruling on any task.
_DECIDING = (CONTACTS, GREETINGS, CERTIFICATES, TOOLS, APPROVALS)


@dataclass(eq=False)
class TaskReviewer(Service):
    """Acts on the policy's rulings, up to the point at which a task is ready to begin."""

    _store: Store
    _contacts: Contacts
    _messages: Messages
    _tasks: Tasks
    _policy: TaskPolicy
    _checks: ArgumentChecks
    _approvals: Approvals
    _dispatcher: TaskDispatcher

    def __post_init__(self) -> None:
        self._seen: dict[str, dict[bytes, bytes]] = {}  # by peer: rows that need nothing more
        self._backlog: dict[str, deque[tuple[int, bytes]]] = {}  # by peer: positions and ids
        self._next_look, self._rescheduled, self._is_open = math.inf, Signal(), False

    def open(self) -> None:
        """Until this, nothing is decided, so that a call does not come before its tool."""
        self._is_open = True
        self._review.wake()

    @provides(TaskDispatcher.review)
    def _wake(self) -> None:
        self._review.wake()

    @on_change(*_DECIDING)
    def _notice(self, _: set[Topic]) -> None:
        self._review.wake()

    @background_task()
    async def _run_slow_checks(self) -> None:
        await self._checks.run(self._checked)

    @background_task()
    async def _keep_time(self) -> None:
        """Look again whenever a task expires."""
        while True:
            with trio.move_on_at(self._next_look) as due:
                await self._rescheduled.wait()
            if due.cancelled_caught:
                self._next_look = math.inf
                self._review.wake()

    @provides(TaskDispatcher.review_in)
    def _look_in(self, seconds: float) -> None:
        # The wall clock may jump, as after sleep.
        due = trio.current_time() + min(max(0.05, seconds), 3600)
        if due < self._next_look:
            self._next_look = due
            self._rescheduled.fire()

    @reacts_to(CHAT_STREAM)
    async def _review(self, topics: set[Topic] | None) -> None:
        if topics is None:
            self._seen.clear()
        try:
            for peer in self._contacts.people.peers_in(topics) if self._is_open else ():
                await self._review_of(peer)
        finally:
            self._dispatcher.changed.fire()

    def _review_again(self, peer: str) -> None:
        self._review.notify({Topic(Channel.between(self._store.me, peer).id, CHAT_STREAM)})

    def _checked(self, peer: str) -> None:
        """A slow check has ended, for which the peer's other calls have waited too."""
        self._seen.pop(peer, None)
        self._review_again(peer)

    def _unseen(self, peer: str) -> deque[tuple[int, bytes]]:
        """The open tasks that are new or have changed, each with its position among them all."""
        with self._store.read() as snapshot:
            table = TaskTable(snapshot, Channel.between(self._store.me, peer).id)
            rows = dict(table.open_rows(peer))
        seen = self._seen.pop(peer, {})
        if rows:
            self._seen[peer] = rows
        return deque((at, id) for at, (id, row) in enumerate(rows.items()) if seen.get(id) != row)

    async def _review_of(self, peer: str) -> None:
        earlier = self._backlog.pop(peer, None)
        backlog = earlier or self._unseen(peer)
        for _ in range(min(_TURN, len(backlog))):
            position, id = backlog.popleft()
            async with self._dispatcher.lock:
                if (found := self._tasks.by_id(id)) and found.entry.state not in ENDED:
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

    @provides(Approvals.was_done)
    def _was_done(self, snapshot: Snapshot, id: str) -> bool:
        return self._state_of(snapshot, id) in ("completed", "failed")

    def _outrun_approvals(self, peer: str) -> list[Post]:
        """Settles the approvals whose tasks the owner has taken up or ended by hand."""
        approvals, posts = self._approvals, list[Post]()
        with self._store.read() as snapshot:
            table = approvals.table(snapshot)
            for approval in table.open_of(peer):
                asked = table.asked(approval)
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
            if entry.leased and not self._dispatcher.is_leased(entry.id):
                await self._dispatcher.write_end(found, "interrupted", _CUT_OFF)
            elif entry.is_canceled:
                await self._dispatcher.write_end(found, "canceled", "its asker canceled it")
            elif entry.agent and not self._policy.find_agent(found.peer, entry.agent):
                await self._dispatcher.write_end(found, "interrupted", "its agent was stopped")
        elif self._policy.decides(found) and not self._contacts.is_expected(found.peer):
            if entry.is_canceled:
                await self._dispatcher.write_end(found, "canceled", "its asker canceled it")
            elif is_crowded:
                await self._dispatcher.write_end(
                    found, "rejected", f"{MAX_OPEN} of yours are open there already"
                )
            elif self._checks.is_busy_with(found.peer):
                pass  # their calls keep their order, and are looked at again after that check
            # A task that is past these states, with no start, is being done by the owner.
            elif entry.state in ("submitted", "waiting"):
                await self._follow(found, self._policy.rule(found))

    async def _follow(self, found: TaskRecord, ruling: Ruling) -> None:
        request, entry, peer = found
        if not (doer := ruling.doer):
            return await self._dispatcher.write_end(found, ruling.state, ruling.error)
        if ruling.what == "check":
            return None
        self._look_in(expiry(request, TaskRequest.of(request)) - self._store.now_ns() / 1e9)
        update = Update(state="submitted", agent=doer.name if doer.kind == "agent" else None)
        if ruling.what == "pass":
            update = Update(state="submitted", device=doer.device)
        elif ruling.what == "ask":
            update, reason = Update(state="waiting"), f"asks for {doer.name or 'a task'}"
            asking = Proposed(kind="call", reason=reason, peer=peer, subject=request.id.hex())
            try:
                await self._approvals.ask(asking)
            except Forbidden as error:
                return await self._dispatcher.write_end(found, "rejected", str(error))
        elif doer.kind == "tool":
            self._dispatcher.queue(doer.name, request.id)
        if update.device or (update.state, update.agent) != (entry.state, entry.agent):
            # No start is written for a task that the owner does: it is theirs from here.
            is_handed = (ruling.what, doer.kind) == ("ready", "owner")
            approval = self._approvals.about(request.id.hex()) if is_handed else None
            told = self._messages.draft(reply(found, UPDATED, update.model_dump(exclude_none=True)))
            await self._store.write(told, *self._approvals.fulfilment(approval))
        return None
