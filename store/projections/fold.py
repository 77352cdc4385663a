"""One stored view, with its journal: how far it is folded, and what is kept for winding it back.

The journal's rows, by their first byte:

    below 0x80   a place: the undo row of the stretch that ends there (`folding`)
    0x80 - 0x82  a partition's undo rows, and its events that are due (`partitions`)
    HEAD         how many events are folded, and the last one's place
    REPLAY       the number of the latest long replay and, while it lasts, the count before it
    FORMER       under that number, each row that is not as it was before the replay, as it was

A long replay changes the rows in place, over many commits. Readers see through `FORMER`, so for
them the view changes all at once, when the replay ends.
"""

from collections.abc import Iterable, Iterator, Mapping
from itertools import islice, takewhile
from typing import NamedTuple

from ...base import cbor
from ..database import Table, Txn, u64
from .rows import CHUNK, FormerRows, ReadableRows, Rows

PAST_PLACES = b"\x80"
_HEAD, _REPLAY, _FORMER = b"\xf0", b"\xf1", b"\xf2"
# Alone, the count of events on which `apply` raised; before a place, that event's traceback.
FAILED = b"\xff"


def view_name(generation: bytes, channel: bytes) -> bytes:
    return b"v" + generation + channel


class Failure(NamedTuple):
    """The error that a projection raised on the event at one place."""

    place: bytes
    error: str
    traceback: str


class Fold:
    """One view, under its number, with its journal."""

    def __init__(self, txn: Txn, number: bytes) -> None:
        self.number, self._table = number, txn["views"].under(number)
        self.rows, self.journal = Rows(self._table, CHUNK), txn["journal"].under(number)

    def head(self) -> tuple[int, bytes]:
        """How many events are folded, and the place up to which."""
        if (row := self.journal.get(_HEAD)) is not None:
            return int.from_bytes(row[:8]), row[8:]
        # The first release kept it only in the last undo row.
        place, row = self.journal.last(PAST_PLACES) or (b"", b"")
        return int.from_bytes(row[:8]), place

    def move_head(self, count: int, place: bytes) -> None:
        self.journal.put(_HEAD, count.to_bytes(8) + place)

    def applied(self, before: bytes = b"\xff") -> int:
        """How many events are in the view, leaving out those that a change at the place undoes."""
        count, place = self.head()
        if place < before:
            return count
        row = next(self.journal.after(before, reverse=True), None) if before else None
        return int.from_bytes(row[1][:8]) if row else 0

    def _replay(self) -> tuple[bytes, bytes]:
        row = self.journal.get(_REPLAY) or bytes(4)
        return row[:4], row[4:]

    def served(self) -> tuple[ReadableRows, int]:
        """The rows as they were before any replay that is under way, and their count of events."""
        number, count = self._replay()
        if not count:
            return self.rows, self.head()[0]
        return FormerRows(self.rows, self.journal.under(_FORMER + number)), int.from_bytes(count)

    def keep_served(
        self, count: int, before: Mapping[bytes, bytes | None], after: Mapping[bytes, bytes | None]
    ) -> None:
        """Begin or go on with a long replay, which has just changed these rows."""
        number, begun = self._replay()
        if not begun:
            number = (int.from_bytes(number) + 1).to_bytes(4)
            self.journal.put(_REPLAY, number + u64(count))
        FormerRows(self.rows, self.journal.under(_FORMER + number)).keep(before, after)

    def end_replay(self) -> bool:
        """Returns whether one was under way, whose former rows are now to be swept."""
        number, begun = self._replay()
        if begun:
            self.journal.put(_REPLAY, number)
        return bool(begun)

    def sweep(self, most: int) -> bool:
        """Delete some former rows of replays that have ended. Returns whether none is left."""
        number, begun = self._replay()
        return _delete_some(self.journal.under(_FORMER), most, number if begun else None)

    def wipe(self, most: int) -> bool:
        """Delete some of what is left once the rows have gone. Returns whether that was all."""
        return _delete_some(self._table, most) and _delete_some(self.journal, most, _REPLAY)

    @property
    def failed(self) -> int:
        return self._table.number(FAILED)

    def has_failed(self, place: bytes) -> bool:
        return self._table.get(FAILED + place) is not None

    def failures(self, after: bytes | None) -> Iterator[Failure]:
        for place, row in self._table.under(FAILED).after(after or b""):
            yield Failure(place, *cbor.decode_trusted(row))

    def add_failures(self, failures: Mapping[bytes, tuple[str, str]]) -> None:
        for place, description in failures.items():
            self._table.put(FAILED + place, cbor.encode(description))
        self._table.put(FAILED, u64(self.failed + len(failures)))

    def forget_failures(self, places: Iterable[bytes]) -> set[bytes]:
        """Returns those of the places at which there was one."""
        if not (count := self.failed):
            return set()
        forgotten = {place for place in list(places) if self._table.delete(FAILED + place)}
        if forgotten:
            self.rows.write({FAILED: u64(left) if (left := count - len(forgotten)) else None})
        return forgotten

    def contents(self) -> Iterator[tuple[bytes, bytes]]:
        """The rows as any replica has them, which is without their tracebacks."""
        for key, value in self._table.scan():
            yield key, b"" if key > FAILED else value

    def copy(self, other: "Fold") -> None:
        for mine, theirs in ((self._table, other._table), (self.journal, other.journal)):
            for key, value in theirs.scan():
                mine.put(key, value)

    def discard(self, most: int) -> bool:
        """Delete some rows. Returns whether none is left."""
        return _delete_some(self._table, most) and _delete_some(self.journal, most)


def _delete_some(table: Table, most: int, below: bytes | None = None) -> bool:
    found = (key for key, _ in islice(table.scan(), most))
    keys = list(takewhile(lambda key: below is None or key < below, found))
    for key in keys:
        table.delete(key)
    return len(keys) < most
