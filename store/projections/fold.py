"""Folding a topic into a view, and winding the view back when its past changes.

Events are applied in short stretches. Each leaves one journal row, under its last event's place,
with how many events there are up to it and in it, and the values that it overwrote. Undoing the
rows from a changed place on and applying what follows costs as much as the change is late, however
long the topic is. The last row is also the projection's position, so that commits together with
the view.
"""

import logging
import math
from collections.abc import Callable, Iterator
from itertools import islice
from typing import NamedTuple

from ...base import cbor
from ...base.errors import describe
from ..channels import Event, Timeline, Topic, work_of
from ..database import Txn, is_local_fault, u64
from .projection import Projection, View
from .rows import CHUNK, MAX_KEY, Rows

STRETCH = 64
_LARGE_UNDO = 1024
# Alone, the count of events on which `apply` raised; before a place, that event's traceback.
FAILED = b"\xff"

logger = logging.getLogger("kithmesh.store")


def view_name(generation: bytes, channel: bytes) -> bytes:
    return b"v" + generation + channel


class Failure(NamedTuple):
    """The error that a projection raised on the event at one place."""

    place: bytes
    error: str
    traceback: str


class Fold:
    """One view, under its number, with its journal."""

    def __init__(self, txn: Txn, timeline: Timeline, topic: Topic, number: bytes) -> None:
        self._timeline, self._topic = timeline, topic
        self._table, self._journal = txn["views"].under(number), txn["journal"].under(number)
        self.rows = Rows(self._table)

    def applied(self, before: bytes = b"\xff") -> int:
        """How many events are in the view, leaving out any stretch that reaches the place."""
        row = next(self._journal.after(before, reverse=True), None) if before else None
        return int.from_bytes(row[1][:8]) if row else 0

    def unwind(self, since: bytes) -> bool:
        """Undo the last stretch if it reaches the place."""
        last = self._journal.last()
        if last is None or last[0] < since:
            return False
        for key, value in cbor.decode_trusted(last[1][9:]).items():
            self.rows.set(key, value)
        return self._journal.delete(last[0])

    def advance(self, projection: Projection, spend: Callable[[float], None]) -> bool:
        """Apply the next stretch. Returns False once the view is level."""
        position, row = self._journal.last() or (None, b"")
        events = self._timeline.stretch(self._topic, position, STRETCH)
        # The node's own views are read as plain tables, which have no long keys.
        view = View(self.rows, self._timeline, MAX_KEY if projection.background else CHUNK)
        spend(len(events) + (sum([len(event.content) for event in events]) >> 10))
        for event in self._chosen(projection, events, view):
            spend(0)
            try:
                projection.apply(event, view)
            except BaseException as error:
                if is_local_fault(error):
                    raise
                if isinstance(error, RecursionError):
                    spend(math.inf)  # not on the event loop, whose stack is deeper by chance
                view.staged = self._failing(projection, view, event, error)
            view.written.update(view.staged)
            view.staged.clear()
        if events:
            undo = cbor.encode(self.rows.swap(view.written))
            spend(work_of(undo))
            count, length = int.from_bytes(row[:8]) + len(events), len(events)
            if position and len(undo) > _LARGE_UNDO and row[8] + length <= STRETCH:
                # Or a large value would be copied for every single event that touches it.
                undo = cbor.encode(cbor.decode_trusted(undo) | cbor.decode_trusted(row[9:]))
                length += row[8]
                self._journal.delete(position)
            self._journal.put(events[-1].place, u64(count) + bytes([length]) + undo)
        return bool(events)

    def _chosen(self, projection: Projection, events: list[Event], view: View) -> list[Event]:
        """Those that `apply` is to be given. An event on which `fold` raises has no effect."""
        before = dict(view.written)
        try:
            return projection.fold(events, view)
        except Exception as error:
            if is_local_fault(error):
                raise
            view.written = before
            if len(events) > 1:
                return [e for event in events for e in self._chosen(projection, [event], view)]
            for event in events:
                view.written.update(self._failing(projection, view, event, error))
            return []

    def _failing(
        self, projection: Projection, view: View, event: Event, error: BaseException
    ) -> dict[bytes, bytes | None]:
        count = int.from_bytes(view.written.get(FAILED) or b"") or self.failed
        if not count:
            what = projection.name.rpartition("/")[2], type(error).__name__, event.id.hex()[:8]
            advice = "see `kith projection failures`" if projection.background else "it is ignored"
            logger.warning("%s raised %s on event %s: %s", *what, advice)
        return {FAILED: u64(count + 1), FAILED + event.place: cbor.encode(describe(error))}

    @property
    def failed(self) -> int:
        return self._table.number(FAILED)

    def has_failed(self, place: bytes) -> bool:
        return self._table.get(FAILED + place) is not None

    def contents(self) -> Iterator[tuple[bytes, bytes]]:
        """The rows as any replica has them, which is without their tracebacks."""
        for key, value in self._table.scan():
            yield key, b"" if key > FAILED else value

    def failures(self, after: bytes | None) -> Iterator[Failure]:
        for place, row in self._table.under(FAILED).after(after or b""):
            yield Failure(place, *cbor.decode_trusted(row))

    def copy(self, other: "Fold") -> None:
        for mine, theirs in ((self._table, other._table), (self._journal, other._journal)):
            for key, value in theirs.scan():
                mine.put(key, value)

    def refold(self, projection: Projection) -> None:
        self._table.clear()
        self._journal.clear()
        while self.advance(projection, lambda _: None):
            pass

    def discard(self, most: int) -> bool:
        """Delete some rows. Returns whether none is left."""
        for table in (self._table, self._journal):
            keys = [key for key, _ in islice(table.scan(), most)]
            for key in keys:
                table.delete(key)
            if len(keys) == most:
                return False
        return True
