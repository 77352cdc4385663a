"""Keeps the events and the views level with the logs.

A step admits some entries, folds what they changed and tells the recorders, all in one
transaction. So a reader never sees a view half wound back, and a crash repeats nothing.
"""

import logging
from collections.abc import AsyncGenerator, Callable, Iterable, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from functools import partial
from itertools import groupby, islice

import trio

from ...base.errors import StoreFailed
from ...base.progress import Job
from ...base.signal import Signal
from ...crypto import Device
from ..channels import Admission, Cursor, Newcomer, Topic, cursors
from ..database import Database, u64
from ..log import Head, Logs, Run
from .fold import fold
from .projection import Projection
from .snapshot import KEPT_BY_REBUILD, Snapshot

STEP_WORK = 10_000
# Up to this much work stays on the event loop; a step that finds more starts again on a thread.
_INLINE_WORK = 512
_PURGE_ENTRIES = 2000
_RETRY_SECONDS = 5

logger = logging.getLogger("kithmesh.store")

# Sees each event once, with its arrival number, and may write to its records. Runs on any thread.
Recorder = Callable[[Snapshot, Sequence[Newcomer]], None]


class _TooMuch(Exception):
    pass


@dataclass
class _Step:
    limit: float
    work: int = 0
    undone: int = 0
    # None for a run that cannot go on until something else happens.
    cursors: dict[Run, Cursor | None] = field(default_factory=dict[Run, Cursor | None])
    topics: set[Topic] = field(default_factory=set[Topic])
    certified: set[bytes] = field(default_factory=set[bytes])
    arrived: list[Newcomer] = field(default_factory=list[Newcomer])
    purges: bool = False

    def spend(self, work: int) -> None:
        self.work += work
        if self.work > self.limit:
            raise _TooMuch


class Engine:
    def __init__(self, logs: Logs, database: Database, device: Device) -> None:
        self.projections: list[Projection] = []
        self.recorders: list[Recorder] = []
        # Called after each step with the topics that it changed.
        self.listeners: list[Callable[[set[Topic]], None]] = []
        self.stepped = Signal()
        self._lock = trio.Lock()
        self._logs, self._database, self._device = logs, database, device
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
        return not self._behind and not self._lock.locked()

    @property
    def lag(self) -> int:
        """Entries that are stored and not yet looked at."""
        return sum(self._remaining(run) for run in self._behind)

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

    async def start(self) -> None:
        """Fold what a new or changed projection has not seen, and finish interrupted erasures."""
        if any(cursor.next > self._logs.head(run).count for run, cursor in self._cursors.items()):
            # The logs were put back from an older copy, so these views tell of more than they hold.
            await self.rebuild(Job("rebuild", 0))
            with self._database.write() as txn:
                Snapshot(txn).timeline.void_missing()
            await self._announce(set(), purges=False)
        async with self.exclusive():
            await trio.to_thread.run_sync(self._adopt, self._database)
            await self._purge()

    def _adopt(self, database: Database) -> None:
        with database.write() as txn:
            snapshot = Snapshot(txn)
            for projection in self.projections:
                name = projection.name.encode()
                if txn["versions"].get(name) != u64(projection.version):
                    txn["versions"].put(name, u64(projection.version))
                    for channel in snapshot.timeline.channels(projection.stream):
                        if channel[0] in projection.kinds:
                            fold(snapshot, projection, channel, b"", lambda _: None)

    async def run(self) -> None:
        while True:
            await self._work.until(lambda: self._behind)
            try:
                async with self.exclusive():
                    await self._step()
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
        if purges:
            with trio.CancelScope(shield=True):
                await self._purge()

    async def _advance(self, database: Database) -> _Step:
        # The shortest first, so that a message is not held up by a long catch-up.
        heads = {run: self._logs.head(run) for run in sorted(self._behind, key=self._remaining)}
        try:
            if self.lag > _INLINE_WORK:
                raise _TooMuch
            step = await database.run(lambda: self._take(database, heads, _INLINE_WORK), small=True)
        except _TooMuch:
            step = await database.run(
                lambda: self._take(database, heads, float("inf")), small=False
            )

        # Replaying costs no more than admitting if each step admits as much as the last replayed.
        self._stride = max(STEP_WORK, step.undone)
        for run, cursor in step.cursors.items():
            if cursor:
                self._cursors[run] = cursor
            if cursor is None or cursor == Cursor.of(self._logs.head(run)):
                del self._behind[run]
        self._note(run for log in step.certified for run in self._logs.runs_of(log))
        return step

    def _take(self, database: Database, heads: dict[Run, Head], limit: float) -> _Step:
        step = _Step(limit)
        with database.write() as txn:
            snapshot = Snapshot(txn)
            timeline = snapshot.timeline
            admission = Admission(txn, timeline, self._logs, self._device, step.spend)
            for run, head in heads.items():
                if (left := self._stride - step.work) > 0:
                    before = self._cursors.get(run, Cursor())
                    step.cursors[run] = _admit(admission, run, before, head, left)
            for (channel, stream), since in timeline.changed.items():
                for projection in self.projections:
                    if projection.stream == stream and channel[0] in projection.kinds:
                        step.undone += fold(snapshot, projection, channel, since, step.spend)
            step.arrived = timeline.arrived
            if database is self._database:
                timeline.announce_moves()
                self._record(snapshot, step.arrived)
            step.topics = {*timeline.changed, *admission.notices}
            step.certified, step.purges = admission.certified, txn.count("purge") > 0
        return step

    def _record(self, snapshot: Snapshot, arrived: Sequence[Newcomer]) -> None:
        for recorder in self.recorders:
            recorder(snapshot, arrived)

    async def _purge(self) -> None:
        """Drop erased payloads from the logs, now that the views no longer need to read them."""
        database = self._database
        while True:
            with database.read() as txn:
                keys = [key for key, _ in islice(txn["purge"].scan(), _PURGE_ENTRIES)]
            if not keys:
                return
            for run, group in groupby(keys, Run.from_key):
                seqs = (int.from_bytes(key[-8:]) for key in group)
                # Logs put back from an older copy may no longer hold them.
                await self._logs.erase(
                    run, [seq for seq in seqs if seq < self._logs.head(run).count]
                )
            await database.run(partial(_forget_purged, database, keys), small=True)

    async def rebuild(self, job: Job) -> None:
        """Make the views afresh in a new file. Readers see the old ones until it is complete."""
        async with self.exclusive():
            await self._purge()
            goals = {run: head.count for run, head in self._logs.heads.items()}
            before, self._cursors = self._cursors, {}
            try:
                async with self._database.successor(KEPT_BY_REBUILD) as fresh:
                    self._adopt(fresh)
                    self._note(goals)
                    job.total = self.lag
                    topics: set[Topic] = set()
                    arrived: list[Newcomer] = []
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


def _admit(admission: Admission, run: Run, cursor: Cursor, head: Head, most: int) -> Cursor | None:
    try:
        return admission.advance(run, cursor, head, most)
    except StoreFailed as error:
        # One damaged run must not stop the others, nor the command that would find it.
        logger.error("%s", error)
        return None


def _forget_purged(database: Database, keys: list[bytes]) -> None:
    with database.write() as txn:
        for key in keys:
            txn["purge"].delete(key)
