"""Folding a topic into a view, and winding the view back when its past changes.

Events are applied in stretches, and a stretch's rows are stored once. What is left to do for a
view is told by a mark: the place from which the topic has changed, `CURRENT` if the view is right
as far as it goes, or `AFRESH` if it must be emptied first. Work goes on from a mark until a
deadline and gives the next mark, so that any replay can be spread over many commits.

In the plain case each stretch leaves an undo row, under its last event's place. Undoing the rows
from a changed place on and applying what follows costs as much as the change is late, however long
the topic is. Only the newest quarter of a topic keeps its undo rows: a change before that folds the
view afresh, which is at most four times the work.
"""

import logging
import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from itertools import islice, takewhile
from time import perf_counter

from ...ext import undo_of, undone, work_in
from ..channels import Event, Timeline, Topic, work_of
from ..channels.timeline import Shift
from ..database import u64
from .fold import PAST_PLACES, Fold
from .projection import Projection, View
from .rows import CHUNK, LEVELS, MAX_KEY

STRETCH = 256
AFRESH, CURRENT = b"", b"\xff"
# For how long a replay or a build works before others have their turn.
SLICE_SECONDS = 0.003
# Events that a step has just admitted are in memory already, however large they are.
_ADMITTED_STRETCH = 1024
_LEAST_UNDONE = 512
_SPENDING_SECONDS = 0.01
# After an undo row's count. Trimmed rows, and those of the first release, lack it.
_UNDOABLE = b"\0"

logger = logging.getLogger("kithmesh.store")

Spend = Callable[[float], None]


class Folding(ABC):
    """One transaction's work on one view. `spend` is told of work, and may raise to end it."""

    def __init__(
        self, fold: Fold, timeline: Timeline, topic: Topic, projection: Projection, spend: Spend
    ) -> None:
        self.fold, self._timeline, self._topic = fold, timeline, topic
        self._projection, self._spend = projection, spend
        self._count, self._position = fold.head()
        self._count_before, self._deadline = self._count, math.inf
        # The first values of the rows that have changed, while readers may still need those.
        self._former: dict[bytes, bytes | None] | None = None
        self.changed: dict[bytes, bytes | None] = {}  # only of a program's view
        self.undone = 0

    def follow(self, shift: Shift) -> bytes | None:
        """Take a change into a view that was level. Returns the mark if work is left."""
        if shift.since > self._position:
            for start in range(0, len(shift.placed), _ADMITTED_STRETCH):
                self._advance(shift.placed[start : start + _ADMITTED_STRETCH])
            return None
        if not self._projection.background:
            return self.work(self.note(shift, CURRENT), math.inf)
        former = self.remember_former()
        mark = self.work(self.note(shift, CURRENT), self._end_of_slice())
        if mark is None:
            self.changed = {key: row for key, row in self.changed.items() if former[key] != row}
        return mark

    def _end_of_slice(self) -> float:
        return perf_counter() + SLICE_SECONDS

    def remember_former(self) -> dict[bytes, bytes | None]:
        self._former = {}
        return self._former

    def keep_served(self) -> None:
        """Have readers go on seeing the view as it was, if `remember_former` was called."""
        if self._former is not None:
            self.fold.keep_served(self._count_before, self._former, self.changed)

    def note(self, shift: Shift, mark: bytes) -> bytes:
        """Take in a change while its lifted events are at hand. Returns the new mark."""
        if mark <= self._position or shift.since > self._position:
            return min(mark, shift.since)
        lifted = [event for event in shift.lifted if event.place <= self._position]
        placed = [event for event in shift.placed if event.place <= self._position]
        return min(mark, self._take_late(lifted, placed, shift.since))

    def work(self, mark: bytes, deadline: float) -> bytes | None:
        """Returns the mark to go on from, or None once the view is level."""
        self._deadline = deadline
        while True:
            if mark == AFRESH:
                mark = CURRENT if self._wipe() else AFRESH
            elif mark <= self._position:
                mark = self._rewind(mark)
            else:
                mark = CURRENT
                if not self._redo():
                    events = self._timeline.stretch(self._topic, self._position or None, STRETCH)
                    if not events:
                        return None
                    self._advance(events)
            if perf_counter() > deadline:
                return mark

    @abstractmethod
    def _advance(self, events: Sequence[Event]) -> None:
        """Fold the events that follow the position: all of them, unless the deadline passes."""

    @abstractmethod
    def _take_late(self, lifted: list[Event], placed: list[Event], since: bytes) -> bytes:
        """These went and came at or before the position. Returns the mark for that."""

    def _rewind(self, mark: bytes) -> bytes:
        """Undo some events from the marked place on, where it is not known which have changed."""
        return AFRESH

    def _redo(self) -> bool:
        """Do some of what is due before the position. Returns False if nothing is."""
        return False

    def _wipe(self) -> bool:
        self._spend(STRETCH)
        if rows := dict(islice(self.fold.rows.between(b"", LEVELS), STRETCH)):
            self._write(dict.fromkeys(rows), rows)
        elif self.fold.wipe(STRETCH):
            self.undone += self._count
            self._move_head(0, b"")
            return True
        return False

    def _move_head(self, count: int, position: bytes) -> None:
        self._count, self._position = count, position
        self.fold.move_head(count, position)

    def _view(self) -> View:
        # The node's own views are read as plain tables, which have no long keys.
        longest = MAX_KEY if self._projection.background else CHUNK
        return View(self.fold.rows, self._timeline, longest, self._spend)

    def _run(self, events: Sequence[Event], view: View) -> int:
        """Apply events until the deadline. Returns how many, which is at least one."""
        self._spend(work_in(events))
        done, now = 0, perf_counter()
        while True:
            view.deadline = min(self._deadline, now + _SPENDING_SECONDS)
            done += self._projection.run(events[done:] if done else events, view)
            if done == len(events) or (now := perf_counter()) > self._deadline:
                return done
            self._spend(0)

    def _store(self, view: View) -> None:
        """Write the view's rows, with those that the projection derives from them."""
        if view.written:
            self._write(view.changes() | self._projection.derive(view), view.found)
        if view.failures:
            if not self.fold.failed:
                self._warn(*next(iter(view.failures.items())))
            self.fold.add_failures(view.failures)

    def _write(self, rows: dict[bytes, bytes | None], found: Mapping[bytes, bytes | None]) -> None:
        if (former := self._former) is not None:
            get = self.fold.rows.get
            former.update({k: found[k] if k in found else get(k) for k in rows if k not in former})
        self.fold.rows.write(rows)
        if self._projection.background:
            self.changed.update(rows)

    def _warn(self, place: bytes, failure: tuple[str, str]) -> None:
        projection = self._projection
        name, error = projection.name.rpartition("/")[2], failure[0].partition(":")[0]
        advice = (
            f"see `kith projection failures {name}`" if projection.background else "it is ignored"
        )
        logger.warning("%s raised %s on event %s: %s", name, error, place[8:12].hex(), advice)


