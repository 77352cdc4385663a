"""Taking each open job a step further, whenever anything has happened.

It keeps nothing that matters in memory: after a crash it reads the same state, and decides again.
"""

import logging
from contextlib import suppress
from functools import lru_cache

import trio

from ....base.errors import Conflict, Forbidden, Invalid, NotFound, TooLarge
from ....base.signal import Signal
from ....store import Topic
from ....store.database import is_local_fault
from ...contract import Service, background_task, on_change, reacts_to
from ...core.contacts import Trust
from ..tasks import CANCEL, ENDED, reply
from . import awarding, settling
from .decisions import JOBS, Created, Dropped, Ended, Tidied, decision_post
from .ledger import State
from .membership import MOVING_JOBS
from .plans import shown
from .table import JobTable
from .turn import JobServices, Timers, Turn

# While a job is open, for what no event tells of: time, files and connections.
TICK_SECONDS = 0.5

logger = logging.getLogger("kithmesh.jobs")


class Runner(Service):
    """Advances the open jobs that this device runs, and tidies up after any."""

    def __init__(self, services: JobServices) -> None:
        self._services, self._store, self._timers = services, services.store, Timers()
        self._has_work, self._looked = False, Signal()
        self.notes: dict[str, dict[str, str]] = {}  # why subtasks wait, by job
        self._cached = lru_cache(64)(self._read_created)

    def created(self, id: str) -> Created:
        """The event that began a job, which never changes."""
        return self._cached(id)

    def _read_created(self, id: str) -> Created:
        with self._store.read() as snapshot:
            event = snapshot.timeline.get(bytes.fromhex(id))
        return Created.model_validate(event and event.body)

    @on_change(*MOVING_JOBS)
    def _notice(self, _: set[Topic]) -> None:
        if self._has_work:
            self._react.wake()

    @background_task()
    async def _tick(self) -> None:
        while True:
            await self._looked.until(lambda: self._has_work)
            await trio.sleep(TICK_SECONDS)
            self._react.wake()

    @reacts_to(JOBS)
    async def _react(self, _: object) -> None:
        with self._store.read() as snapshot:
            states = JobTable(snapshot, self._store.me).open()
        self._has_work = any(self._store.is_here(each.device) for each in states)
        self._looked.fire()
        for state in states:
            if state.loose:
                await self._tidy(state)
            elif self._store.is_here(state.device):
                await self._advance(state.id)
        self._timers.forget_unused()
        self.notes = {s.id: self.notes[s.id] for s in states if s.id in self.notes}

    async def _tidy(self, state: State) -> None:
        """Close a job's loose ends. Any device may, since the one that runs it may be lost."""
        services = self._services
        posts = [decision_post(self._store.me, state.id, Tidied(ids=state.loose))]
        for id in state.loose:
            posts += services.approvals.closing(services.approvals.about(id))
            with suppress(NotFound):
                found = services.tasks.find(id)
                is_heard = services.contacts.people.trust(found.peer) is not Trust.BLOCKED
                if is_heard and found.entry.state not in ENDED and not found.entry.is_canceled:
                    posts.append(services.messages.draft(reply(found, CANCEL, {})))
        await self._store.write(*posts)

    async def _advance(self, id: str) -> None:
        created = self.created(id)
        with self._store.read() as snapshot:
            if not (state := JobTable(snapshot, self._store.me).state(id)):
                return
            turn = Turn(self._services, self._timers, snapshot, state, created)
            try:
                if state.state == "running":
                    _decide(turn)
            except Exception as error:
                if is_local_fault(error):
                    raise
                # It would happen again at every start, and no command could cancel the job.
                logger.exception("job %s cannot go on", id[:8])
                turn.posts.clear()
                _end(turn, Ended(state="failed", error=f"an internal {type(error).__name__}"))
        self.notes[id] = turn.notes
        await self._store.write(*turn.posts)
        # Each is tried again at the next look.
        for asked in turn.questions:
            with suppress(Forbidden):
                await self._services.approvals.ask(asked)
        for file in turn.fetches:
            try:
                await self._services.files.fetch(file)
            except (TooLarge, NotFound) as error:
                self._timers.refusals[file] = str(error)


def _end(turn: Turn, ended: Ended) -> None:
    spent = f"spent {shown(turn.state.ledger.spent)} of {shown(turn.state.ceiling)}"
    turn.decide(ended, ended.state, detail=spent)


def _decide(turn: Turn) -> None:
    """At most one award a turn, since each changes who is free and what is left."""
    works, parent = turn.state.works, turn.created.parent and turn.task(turn.created.parent)
    if turn.created.parent and (not parent or parent.entry.state in ENDED):
        return _end(turn, Ended(state="canceled", error="the task that it was handed by has ended"))
    if all(work.is_over for work in works.values()):
        error = next((f"{id}: {w.error}" for id, w in works.items() if w.state == "failed"), None)
        return _end(turn, Ended(state="failed" if error else "completed", error=error))
    for id, leaf in turn.tree.leaves.items():
        if works[id].state == "awarded":
            settling.follow(turn, leaf)
    if not turn.posts and turn.has_lasted("deadline", turn.state.created_at, turn.plan.deadline):
        return _end(turn, Ended(state="failed", error="its deadline passed"))
    for id, leaf in turn.tree.leaves.items():
        if turn.posts:
            break
        unmet = sorted(each for each in leaf.waits if works[each].state != "completed")
        lost = next((each for each in unmet if works[each].is_over), None)
        if works[id].state == "pending" and lost:
            turn.decide(Dropped(subtask=id, state="skipped", error=f"{lost} gave no result"))
        elif works[id].state == "pending" and not unmet:
            try:
                awarding.assign(turn, leaf)
            except (Invalid, NotFound, Conflict) as error:
                turn.posts.clear()
                turn.fail(leaf, f"it could not be sent: {error}")
    return None
