"""Folding a projection whose events fall into partitions that share no rows.

Each partition has undo rows of its own, which also list its events. A late or lifted event is noted
as due in its partition. The partition is then wound back to the first event that is due, which
makes the later ones due as well, and they are applied again. So every event up to the view's
position is either in an undo row or due, and no other partition is read.
"""

import hashlib
from collections.abc import Sequence
from functools import lru_cache
from itertools import islice

from ...ext import undo_of, undone
from ..channels import Event, work_of
from .folding import CURRENT, STRETCH, Folding

# + a partition's name + a stretch's last place: how many others it has, those, and the undo.
_UNDO = b"\x80"
_DUE = b"\x81"  # + a partition's name + place
# No due row sorts before this one's value. A scan from the start would have to pass over all those
# that recent commits have deleted, which would soon take a whole slice.
_DUE_FROM = b"\x82"
_NAME, _PLACE = 16, 40
_PAST_NAMES = b"\xff" * (_NAME + _PLACE + 1)

_Changes = dict[bytes, bytes | None]


@lru_cache(maxsize=4096)
def _name_of(partition: bytes) -> bytes:
    return hashlib.blake2b(partition, digest_size=_NAME).digest()


class PartitionedFolding(Folding):
    """For a projection that says which partition each event is of."""

    def _make_due(self, keys: list[bytes]) -> None:
        """Each is a partition's name and a place."""
        journal = self.fold.journal
        journal.under(_DUE).put_many([(key, b"") for key in sorted(keys)])
        if keys and min(keys) < (journal.get(_DUE_FROM) or b""):
            journal.put(_DUE_FROM, min(keys))

    def _take_late(self, lifted: list[Event], placed: list[Event], since: bytes) -> bytes:
        self._spend(len(lifted) + len(placed))
        found = ((self._projection.partition_of(event), event) for event in lifted + placed)
        self._make_due([_name_of(each) + event.place for each, event in found if each is not None])
        self._move_head(self._count + len(placed) - len(lifted), self._position)
        return CURRENT

    def _advance(self, events: Sequence[Event]) -> None:
        done = self._apply(events)
        self._move_head(self._count + done, events[done - 1].place)

    def _apply(self, events: Sequence[Event]) -> int:
        """Returns how many of them are dealt with by the deadline."""
        projection = self._projection
        partitions = enumerate(map(projection.partition_of, events))
        chosen = [(at, partition) for at, partition in partitions if partition is not None]
        if not chosen:
            return len(events)
        done = self._run([events[at] for at, _ in chosen], view := self._view())
        places, written = dict[bytes, list[bytes]](), dict[bytes, _Changes]()
        for at, partition in chosen[:done]:
            places.setdefault(partition, []).append(events[at].place)
        for key, row in view.written.items():
            written.setdefault(projection.partition_of_row(key), {})[key] = row
        before, rows = view.before(), list[tuple[bytes, bytes]]()
        for partition, (*others, last) in places.items():
            undo = undo_of(before, written.pop(partition, {}))
            listed = len(others).to_bytes(2) + b"".join(others)
            rows.append((_UNDO + _name_of(partition) + last, listed + undo))
        assert not written, "a row was written that is of none of these events' partitions"
        self.fold.journal.put_many(rows)
        self._store(view)
        return chosen[done][0] if done < len(chosen) else len(events)

    def _redo(self) -> bool:
        journal = self.fold.journal
        due, start = journal.under(_DUE), journal.get(_DUE_FROM) or b""
        first, _ = next(due.scan(start), (_PAST_NAMES, b""))
        if first != start:
            journal.put(_DUE_FROM, first)
        if first == _PAST_NAMES:
            return False
        name, since = first[:_NAME], first[_NAME:]
        if not self._unwind(name, since):
            due = due.under(name)
            places = [place for place, _ in islice(due.scan(since), STRETCH)]
            events = self._timeline.at(self._topic, places)
            left = events[self._apply(events) :]
            for place in places[: places.index(left[0].place)] if left else places:
                due.delete(place)
        return True

    def _unwind(self, name: bytes, since: bytes) -> bool:
        """Undo some of the partition's last stretches that reach the place, if any does."""
        stretches, view = self.fold.journal.under(_UNDO + name), self._view()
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
            self._make_due([name + place for place in places])
            self.undone += len(places)
        return bool(lasts)
