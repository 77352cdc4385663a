"""This node's numbered arrivals, and finding an event's first arrival by its id.

Each arrival is an entry of fixed size, and consecutive entries share a row:

    id (32) + flags (1) + the number of the event's topic (4) + its clock (8)

The entry of an event's first arrival also says how the event stands now, and where it is.

An index leads from the start of an id to the first arrivals of the ids that start so. Ids are
hashes, so in one large table each new row would dirty a page of its own. New rows go to a small
table, from which one slice of the key space at a time moves to the large one.
"""

import heapq
from collections.abc import Iterator, Sequence
from enum import IntEnum
from typing import NamedTuple

from ..database import Txn, u64

ENTRY_BYTES, _FLAGS = 45, 32
# Six such rows fill a page.
_PER_ROW = 14
# Beside the `Standing` in the flags. A hidden arrival has been moved, and is in no list.
FIRST, GONE, HIDDEN = 4, 8, 16
NOWHERE = bytes(12)
_GAP = bytes(32) + bytes([HIDDEN]) + NOWHERE
# In the index: how much of an id is the key, and the size of each number under it.
_START, _NUMBER = 8, 5
# Past the first few arrivals, the ids with one first byte move at each turn of so many. More at a
# time would make that one write slow. The small table then holds about 65,000.
FEW, TURN = 60_000, 512
# The index has room for 4,000 such leaps.
_LEAP = 1 << 28
INDEX_TABLES = ("ids", "new_ids")


class Standing(IntEnum):
    """What was last announced of an event."""

    LIVE = 0
    VOID = 1
    ERASED = 2


class Known(NamedTuple):
    """An event that has arrived here at some time."""

    number: int  # of its first arrival
    standing: int
    where: bytes  # its key among the events, but for the id at the end


class Arrival(NamedTuple):
    """One numbered change on this node: an event came, moved or went."""

    number: int
    id: bytes
    gone: bool  # the event was erased or became void, as against having come


