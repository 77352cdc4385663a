"""Keeps the events and the views level with the logs.

A step admits some entries, folds what they changed and tells the recorders, all in one
transaction. So a reader never sees a view half wound back, and a crash repeats nothing.
"""

import logging
from collections.abc import (
    AsyncGenerator,
    Callable,
    Collection,
    Container,
    Iterable,
    Mapping,
    Sequence,
)
from contextlib import asynccontextmanager, suppress
from functools import partial
from time import perf_counter

import trio

from ...base.errors import StoreFailed
from ...base.listeners import Listeners
from ...base.progress import Job
from ...base.signal import Signal
from ...crypto import Device
from ..channels import Event, Newcomers, Topic, is_app_stream
from ..database import Database, FileDamaged, Txn
from ..log import Logs, Run
from ..successors import successor_of
from .backlog import Backlog, Lookup
from .brake import Brake
from .carrying import UNCHECKED, carry_views, refold_differs
from .catalogue import ViewKey
from .feed import EVERY_VIEW, RowChanges
from .follower import Follower
from .malformed import MalformedCount
from .pace import Pace
from .projection import Projection, generation_of
from .purging import purge
from .rebuilding import Diverged, rebuild_beside
from .recorders import Recorder, commit_recorded
from .slices import Slices, make_way
from .snapshot import KEPT_BY_REBUILD, Snapshot
from .step import Step
from .storage import ViewsFile
from .subscriptions import Subscriptions

STEP_WORK = 10_000
_RETRY_SECONDS = 5

logger = logging.getLogger("kithmesh.store")


