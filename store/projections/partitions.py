"""Folding a projection whose events fall into partitions that share no rows.

Each partition has undo rows of its own, which also list its events. A late or lifted event is noted
as due in its partition. The partition is then wound back to the first event that is due, which
makes the later ones due as well, and they are applied again. So every event up to the view's
position is either in an undo row or due, and no other partition is read.
"""

import hashlib
from collections.abc import Iterable, Sequence
from functools import lru_cache
from itertools import islice
from time import perf_counter

from ...ext import undo_of, undone
from ..channels import Event, work_of
from .folding import CURRENT, STRETCH, Folding

# + partition + the last place of a stretch: how many others it has, their places, and the undo.
_UNDO = b"\x80"
_DUE = b"\x81"  # + partition + place
_NAME, _PLACE = 16, 40


@lru_cache(maxsize=4096)
def _short(partition: bytes) -> bytes:
    return hashlib.blake2b(partition, digest_size=_NAME).digest()


class PartitionedFolding(Folding):
    """For a projection that says which partition each event is of."""

    def _grouped(self, events: Iterable[Event]) -> dict[bytes, list[Event]]:
        groups: dict[bytes, list[Event]] = {}
        for event in events:
            if (partition := self._projection.partition_of(event)) is not None:
                groups.setdefault(partition, []).append(event)
        return {_short(partition): same for partition, same in groups.items()}

    def _make_due(self, partition: bytes, places: Iterable[bytes]) -> None:
        self.fold.journal.put_many([(_DUE + partition + place, b"") for place in places])

    def _take_late(self, lifted: list[Event], placed: list[Event], since: bytes) -> bytes:
        self._spend(len(lifted) + len(placed))
        for partition, events in self._grouped(lifted + placed).items():
            self._make_due(partition, [event.place for event in events])
        self._move_head(self._count + len(placed) - len(lifted), self._position)
        return CURRENT

    def _advance(self, events: Sequence[Event]) -> None:
        if groups := self._grouped(events):
            self._apply(groups)
        self._move_head(self._count + len(events), events[-1].place)

    def _apply(self, groups: dict[bytes, list[Event]]) -> None:
        """Those that the deadline leaves out become due."""
        view, written = self._view(), dict[bytes, bytes | None]()
        stretches: list[tuple[bytes, list[bytes], dict[bytes, bytes | None]]] = []
        for partition, events in groups.items():
            places, done = [event.place for event in events], 0
            if not stretches or perf_counter() < self._deadline:
                view.written = {}
                done = self._run(events, view)
                written.update(view.written)
                stretches.append((partition, places[:done], view.written))
            if done < len(places):
                self._make_due(partition, places[done:])
        view.written = written
        before, rows = view.before(), list[tuple[bytes, bytes]]()
        for partition, (*others, last), changed in stretches:
            listed = len(others).to_bytes(2) + b"".join(others)
            rows.append((_UNDO + partition + last, listed + undo_of(before, changed)))
        self.fold.journal.put_many(rows)
        self._store(view)

    def _redo(self) -> bool:
        due = self.fold.journal.under(_DUE)
        if (first := next(due.scan(), None)) is None:
            return False
        partition, since = first[0][:_NAME], first[0][_NAME:]
        if not self._unwind(partition, since):
            due = due.under(partition)
            places = [place for place, _ in islice(due.scan(), STRETCH)]
            for place in places:
                due.delete(place)
            if events := self._grouped(self._timeline.at(self._topic, places)).get(partition):
                self._apply({partition: events})
        return True

    def _unwind(self, partition: bytes, since: bytes) -> bool:
        """Undo some of the partition's last stretches that reach the place, if any does."""
        stretches, view = self.fold.journal.under(_UNDO + partition), self._view()
        lasts, places = list[bytes](), list[bytes]()
        for last, row in stretches.scan(reverse=True):
            if last < since or len(places) >= STRETCH:
                break
            self._spend(work_of(row))
            end = 2 + _PLACE * int.from_bytes(row[:2])
            places += [*(row[at : at + _PLACE] for at in range(2, end, _PLACE)), last]
            view.written.update(undone(row[end:], view.get))
            lasts.append(last)
        for last in lasts:
            stretches.delete(last)
        if lasts:
            self._store(view)
            self.fold.forget_failures(places)
            self._make_due(partition, places)
            self.undone += len(places)
        return bool(lasts)
