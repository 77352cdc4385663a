"""How far one file of views has come through the logs, and the steps that take it further."""

from collections.abc import Awaitable, Callable, Container, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Protocol

import trio

from ...base.collector import collector_paused
from ...crypto import Device
from ..channels import Cursor, Event, Kind, Newcomers, stored_cursors
from ..database import Database
from ..log import Head, Logs, Run
from .projection import Projection
from .recorders import Recorder, commit_recorded
from .snapshot import Snapshot
from .step import INLINE_WORK, HeldUp, Step, StepInterrupted, StepTooLong

_START = Cursor()
# A step that has no more than this to admit goes to the write-ahead log, if its rows fit.
_SMALL_ENTRIES = 2048
# A slice is limited by its stride. Only work that it did not foresee sends it to a thread.
_SLICE_MOST = 8000


class Advance(Protocol):
    """Takes one step of a replay."""

    def __call__(self, *, survey: bool) -> Awaitable[object]: ...


class Follower:
    """Folds the logs into one database. `head` says how much of a run that is, by default all."""

    def __init__(
        self, logs: Logs, database: Database, head: Callable[[Run], Head] | None = None
    ) -> None:
        self._logs, self._database, self._head = logs, database, head or logs.head
        with database.read() as txn:
            self.cursors = stored_cursors(txn)
        self.behind: dict[Run, None] = {}
        # By their payloads, the events of the own write that is being committed.
        self.composed: Mapping[bytes, Event] = {}
        self.note(logs.heads)

    def note(self, runs: Iterable[Run]) -> None:
        """These may have grown."""
        for run in sorted(runs):
            if not self._is_level(run):
                self.behind[run] = None

    def _is_level(self, run: Run) -> bool:
        head = self._head(run)
        return self.cursors.get(run, _START) == (head.count, head.filled)

    def admitted(self, run: Run) -> Head:
        """The run's head, as if the logs held no more of it than has been admitted."""
        cursor, head = self.cursors.get(run, _START), self._head(run)
        count, filled = min(cursor.next, head.count), min(cursor.filled, head.filled)
        return replace(head, count=count, filled=filled)

    def remaining(self, run: Run) -> int:
        return self._head(run).count - self.cursors.get(run, _START).next

    @property
    def lag(self) -> int:
        return sum(map(self.remaining, self.behind))

    def goals(self, runs: Iterable[Run]) -> dict[Run, int]:
        return {run: self._head(run).count for run in runs}

    def is_short_of(self, goals: Mapping[Run, int]) -> bool:
        for run, count in goals.items():
            if run in self.behind and self.cursors.get(run, _START).next < count:
                return True
        return False

    async def advance(
        self,
        device: Device,
        projections: Mapping[bytes, Projection],
        recorders: Sequence[Recorder] | None,
        stride: int,
        *,
        survey: bool,
        is_slice: bool = False,
        only: Container[Run] | None = None,
        gives_way: Callable[[], bool] | None = None,
    ) -> Step:
        """Without `recorders` it is part of a replay, in which nothing is news.

        A slice has a stride that is short enough for the event loop, however much is left.
        Nothing stays of a step that `gives_way`, which it asks now and then.
        """
        runs = [*self.behind]
        if len(runs) > 1:
            # The shortest first, so that a message is not held up by a long catch-up.
            # Revocations go before them, so that what they void never shows.
            runs.sort(key=lambda run: (run.channel[0] != Kind.PUBLIC, self.remaining(run)))
            if only is not None and self.lag > INLINE_WORK:
                runs = [run for run in runs if run in only or run.channel[0] == Kind.PUBLIC]
        due = {run: (self.cursors.get(run, _START), self._head(run)) for run in runs}
        lag = sum([head.count - cursor.next for cursor, head in due.values()])
        is_small = min(lag, stride) <= _SMALL_ENTRIES
        commit = partial(self._commit, device, due, projections, recorders, stride, is_small)
        try:
            try:
                if not (self._database.is_fast and (is_slice or lag <= INLINE_WORK)):
                    raise StepTooLong
                most = _SLICE_MOST if is_slice else INLINE_WORK
                step = commit(partial(Step, most, survey=survey))
            except StepTooLong:
                begin = partial(Step, 0, survey=survey, gives_way=gives_way)
                step = await trio.to_thread.run_sync(commit, begin)
        except StepInterrupted:
            return Step(0, survey=survey)
        except HeldUp as held:
            # The others go on. Healing notes every run again, unless it has just done so.
            if held.damage == self._logs.known_damage():
                del self.behind[held.run]
            return Step(0, survey=survey)
        for run, cursor in step.cursors.items():
            if cursor:
                self.cursors[run] = cursor
            if cursor is None or self._is_level(run):
                del self.behind[run]
        for log in step.certified:
            self.note(self._logs.runs_of(log))
        return step

    # A real Ctrl-C must wait, or it would be recorded as a projection's failure.
    @trio.lowlevel.enable_ki_protection
    def _commit(
        self,
        device: Device,
        due: Mapping[Run, tuple[Cursor, Head]],
        projections: Mapping[bytes, Projection],
        recorders: Sequence[Recorder] | None,
        stride: int,
        is_small: bool,
        begin: Callable[[], Step],
    ) -> Step:
        tries: list[Step] = []

        def take(snapshot: Snapshot) -> list[Newcomers]:
            tries.append(step := begin())
            step.take(snapshot, self._logs, device, due, projections, stride, self.composed)
            if recorders is not None:
                snapshot.timeline.announce_moves()
            return step.arrived

        with collector_paused():
            last = commit_recorded(self._database, recorders or (), take, small=is_small)
        tries[-1].last_arrival = last
        return tries[-1]

    async def replay(
        self, goals: Mapping[Run, int], projections: Iterable[Projection], advance: Advance
    ) -> None:
        """Fill a database that has no events yet."""
        with self._database.write() as txn:
            Snapshot(txn).catalogue.adopt(projections)
        # Find every cut first, or void events would come and go again, and be news (rule 12).
        while self.is_short_of(goals):
            await advance(survey=True)
        with self._database.write() as txn:
            txn["cursors"].clear()
        self.cursors = {}
        self.note(goals)
        while self.is_short_of(goals):
            await advance(survey=False)