class OrderedFolding(Folding):
    """For a projection in which any event may bear on any later one."""

    def _take_late(self, lifted: list[Event], placed: list[Event], since: bytes) -> bytes:
        return since

    def _advance(self, events: Sequence[Event]) -> None:
        done = self._run(events, view := self._view())
        undo = undo_of(view.before(), view.written)
        if len(undo) >> 10:
            self._spend(work_of(undo))
        self._store(view)
        self._move_head(self._count + done, events[done - 1].place)
        self.fold.journal.put(self._position, self._count.to_bytes(8) + _UNDOABLE + undo)
        if self._count % STRETCH < done:
            self._trim()

    def _trim(self) -> None:
        """Delete the old undo rows. The last of them stays as the count before the others."""
        journal = self.fold.journal
        oldest = u64(max(0, self._count - max(self._count // 4, _LEAST_UNDONE)))
        rows = islice(journal.scan(), 2 * STRETCH)
        if old := list(takewhile(lambda row: row[0] < PAST_PLACES and row[1][:8] <= oldest, rows)):
            for place, _ in old[:-1]:
                journal.delete(place)
            journal.put(old[-1][0], old[-1][1][:8])

    def _rewind(self, mark: bytes) -> bytes:
        journal, view, places = self.fold.journal, self._view(), list[bytes]()
        if next(journal.scan(mark))[1][8:9] != _UNDOABLE:
            return AFRESH
        for position, row in journal.scan(self._position, reverse=True):
            count = int.from_bytes(row[:8])
            if position < mark or self._count - count >= STRETCH:
                break
            self._spend(work_of(row))
            view.written.update(undone(row[9:], view.get))
            places.append(position)
        else:
            count, position = 0, b""
        for place in places:
            journal.delete(place)
        self._store(view)
        self.fold.forget_failures(each.place for each in self.fold.failures(position))
        self.undone += self._count - count
        self._move_head(count, position)
        return mark


class CommutingFolding(Folding):
    """For a projection that takes events in any order, and takes them back: nothing is replayed."""

    def _end_of_slice(self) -> float:
        return math.inf  # all that is left is what the step has admitted

    def _advance(self, events: Sequence[Event]) -> None:
        done = self._run(events, view := self._view())
        self._store(view)
        self._move_head(self._count + done, events[done - 1].place)

    def _take_late(self, lifted: list[Event], placed: list[Event], since: bytes) -> bytes:
        self._spend(len(lifted))
        failed, view = self.fold.forget_failures(event.place for event in lifted), self._view()
        self._projection.withdraw([event for event in lifted if event.place not in failed], view)
        if placed:
            self._run(placed, view)
        self._store(view)
        self._projection.mend(lifted + placed, view := self._view())
        self._store(view)
        self._move_head(self._count + len(placed) - len(lifted), self._position)
        return CURRENT
