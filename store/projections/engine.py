"""Keeps the events and the views level with the logs.

A step admits some entries, folds what they changed and tells the recorders, all in one
transaction. So a reader never sees a view half wound back, and a crash repeats nothing.
"""

import logging
import time
from collections.abc import AsyncGenerator, Callable, Iterable, Sequence
from contextlib import asynccontextmanager
from functools import partial
from itertools import groupby, islice

import trio

from ...base.errors import StoreFailed
from ...base.progress import Job
from ...base.signal import Signal
from ...crypto import Device
from ..channels import Cursor, Kind, Newcomers, Topic, cursors
from ..channels.erasures import DROP
from ..database import Database
from ..log import Logs, Run
from .projection import Projection, generation_of
from .snapshot import KEPT_BY_REBUILD, Snapshot
from .step import INLINE_WORK, Step, TooMuch

STEP_WORK = 10_000
# How long catching up in the background keeps a write waiting.
_CATCH_UP_SECONDS = 0.03
_PURGE_ENTRIES = 2000
_RETRY_SECONDS = 5

logger = logging.getLogger("kithmesh.store")

# Sees each event once, with its arrival number, and may write to its records. Runs on any thread.
Recorder = Callable[[Snapshot, Sequence[Newcomers]], None]


class Engine:
    def __init__(self, logs: Logs, database: Database, device: Device) -> None:
        # Changed only before the start, or by a listener.
        self.projections: list[Projection] = []
        self._loaded: dict[bytes, Projection] = {}  # by generation
        self._catching_up = False
        self.recorders: list[Recorder] = []
        # Called after each step with the topics that it changed.
        self.listeners: list[Callable[[set[Topic]], None]] = []
        self.stepped = Signal()
        self._lock = trio.Lock()
        self._logs, self._database, self.device = logs, database, device
        self._stride = STEP_WORK
        self._work = Signal()
        with database.read() as txn:
            self._cursors = cursors(txn)
        self._behind: dict[Run, None] = {}
        self._note(logs.heads)
        logs.listeners.append(self._note)

    def _note(self, runs: Iterable[Run]) -> None:
        for run in sorted(runs):
            if self._cursors.get(run) != Cursor.of(self._logs.head(run)):
                self._behind[run] = None
        self._work.fire()

    @property
    def idle(self) -> bool:
        return not (self._behind or self._catching_up or self._lock.locked())

    @property
    def lag(self) -> int:
        """Entries that are stored and not yet looked at."""
        return sum(self._remaining(run) for run in self._behind)

    def is_level(self, topic: Topic) -> bool:
        if not self._catching_up:
            return True
        with self._database.read() as txn:
            return Snapshot(txn).catalogue.is_level(topic, self._loaded)

    def unused(self) -> tuple[int, int]:
        """How many entries wait for something, and how many can never be used."""
        unread = sum(self._remaining(run) for run in self._logs.heads if run not in self._behind)
        with self._database.read() as txn:
            return unread + txn.count("waiting"), txn.count("skipped")

    def _remaining(self, run: Run) -> int:
        return self._logs.head(run).count - self._cursors.get(run, Cursor()).next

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
        def work() -> bool:
            with self._database.write() as txn:
                change(snapshot := Snapshot(txn))
                return snapshot.catalogue.has_work(self._loaded)

        self._catching_up = await self._database.run(work, small=small)
        self._work.fire()

    async def start(self) -> None:
        """Fold what the node itself needs and has not seen, and finish interrupted erasures."""
        async with self.exclusive():
            await self._adopt()
            needed = {id: each for id, each in self._loaded.items() if not each.background}
            await self._edit(partial(_catch_up, needed, float("inf")), small=False)
        with self._database.read() as txn:
            is_restored = not self._cursors and txn.count("arrivals")
        if is_restored or any(c.next > self._logs.head(r).count for r, c in self._cursors.items()):
            # These tables came from a backup, or the logs did and the views tell of more.
            await self.rebuild(Job("rebuild", 0))
            await self.edit(lambda snapshot: snapshot.timeline.void_missing())
        async with self.exclusive():
            await self._announce(set(), purges=True)

    async def _adopt(self) -> None:
        loaded = {generation_of(projection): projection for projection in self.projections}
        before, self._loaded = self._loaded, loaded
        if loaded.keys() != before.keys():
            try:
                await self._edit(lambda snapshot: snapshot.catalogue.adopt(loaded.values()))
            except BaseException:
                self._loaded = before
                raise

    async def run(self) -> None:
        while True:
            await self._work.until(lambda: self._behind or self._catching_up)
            try:
                async with self.exclusive():
                    await self._step()
                    if self._catching_up:
                        await self._edit(
                            partial(_catch_up, self._loaded, _CATCH_UP_SECONDS), small=False
                        )
            except StoreFailed as error:
                logger.error("the views cannot be updated: %s", error)
                await trio.sleep(_RETRY_SECONDS)

    async def reach(self, runs: Iterable[Run]) -> None:
        """Return once all that the runs hold now is in the views (rule 13)."""
        goals = {run: self._logs.head(run).count for run in runs}
        async with self.exclusive():
            while self._short_of(goals):
                await self._step()

    def _short_of(self, goals: dict[Run, int]) -> bool:
        return any(
            run in self._behind and self._cursors.get(run, Cursor()).next < count
            for run, count in goals.items()
        )

    async def _step(self) -> None:
        if self._behind:
            step = await self._advance(self._database)
            await self._announce(step.topics, purges=step.purges)

    async def _announce(self, topics: set[Topic], *, purges: bool) -> None:
        for listener in self.listeners:
            listener(topics)
        with trio.CancelScope(shield=True):
            await self._adopt()
            if purges:
                await self._purge()

    async def _advance(self, database: Database, *, survey: bool = False) -> Step:
        # The shortest first, so that a message is not held up by a long catch-up.
        # Revocations go before them, so that what they void never shows.
        runs = sorted(self._behind, key=lambda r: (r.channel[0] != Kind.PUBLIC, self._remaining(r)))
        due = {run: (self._cursors.get(run, Cursor()), self._logs.head(run)) for run in runs}

        # A real Ctrl-C must wait, or it would be recorded as a projection's failure.
        @trio.lowlevel.enable_ki_protection
        def take(*, inline: bool) -> Step:
            step = Step(inline=inline, survey=survey)
            with database.write() as txn:
                snapshot = Snapshot(txn)
                step.take(snapshot, self._logs, self.device, due, self._loaded, self._stride)
                if database is self._database:
                    snapshot.timeline.announce_moves()
                    self._record(snapshot, step.arrived)
            return step

        try:
            if self.lag > INLINE_WORK:
                raise TooMuch
            step = await database.run(partial(take, inline=True), small=True)
        except TooMuch:
            step = await database.run(partial(take, inline=False), small=False)

        # Replaying costs no more than admitting if each step admits as much as the last replayed.
        self._stride = max(STEP_WORK, step.undone)
        for run, cursor in step.cursors.items():
            if cursor:
                self._cursors[run] = cursor
            if cursor is None or cursor == Cursor.of(self._logs.head(run)):
                del self._behind[run]
        self._note(run for log in step.certified for run in self._logs.runs_of(log))
        return step

    def _record(self, snapshot: Snapshot, arrived: Sequence[Newcomers]) -> None:
        for recorder in self.recorders:
            recorder(snapshot, arrived)

    async def _purge(self) -> None:
        """Drop erased payloads from the logs, now that the views no longer need to read them."""
        while True:
            with self._database.read() as txn:
                rows = list(islice(txn["purge"].scan(), _PURGE_ENTRIES))
            if not rows:
                return
            for (run, order), group in groupby(rows, lambda row: (Run.from_key(row[0]), row[1])):
                seqs = (int.from_bytes(key[-8:]) for key, _ in group)
                # Logs put back from an older copy may no longer hold them.
                held = [seq for seq in seqs if seq < self._logs.head(run).count]
                await (self._logs.erase if order == DROP else self._logs.restore)(run, held)
            await self._edit(partial(_forget_purged, [key for key, _ in rows]))

    async def rebuild(self, job: Job) -> None:
        """Make the views afresh in a new file. Readers see the old ones until it is complete."""
        async with self.exclusive():
            await self._purge()
            goals = {run: head.count for run, head in self._logs.heads.items()}
            before, self._cursors = self._cursors, {}
            try:
                async with self._database.successor(KEPT_BY_REBUILD) as fresh:
                    with fresh.write() as txn:
                        Snapshot(txn).catalogue.adopt(self._loaded.values())
                    topics = await self._survey(fresh, goals)
                    self._note(goals)
                    job.total = self.lag
                    arrived: list[Newcomers] = []
                    while self._short_of(goals):
                        # Erasures wait for the new file: the old one still reads their payloads.
                        step = await self._advance(fresh)
                        topics |= step.topics
                        arrived += step.arrived
                        job.done = max(0, job.total - self.lag)
                    # Recorders decide for good, so they never see views that are half made.
                    with fresh.write() as txn:
                        self._record(Snapshot(txn), arrived)
            except BaseException:
                self._cursors = before
                raise
            finally:
                self._behind.clear()
                self._note(self._logs.heads)
            await self._announce(topics, purges=True)

    async def _survey(self, fresh: Database, goals: dict[Run, int]) -> set[Topic]:
        """Find every cut first, or void events would come and go again, and be news (rule 12)."""
        topics: set[Topic] = set()
        self._note(goals)
        while self._short_of(goals):
            topics |= (await self._advance(fresh, survey=True)).topics
        with fresh.write() as txn:
            txn["cursors"].clear()
        self._cursors = {}
        return topics


def _catch_up(projections: dict[bytes, Projection], seconds: float, snapshot: Snapshot) -> None:
    deadline = time.perf_counter() + seconds
    while snapshot.catalogue.catch_up(projections) and time.perf_counter() < deadline:
        pass


def _forget_purged(keys: list[bytes], snapshot: Snapshot) -> None:
    for key in keys:
        snapshot.txn["purge"].delete(key)