class Arrivals:
    """The arrivals, as one transaction sees them. Use only one for writing."""

    def __init__(self, txn: Txn) -> None:
        self._txn, self._rows = txn, txn["arrivals"]
        self._new, self._old = txn["new_ids"], txn["ids"]
        self._last: int | None = None
        self._at_hand = -1, b""  # the row that was used last
        self._unindexed: Sequence[bytes] = ()  # ids whose starts have just been looked for in vain

    @property
    def last(self) -> int:
        if self._last is None:
            self._last = 0
            if found := self._rows.last():
                self._at_hand = index, row = int.from_bytes(found[0]), found[1]
                self._last = index * _PER_ROW + len(row) // ENTRY_BYTES
        return self._last

    def _row(self, index: int) -> bytes:
        if self._at_hand[0] != index:
            self._at_hand = index, self._rows.get(u64(index)) or b""
        return self._at_hand[1]

    def entry(self, number: int) -> bytes:
        index, at = divmod(number - 1, _PER_ROW)
        return self._row(index)[at * ENTRY_BYTES : (at + 1) * ENTRY_BYTES] or _GAP

    def put(self, number: int, entries: bytes) -> None:
        """From this number on. Numbers that are passed over become hidden arrivals."""
        last, (index, at) = self.last, divmod(number - 1, _PER_ROW)
        old, start, size = self._row(index), at * ENTRY_BYTES, _PER_ROW * ENTRY_BYTES
        gap = _GAP * (at - len(old) // ENTRY_BYTES)
        data = old[:start] + gap + entries + old[start + len(entries) :]
        rows = [(u64(index + n // size), data[n : n + size]) for n in range(0, len(data), size)]
        self._rows.put_many(rows)
        self._at_hand = index + len(rows) - 1, rows[-1][1]
        self._last = max(last, number - 1 + len(entries) // ENTRY_BYTES)

    def add(self, entries: bytes) -> int:
        """Returns the first of their numbers."""
        self.put(first := self.last + 1, entries)
        for turn in range((first - 1) // TURN, self.last // TURN):
            self._age(turn)
        return first

    def _age(self, turn: int) -> None:
        if turn * TURN > FEW:
            self._old.put_many(self._new.take(bytes([turn % 256])))

    def leap(self) -> None:
        """Pass over any numbers that the original of this copy may have given out since."""
        self.put(self.last + _LEAP, _GAP)

    def hide(self, number: int) -> None:
        entry = self.entry(number)
        self.put(number, entry[:_FLAGS] + bytes([entry[_FLAGS] | HIDDEN]) + entry[_FLAGS + 1 :])

    def update(self, known: Known) -> None:
        entry = self.entry(known.number)
        flags = entry[_FLAGS] & (FIRST | GONE | HIDDEN) | known.standing
        self.put(known.number, entry[:_FLAGS] + bytes([flags]) + known.where)

    def entries(self, after: int | None, *, reverse: bool) -> Iterator[tuple[int, bytes]]:
        """By their numbers, those that are not hidden."""
        start = None if after is None else u64(max(0, after - 1) // _PER_ROW)
        for key, row in self._rows.scan(start, reverse=reverse):
            before, places = int.from_bytes(key) * _PER_ROW, range(len(row) // ENTRY_BYTES)
            for at in reversed(places) if reverse else places:
                number, entry = before + at + 1, row[at * ENTRY_BYTES : (at + 1) * ENTRY_BYTES]
                is_due = after is None or (number < after if reverse else number > after)
                if is_due and not entry[_FLAGS] & HIDDEN:
                    yield number, entry

    def listed(self, after: int | None, *, reverse: bool) -> Iterator[Arrival]:
        for number, entry in self.entries(after, reverse=reverse):
            yield Arrival(number, entry[:_FLAGS], bool(entry[_FLAGS] & GONE))

    def _among(self, numbers: bytes | None, id: bytes) -> Known | None:
        while numbers:
            # The latest first, since an arrival that was moved leaves its old entry behind.
            number, numbers = int.from_bytes(numbers[-_NUMBER:]), numbers[:-_NUMBER]
            if (entry := self.entry(number))[:_FLAGS] == id:
                return Known(number, entry[_FLAGS] & 3, entry[_FLAGS + 1 :])
        return None

    def find(self, id: bytes) -> Known | None:
        return self._among(self._new.get(id[:_START]) or self._old.get(id[:_START]), id)

    def find_many(self, ids: Sequence[bytes]) -> dict[bytes, Known]:
        """Those that are known. Quickest in order of arrival."""
        starts = [id[:_START] for id in ids]
        if not (numbers := self._old.get_many(starts) | self._new.get_many(starts)):
            self._unindexed = ids
            return {}
        found = ((id, self._among(numbers.get(id[:_START]), id)) for id in ids)
        return {id: known for id, known in found if known}

    def index(self, ids: Sequence[bytes], first: int) -> None:
        """These have consecutive first arrivals."""
        rows = {id[:_START]: number.to_bytes(_NUMBER) for number, id in enumerate(ids, first)}
        is_free = ids == self._unindexed or not (
            self._new.get_many(rows) or self._old.get_many(rows)
        )
        self._unindexed = ()
        if len(rows) < len(ids) or not is_free:
            for number, id in enumerate(ids, first):
                held = self._new.get(id[:_START]) or self._old.get(id[:_START]) or b""
                self._new.put(id[:_START], held + number.to_bytes(_NUMBER))
        else:
            self._new.put_many(rows.items())

    def index_after(self, number: int) -> None:
        """Make the index again for the arrivals after this one."""
        for key in [key for key, _ in self._rows.scan(u64(number // _PER_ROW))]:
            before = int.from_bytes(key) * _PER_ROW
            for each in range(max(number, before) + 1, before + _PER_ROW + 1):
                if (entry := self.entry(each))[_FLAGS] & FIRST:
                    self.index([entry[:_FLAGS]], each)
                if not each % TURN:
                    self._age(each // TURN)

    def starting(self, prefix: bytes) -> Iterator[bytes]:
        """The known ids that begin with the prefix."""
        start, last = prefix[:_START], None
        for rest, _ in heapq.merge(self._new.under(start).scan(), self._old.under(start).scan()):
            if rest != last:
                key = start + (last := rest)
                numbers = self._new.get(key) or self._old.get(key) or b""
                places = range(0, len(numbers), _NUMBER)
                entries = (self.entry(int.from_bytes(numbers[n : n + _NUMBER])) for n in places)
                yield from sorted({each[:_FLAGS] for each in entries if each.startswith(prefix)})