class Engine:
    """Runs the steps of one home, one at a time, and makes its views again when they are lost."""

    def __init__(self, logs: Logs, database: ViewsFile, device: Device) -> None:
        self.projections: list[Projection] = []
        self.loaded: dict[bytes, Projection] = {}  # by generation
        self._adopted: list[Projection] | None = None
        self._catching_up = False
        # While a writer takes the steps: the events that they have placed or lifted.
        self._shifted: list[Event] | None = None
        self._rebuilding = trio.Lock()  # held by a rebuild beside which steps go on
        self._keeps_payloads = False  # erased ones, which that rebuild may yet read
        self.brake, self.pace = Brake(), Pace()
        self.recorders: list[Recorder] = []
        self.backlog = Backlog(self.recorders)
        self.malformed = MalformedCount(database, lambda: self.loaded)
        # Called after each step with the topics that it changed.
        self.listeners = Subscriptions()
        self.listeners.add(self.malformed.changed, lambda stream: not is_app_stream(stream))
        self.announced = 0  # the last arrival that they have been told of
        # Called after each commit that changed programs' views, with how.
        self.feed = Listeners[[Sequence[RowChanges]]]()
        self.slices = Slices(self.exclusive, self._edit, lambda: self.loaded)
        self.stepped = Signal()
        self._lock = trio.Lock()
        self._logs, self._database, self.device = logs, database, device
        self._undone = 0  # events, by the last step
        self._work = Signal()
        self.follower = Follower(logs, database)
        logs.listeners.add(self._note)

    def load(self, *projections: Projection, replacing: Collection[Projection] = ()) -> None:
        """Keep these views from now on. Call it only before the start, or from a listener."""
        self.projections = [*(p for p in self.projections if p not in replacing), *projections]

    def _note(self, runs: Iterable[Run]) -> None:
        self.follower.note(runs)
        if self._shifted is None:
            self._work.fire()

    def begin_write(self, composed: Mapping[bytes, Event]) -> list[Event]:
        """Until `end_write`, the writer takes the steps itself, so the engine's task sleeps on.

        Returns a list that gets each event which those steps place or lift.
        """
        self._shifted, self.follower.composed = [], composed
        return self._shifted

    def end_write(self) -> None:
        self._shifted, self.follower.composed = None, {}
        if self._has_work or self._database.is_journal_due:
            self._work.fire()

    @property
    def _has_work(self) -> bool:
        return bool(self.follower.behind or self._catching_up or self._database.is_damaged)

    @property
    def idle(self) -> bool:
        return not (self._has_work or self._lock.locked() or self._rebuilding.locked())

    @property
    def lag(self) -> int:
        """Entries that are stored and not yet looked at."""
        return self.follower.lag

    def is_level(self, topic: Topic) -> bool:
        if not self._catching_up:
            return True
        with self._database.read() as txn:
            return Snapshot(txn).catalogue.is_level(topic, self.loaded)

    def unused(self) -> tuple[int, int]:
        """How many entries wait for something, and how many can never be used."""
        follower = self.follower
        unread = sum(follower.remaining(r) for r in self._logs.heads if r not in follower.behind)
        with self._database.read() as txn:
            return unread + txn.count("waiting"), txn.count("skipped")

    @asynccontextmanager
    async def exclusive(self) -> AsyncGenerator[None]:
        """No step runs, and so no other thread reads either file, during the block."""
        try:
            async with self._lock:
                yield
        finally:
            self.stepped.fire()

    async def edit(self, change: Callable[[Snapshot], None]) -> None:
        """Write to records or to the catalogue, between steps. Nothing can cancel it."""
        with trio.CancelScope(shield=True):
            async with self.exclusive():
                await self._edit(change)

    async def _edit(self, change: Callable[[Snapshot], object], *, small: bool = True) -> None:
        def work() -> tuple[bool, list[ViewKey], list[RowChanges]]:
            with self._database.write(small=small) as txn:
                change(snapshot := Snapshot(txn))
                catalogue = snapshot.catalogue
                ended = self.slices.ended(catalogue)
                return catalogue.has_work(self.loaded), ended, catalogue.changes

        self._catching_up, ended, changes = await self._database.run(work, small=small)
        for key in ended:
            del self.slices.replaying[key]
        if changes:
            self.feed.tell(changes)
        self._work.fire()

    async def start(self, lookup: Lookup) -> None:
        """Bring the node's own views and recorders level, and finish interrupted erasures."""
        try:
            await self._start(lookup)
        except FileDamaged:
            await self._start(lookup)  # which now begins by mending

    async def _start(self, lookup: Lookup) -> None:
        if self._database.is_damaged or self._may_lack_events():
            await self.mend(Job("rebuild", 0))
        async with self.exclusive():
            await self._adopt()
            needed = {id: each for id, each in self.loaded.items() if not each.background}
            await self._edit(partial(self._level, needed), small=False)
            await self._announce(set(), purges=True)
            if await self.backlog.catch_up(self._database, lookup):
                await self._announce(set(), purges=False)
            await self._check_carried()

    def _level(self, needed: dict[bytes, Projection], snapshot: Snapshot) -> None:
        snapshot.catalogue.catch_up(needed)
        self.backlog.note_absent(snapshot, self._logs.heads)
        self.backlog.close_gaps(snapshot)

    def _may_lack_events(self) -> bool:
        """Whether only the local tables are here, or the views tell of more than the logs hold."""
        if cursors := self.follower.cursors:
            return any(each.next > self._logs.head(run).count for run, each in cursors.items())
        with self._database.read() as txn:
            return txn.count("arrivals") > 0

    async def _check_carried(self) -> None:
        def check(snapshot: Snapshot) -> None:
            for generation in due:
                if refold_differs(snapshot, generation, self.loaded[generation.id]):
                    self._database.note_mended(self._database.path.name)

        with self._database.read() as txn:
            generations = Snapshot(txn).catalogue.generations.values()
            due = [g for g in generations if g.id in self.loaded and UNCHECKED in g.about]
        if due:
            await self._edit(check, small=False)

    async def _adopt(self) -> None:
        projections = self.projections
        loaded = {generation_of(projection): projection for projection in projections}
        before, self.loaded = self.loaded, loaded
        if loaded.keys() != before.keys():
            try:
                await self._edit(lambda snapshot: snapshot.catalogue.adopt(loaded.values()))
            except BaseException:
                self.loaded = before
                raise
        self._adopted = projections

    async def run(self) -> None:
        # Damage may be met on any thread.
        token = trio.lowlevel.current_trio_token()
        with self._database.damage_listeners.during(lambda: token.run_sync_soon(self._work.fire)):
            await self._keep_level()

    async def _keep_level(self) -> None:
        while True:
            await self._work.until(lambda: self._has_work or self._database.is_journal_due)
            try:
                count = await self._take_turn()
                await self.brake.after_few(count)
                await self.brake.after_many(count)
                if self._database.is_journal_due and self._database.is_journal_bloated():
                    await self._database.trim_journal(self.exclusive)
                if self._catching_up:
                    await self.slices.take_next()
            except StoreFailed as error:
                logger.error("the views cannot be updated: %s", error)
                await trio.sleep(_RETRY_SECONDS)

    async def _take_turn(self) -> int:
        """One step of whatever is behind."""
        async with self.exclusive():
            pace, writes = self.pace, self.pace.writes
            if not pace.is_sliced:
                return await self._step(STEP_WORK, gives_way=lambda: pace.writes != writes)
            count = await self._step(pace.slice_work, is_slice=True)
        if self.follower.behind:
            await make_way()
        return count

    async def reach(self, runs: Iterable[Run], *, skip_backlog: bool = False) -> None:
        """Return once all that the runs hold now is admitted. For rule 13, see `slices.finish`.

        With `skip_backlog`, a backlog in other runs is left, except certificates and revocations.
        """
        goals = self.follower.goals(runs)
        # As `exclusive`, but without a turn of the event loop if the engine is free.
        try:
            self._lock.acquire_nowait()
        except trio.WouldBlock:
            await self._lock.acquire()
        try:
            while self.follower.is_short_of(goals):
                if skip_backlog:
                    is_brief = self.pace.is_brief(sum(map(self.follower.remaining, goals)))
                    await self._step(STEP_WORK, is_slice=is_brief, only=goals)
                else:
                    await self._step(STEP_WORK)
        finally:
            self._lock.release()
            self.stepped.fire()

    async def _step(
        self,
        stride: int,
        *,
        is_slice: bool = False,
        only: Container[Run] | None = None,
        gives_way: Callable[[], bool] | None = None,
    ) -> int:
        """Returns how many events it placed or lifted. `Follower.advance` explains the options."""
        count = 0
        try:
            if self.follower.behind and not self._database.is_damaged:
                began = perf_counter()
                step = await self.follower.advance(
                    self.device,
                    self.loaded,
                    self.recorders,
                    self._stride(stride),
                    survey=False,
                    is_slice=is_slice,
                    only=only,
                    gives_way=gives_way,
                )
                self._undone = step.undone
                if self._shifted is not None:
                    self._shifted += step.shifted
                self.pace.note_step(count := len(step.shifted), perf_counter() - began)
                self.slices.replaying.update(step.replays)
                self._catching_up |= bool(step.replays)
                if step.changes:
                    self.feed.tell(step.changes)
                await self._announce(step.topics, step.last_arrival, purges=step.purges)
        except FileDamaged:
            if not self._database.is_damaged:
                raise
        if self._database.is_damaged:
            await self._rebuild(Job("rebuild", 0), is_mending=True)
        return count

    async def advance(
        self, follower: Follower, projections: Mapping[bytes, Projection], *, survey: bool = False
    ) -> Step:
        """One step of a replay. The caller is `exclusive`."""
        stride = self._stride(STEP_WORK)
        step = await follower.advance(self.device, projections, None, stride, survey=survey)
        self._undone = step.undone
        return step

    def _stride(self, least: int) -> int:
        """Replaying costs no more than admitting if each step admits what the last one replayed."""
        return max(least, self._undone)

    async def _announce(
        self, topics: set[Topic], last_arrival: int | None = None, *, purges: bool
    ) -> None:
        if last_arrival is None:
            with self._database.read() as txn:
                last_arrival = Snapshot(txn).timeline.last_arrival
        self.announced = last_arrival
        self.listeners.tell(topics)
        purges = purges and not self._keeps_payloads
        if purges or self.projections is not self._adopted:
            with trio.CancelScope(shield=True):
                await self._adopt()
                if purges:
                    await self._purge()

    async def _purge(self) -> None:
        await purge(self._logs, self._database, self._edit)

    async def rebuild(self, job: Job) -> None:
        """Make the views afresh in a new file. Reads and writes go on in the old one meanwhile."""
        changed = set[Topic]()

        def finish(topics: set[Topic]) -> None:
            self._follow_new_file()
            self.slices.replaying.clear()
            self.feed.tell([EVERY_VIEW])
            changed.update(topics)

        async with self._rebuilding:
            try:
                if self._database.is_unchecked:
                    raise Diverged
                self._keeps_payloads = True
                try:
                    await rebuild_beside(self, self._logs, self._database, job, finish)
                finally:
                    self._keeps_payloads = False
            except (Diverged, FileDamaged):
                async with self.exclusive():
                    await self._rebuild(job, is_mending=False)
            finally:
                # Before the next rebuild's turn, since a compaction may count on the purge.
                with trio.CancelScope(shield=True), suppress(StoreFailed):
                    async with self.exclusive():
                        await self._announce(changed, purges=True)
        self.stepped.fire()  # it is idle only now

    def _follow_new_file(self) -> None:
        with suppress(FileDamaged):
            self.follower = Follower(self._logs, self._database)
        self._work.fire()

    async def mend(self, job: Job) -> None:
        """Rebuild, but keep the views of programs whose code is not loaded."""
        async with self.exclusive():
            await self._rebuild(job, is_mending=True, may_lack_events=self._may_lack_events())

    async def _rebuild(self, job: Job, *, is_mending: bool, may_lack_events: bool = False) -> None:
        loaded = {generation_of(projection): projection for projection in self.projections}
        # Folding afresh finds the same erasures, and a row with no checksum may name another.
        with suppress(FileDamaged):
            if not self._database.is_unchecked:
                await self._purge()
        topics, arrived = set[Topic](), list[Newcomers]()
        try:
            with successor_of(self._database) as fresh:
                await trio.to_thread.run_sync(self._database.copy, fresh, KEPT_BY_REBUILD)
                with fresh.write() as txn:
                    self.backlog.note_absent(Snapshot(txn), self._logs.heads)
                follower = Follower(self._logs, fresh)
                goals = follower.goals(self._logs.heads)
                job.total = follower.lag

                async def advance(*, survey: bool) -> None:
                    # Erasures wait for the new file: the old one still reads their payloads.
                    step = await self.advance(follower, loaded, survey=survey)
                    topics.update(step.topics)
                    arrived.extend(step.arrived)
                    job.done = 0 if survey else max(0, job.total - follower.lag)

                await follower.replay(goals, loaded.values(), advance)
                await trio.to_thread.run_sync(_finish_replays, fresh, loaded)
                # Recorders decide for good, so they never see views that are half made.
                commit_recorded(fresh, self.recorders, lambda _: arrived)
                if may_lack_events:  # which the next start could not tell from the new file
                    await trio.to_thread.run_sync(_void_missing, fresh)
                if is_mending:
                    await trio.to_thread.run_sync(self._carry_views, fresh, loaded)
                await self._database.replace_by(fresh)
        finally:
            self._follow_new_file()
        self.slices.replaying.clear()
        self.feed.tell([EVERY_VIEW])
        await self._announce(topics, purges=True)

    def _carry_views(self, fresh: Database, loaded: Container[bytes]) -> None:
        def carry(old: Txn, is_unchecked: bool) -> None:
            with fresh.write() as new:
                carry_views(old, new, loaded, is_unchecked=is_unchecked)

        with suppress(FileDamaged):
            self._database.with_former(carry)


def _void_missing(database: Database) -> None:
    with database.write() as txn:
        Snapshot(txn).timeline.void_missing()


def _finish_replays(database: Database, projections: Mapping[bytes, Projection]) -> None:
    with database.write() as txn:
        Snapshot(txn).catalogue.catch_up(projections)
