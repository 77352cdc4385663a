"""How far one file of views has come through the logs, and the steps that take it further."""

from collections.abc import Awaitable, Callable, Iterable, Mapping, Sequence
from functools import partial
from typing import Protocol

import trio

from ...crypto import Device
from ..channels import Cursor, Kind, Newcomers, cursors
from ..database import Database
from ..log import Head, Logs, Run
from .projection import Projection
from .recorders import Recorder, commit_recorded
from .snapshot import Snapshot
from .step import INLINE_WORK, HeldUp, Step, StepTooLong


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
            self.cursors = cursors(txn)
        self.behind: dict[Run, None] = {}
        self.note(logs.heads)

    def note(self, runs: Iterable[Run]) -> None:
        """These may have grown."""
        for run in sorted(runs):
            if self.cursors.get(run) != Cursor.of(self._head(run)):
                self.behind[run] = None

    def remaining(self, run: Run) -> int:
        return self._head(run).count - self.cursors.get(run, Cursor()).next

    @property
    def lag(self) -> int:
        return sum(map(self.remaining, self.behind))

    def goals(self, runs: Iterable[Run]) -> dict[Run, int]:
        return {run: self._head(run).count for run in runs}

    def is_short_of(self, goals: Mapping[Run, int]) -> bool:
        return any(
            run in self.behind and self.cursors.get(run, Cursor()).next < count
            for run, count in goals.items()
        )

    async def advance(
        self,
        device: Device,
        projections: Mapping[bytes, Projection],
        recorders: Sequence[Recorder] | None,
        stride: int,
        *,
        survey: bool,
    ) -> Step:
        """Without `recorders` it is part of a replay, in which nothing is news."""
        # The shortest first, so that a message is not held up by a long catch-up.
        # Revocations go before them, so that what they void never shows.
        runs = sorted(self.behind, key=lambda r: (r.channel[0] != Kind.PUBLIC, self.remaining(r)))
        due = {run: (self.cursors.get(run, Cursor()), self._head(run)) for run in runs}
        tries: list[Step] = []

        def take(snapshot: Snapshot, *, inline: bool) -> list[Newcomers]:
            tries.append(step := Step(inline=inline, survey=survey))
            step.take(snapshot, self._logs, device, due, projections, stride)
            if recorders is not None:
                snapshot.timeline.announce_moves()
            return step.arrived

        # A real Ctrl-C must wait, or it would be recorded as a projection's failure.
        @trio.lowlevel.enable_ki_protection
        def commit(*, inline: bool) -> None:
            commit_recorded(
                self._database, recorders or (), partial(take, inline=inline), small=inline
            )

        try:
            try:
                if self.lag > INLINE_WORK:
                    raise StepTooLong
                await self._database.run(partial(commit, inline=True), small=True)
            except StepTooLong:
                await self._database.run(partial(commit, inline=False), small=False)
        except HeldUp as held:
            # The others go on. Healing notes every run again, unless it has just done so.
            if held.damage == self._logs.known_damage():
                del self.behind[held.run]
            return Step(inline=False, survey=survey)
        step = tries[-1]
        for run, cursor in step.cursors.items():
            if cursor:
                self.cursors[run] = cursor
            if cursor is None or cursor == Cursor.of(self._head(run)):
                del self.behind[run]
        self.note(run for log in step.certified for run in self._logs.runs_of(log))
        return step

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
