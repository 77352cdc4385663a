"""Rows by event id.

Ids are hashes, so in one large table each new row would dirty a page of its own. New rows go to a
small table, from which one slice of the key space at a time moves to the large one.
"""

import heapq
from collections.abc import Iterator, Sequence

from ..database import Txn

# Once the small table has more rows than this, a slice moves every so many arrivals.
FEW, TURN = 100_000, 8192
_SLICES = 16


class Known:
    """A row for every event id that has ever arrived here."""

    def __init__(self, txn: Txn) -> None:
        self._txn, self._new, self._old = txn, txn["new_ids"], txn["ids"]

    def get(self, id: bytes) -> bytes | None:
        return self._new.get(id) or self._old.get(id)

    def get_many(self, ids: Sequence[bytes]) -> dict[bytes, bytes]:
        found = self._new.get_many(ids)
        if len(found) == len(ids) or not self._txn.count("ids"):
            return found
        return self._old.get_many(ids) | found

    def put_many(self, rows: Sequence[tuple[bytes, bytes]]) -> None:
        self._new.put_many(rows)

    def starting(self, prefix: bytes) -> Iterator[bytes]:
        last = None
        for rest, _ in heapq.merge(self._new.under(prefix).scan(), self._old.under(prefix).scan()):
            if rest != last:
                yield prefix + (last := rest)

    def age(self, first: int, last: int) -> None:
        """These arrival numbers have just been given out."""
        for turn in range((first - 1) // TURN, last // TURN):
            if self._txn.count("new_ids") > FEW:
                width = 256 // _SLICES
                for byte in range(turn % _SLICES * width, (turn % _SLICES + 1) * width):
                    self._old.put_many(self._new.take(bytes([byte])))
