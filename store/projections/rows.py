"""Rows whose keys may be longer than LMDB allows, in exact key order.

A long key is cut into chunks and stored as a path. Each chunk but the last is a marker row, one
byte longer than any real key, that leads to a level named by the hash of the path so far.
"""

import hashlib
import heapq
from collections.abc import Collection, Iterator, Mapping
from operator import itemgetter
from typing import Protocol

from ..database import Table

CHUNK = 400
MAX_KEY = 32 << 10
# First bytes from this one up are the engine's.
LEVELS = b"\xfe"


def end_of(prefix: bytes) -> bytes:
    """The least key that is past all with this prefix, which must not be all 0xff."""
    kept = prefix.rstrip(b"\xff")
    return kept[:-1] + bytes([kept[-1] + 1])


class ReadableRows(Protocol):
    """The rows of one view, as a query reads them."""

    def get(self, key: bytes) -> bytes | None: ...

    def between(
        self, start: bytes, end: bytes | None, *, reverse: bool = False
    ) -> Iterator[tuple[bytes, bytes]]: ...


class Rows:
    """The rows of one view, whose keys may be of any length."""

    def __init__(self, root: Table, level: bytes = b"") -> None:
        self._root, self._level = root, level
        self._table = root.under(LEVELS + level) if level else root

    def _below(self, chunk: bytes) -> "Rows":
        return Rows(self._root, hashlib.sha256(self._level + chunk).digest())

    def get(self, key: bytes) -> bytes | None:
        if len(key) <= CHUNK:
            return self._table.get(key)
        return self._below(key[:CHUNK]).get(key[CHUNK:]) if len(key) <= MAX_KEY else None

    def get_many(self, keys: Collection[bytes]) -> dict[bytes, bytes | None]:
        """Each of them, with None for one that is not there."""
        if max(map(len, keys), default=0) > CHUNK:
            return {key: self.get(key) for key in keys}
        return dict.fromkeys(keys) | self._table.get_many(keys)

    def set(self, key: bytes, value: bytes | None) -> None:
        """None deletes."""
        if len(key) > CHUNK:
            below = self._below(key[:CHUNK])
            below.set(key[CHUNK:], value)
            key, value = key[:CHUNK] + b"\0", b"" if below._table.last() else None
        if value is None:
            self._table.delete(key)
        else:
            self._table.put(key, value)

    def write(self, changes: Mapping[bytes, bytes | None]) -> None:
        plain = [
            (k, value) for k, value in changes.items() if value is not None and len(k) <= CHUNK
        ]
        self._table.put_many(plain)
        for key, value in changes.items() if len(plain) < len(changes) else ():
            if value is None or len(key) > CHUNK:
                self.set(key, value)

    def between(
        self, start: bytes, end: bytes | None, *, reverse: bool = False
    ) -> Iterator[tuple[bytes, bytes]]:
        """From `start` up to `end`, which is not included. Do not write meanwhile."""
        lowest = start[:CHUNK]
        highest = None if end is None else end[:CHUNK] + b"\0"
        for key, value in self._table.scan(highest if reverse else lowest, reverse=reverse):
            if key < lowest or (highest is not None and key > highest):
                return
            if len(key) <= CHUNK:
                if start <= key and (end is None or key < end):
                    yield key, value
                continue
            chunk = key[:CHUNK]
            if end is None or chunk < end:
                rest = self._below(chunk).between(
                    start[CHUNK:] if chunk == lowest else b"",
                    end[CHUNK:] if end and key == highest else None,
                    reverse=reverse,
                )
                yield from ((chunk + tail, found) for tail, found in rest)


class FormerRows:
    """A view's rows as they were, by a table that has each changed one's former value."""

    # Before a former value. Nothing at all stands for a row that was not there.
    _PRESENT = b"+"

    def __init__(self, rows: Rows, former: Table) -> None:
        self._rows, self._former = rows, Rows(former)

    def keep(self, values: Mapping[bytes, bytes | None]) -> None:
        """A row's first value stands."""
        new = (key for key, kept in self._former.get_many(values).items() if kept is None)
        self._former.write(
            {key: b"" if (value := values[key]) is None else self._PRESENT + value for key in new}
        )

    def get(self, key: bytes) -> bytes | None:
        if (kept := self._former.get(key)) is None:
            return self._rows.get(key)
        return kept[1:] if kept else None

    def between(
        self, start: bytes, end: bytes | None, *, reverse: bool = False
    ) -> Iterator[tuple[bytes, bytes]]:
        former = self._former.between(start, end, reverse=reverse)
        present = self._rows.between(start, end, reverse=reverse)
        marked, last = ((key, self._PRESENT + value) for key, value in present), None
        # Of equal keys, the former row comes first.
        for key, kept in heapq.merge(former, marked, key=itemgetter(0), reverse=reverse):
            if key != last and kept:
                yield key, kept[1:]
            last = key
