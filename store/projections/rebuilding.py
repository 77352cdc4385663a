"""Making the views again in a new file while the old one goes on taking steps.

The new file starts as a copy of the local tables, and admits in slices what the old one had
admitted. It then catches up in rounds. In each it admits what has come since, as any replica would,
and then swaps the arrival numbers and records that this gave it for the ones that the old file gave
out. Only the last round, which is short, keeps writers waiting. A `Brake` keeps the
rounds shrinking.

That holds as long as both files find the same events. If the new one finds others, they are news,
which it cannot number while the old one does. The engine then rebuilds with its steps stopped.
"""

from collections.abc import Callable, Mapping
from contextlib import AbstractAsyncContextManager, nullcontext
from functools import partial
from typing import Protocol

import trio

from ...base.progress import Job
from ...crypto import Device
from ..channels import Timeline, Topic
from ..copying import Tap, apply_in_slices, copy_in_slices, tapping
from ..database import Change
from ..log import Head, Logs, Run
from ..log.runs import EMPTY
from ..successors import COPY, successor_of
from .brake import Brake
from .checked import Successor
from .follower import Follower
from .journaled import as_in
from .projection import Projection
from .slices import Slices, make_way
from .snapshot import KEPT_BY_REBUILD, Snapshot
from .step import Step
from .storage import ViewsFile

# The entries that one slice admits in a few milliseconds, and those that it only looks over.
_SLICE_WORK, _SURVEY_WORK = 1000, 4000
# And those that it admits and also folds, into perhaps many views.
_FOLDED_WORK = 150
# The last round comes when it has this few entries to admit, or else after this many others.
_FEW_ENTRIES, _ROUNDS = 300, 20

Exclusive = Callable[[], AbstractAsyncContextManager[None]]


class Running(Protocol):
    """The engine, whose steps go on."""

    brake: Brake
    device: Device
    follower: Follower
    loaded: dict[bytes, Projection]

    def exclusive(self) -> AbstractAsyncContextManager[None]: ...


class Diverged(Exception):
    """Raised when the new file cannot take the old one's local tables as they are."""


async def rebuild_beside(
    engine: Running, logs: Logs, views: ViewsFile, job: Job, finish: Callable[[set[Topic]], None]
) -> None:
    """The caller keeps erased payloads in the logs meanwhile, since the new file may need them.

    `finish` is given the topics once the new file is in use, before any step.
    """
    with (
        tapping(views, KEPT_BY_REBUILD) as tap,
        engine.brake.applied(),
        successor_of(views, COPY) as fresh,
    ):
        assert isinstance(fresh, Successor)
        await copy_in_slices(views, fresh, KEPT_BY_REBUILD)
        replica = _Replica(engine, logs, fresh, tap, job)
        await replica.fill()
        before = job.total
        for _ in range(_ROUNDS):
            await trio.to_thread.run_sync(fresh.sync)
            if (count := await replica.catch_up(engine.exclusive)) <= _FEW_ENTRIES:
                break
            if 2 * count > before:
                engine.brake.tighten()
            before = count
        async with engine.exclusive():
            await replica.catch_up(nullcontext)
            if views.is_damaged:
                raise Diverged
            try:
                await views.replace_by(fresh)
            finally:
                if tap.is_broken:  # the file is open anew, even if something then failed
                    finish(replica.topics)


class _Replica:
    """The new file, and how far it is to go."""

    def __init__(self, engine: Running, logs: Logs, fresh: Successor, tap: Tap, job: Job) -> None:
        self._engine, self._fresh, self._tap, self._job = engine, fresh, tap, job
        self._heads: Mapping[Run, Head] = {}
        self._follower = Follower(logs, fresh, lambda run: self._heads.get(run, EMPTY))
        self._loaded, self._has_views_to_fold = engine.loaded, False
        self.topics = set[Topic]()

    async def fill(self) -> None:
        turn = self._engine.exclusive
        await apply_in_slices(await self._aim(turn), self._fresh)
        self._job.total, last = self._follower.lag, self._last_arrival()
        goals = self._follower.goals(self._heads)
        # With no projection, or a run that is admitted after another would wind its views back.
        await self._follower.replay(goals, self._loaded.values(), partial(self._admit, turn, {}))
        await self._fold(turn)
        if self._last_arrival() != last:
            raise Diverged

    def _last_arrival(self) -> int:
        with self._fresh.read() as txn:
            return Timeline(txn).last_arrival

    async def catch_up(self, turn: Exclusive) -> int:
        """One round. Returns how many entries it admitted."""
        given, fresh = await self._aim(turn), self._fresh
        count, kept = self._follower.lag, len(fresh.changes)
        # Topics and views must have the same numbers in both, since local rows refer to them.
        names = [change for change in given if change[0] == "names"]
        with fresh.read() as txn:
            for key, row in (pair for _, rows in names for pair in rows):
                if txn.stored("names").get(key) not in (None, row):
                    raise Diverged
        await apply_in_slices(names, fresh)
        await self._fold(turn)  # which begins the views of any new projection
        # This reader keeps the file from reusing pages, so long replays are left until it ends.
        with fresh.read() as before:
            steps = list[Step]()
            while self._follower.behind:
                steps.append(await self._admit(turn, self._loaded, survey=False))
            made = [change for change in fresh.changes[kept:] if change[0] != "names"]
            fresh.changes[kept:] = [each for each in fresh.changes[kept:] if each[0] == "names"]
            undoing = list[Change]()
            for change in made:
                undoing.append(as_in(change, before))
                await trio.lowlevel.checkpoint()
        await apply_in_slices([*undoing, *given], fresh)
        for step in steps:
            await self._check_agreement(step)
        await self._fold(turn)
        return count

    async def _aim(self, turn: Exclusive) -> list[Change]:
        """At where the old file is now. Returns what its local tables have since taken."""
        async with turn():
            if self._tap.is_broken:
                raise Diverged
            live, self._loaded = self._engine.follower, self._engine.loaded
            self._heads = {run: live.admitted(run) for run in live.cursors}
            self._follower.behind.clear()
            self._follower.note(self._heads)
            return self._tap.take()

    async def _admit(
        self, turn: Exclusive, projections: Mapping[bytes, Projection], *, survey: bool
    ) -> Step:
        stride = _SURVEY_WORK if survey else _FOLDED_WORK if projections else _SLICE_WORK
        async with turn():
            step = await self._follower.advance(
                self._engine.device, projections, None, stride, survey=survey, is_slice=True
            )
        self.topics |= step.topics
        self._job.done = 0 if survey else max(self._job.done, self._job.total - self._follower.lag)
        await make_way()
        return step

    async def _fold(self, turn: Exclusive) -> None:
        slices = Slices(turn, self._edit, lambda: self._loaded)
        self._has_views_to_fold = True
        while self._has_views_to_fold:
            await slices.take_next()

    async def _edit(self, change: Callable[[Snapshot], object], *, small: bool) -> None:
        def work() -> bool:
            with self._fresh.write() as txn:
                # A projection may have been declared or dropped since the last round.
                (snapshot := Snapshot(txn)).catalogue.adopt(self._loaded.values())
                change(snapshot)
                return snapshot.catalogue.has_work(self._loaded)

        self._has_views_to_fold = await self._fresh.run(work, small=small)

    async def _check_agreement(self, step: Step) -> None:
        """Each event that the new file took in or gave up must stand so in the old one too."""
        with self._fresh.read() as txn:
            if not all(map(Timeline(txn).is_as_announced, (event.id for event in step.shifted))):
                raise Diverged
        await trio.lowlevel.checkpoint()
