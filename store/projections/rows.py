"""Rows whose keys may be longer than LMDB allows, in exact key order.

A long key is cut into chunks and stored as a path. Each chunk but the last is a marker row, one
byte longer than any real key, that leads to a level named by the hash of the path so far.
"""

import hashlib
import heapq
from collections.abc import Iterator, Mapping
from operator import itemgetter
from typing import Protocol

from ...ext import ShortRows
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


class Rows(ShortRows):
    """The rows of one view, whose keys may be of any length."""

    # Below the first level: the whole view's table, and the level's name.
    _root: Table | None = None
    _level = b""

    def _below(self, chunk: bytes) -> "Rows":
        root, level = self._root or self._table, hashlib.sha256(self._level + chunk).digest()
        below = Rows(root.under(LEVELS + level), self._chunk)
        below._root, below._level = root, level
        return below

    def _get_long(self, key: bytes) -> bytes | None:
        size = self._chunk
        return self._below(key[:size]).get(key[size:]) if len(key) <= MAX_KEY else None

    def _set_long(self, key: bytes, value: bytes | None) -> None:
        chunk, rest = key[: self._chunk], key[self._chunk :]
        (below := self._below(chunk)).write({rest: value})
        if below._table.last():
            self._table.put(chunk + b"\0", b"")
        else:
            self._table.delete(chunk + b"\0")

    def between(
        self, start: bytes, end: bytes | None, *, reverse: bool = False
    ) -> Iterator[tuple[bytes, bytes]]:
        """From `start` up to `end`, which is not included. Do not write meanwhile."""
        size = self._chunk
        lowest = start[:size]
        highest = None if end is None else end[:size] + b"\0"
        for key, value in self._table.scan(highest if reverse else lowest, reverse=reverse):
            if key < lowest or (highest is not None and key > highest):
                return
            if len(key) <= size:
                if start <= key and (end is None or key < end):
                    yield key, value
                continue
            chunk = key[:size]
            if end is None or chunk < end:
                rest = self._below(chunk).between(
                    start[size:] if chunk == lowest else b"",
                    end[size:] if end and key == highest else None,
                    reverse=reverse,
                )
                yield from ((chunk + tail, found) for tail, found in rest)


class FormerRows:
    """A view's rows as they were, by a table that has each changed one's former value."""

    # Before a former value. Nothing at all stands for a row that was not there.
    _PRESENT = b"+"

    def __init__(self, rows: Rows, former: Table) -> None:
        self._rows, self._former = rows, Rows(former, CHUNK)

    def keep(
        self, before: Mapping[bytes, bytes | None], after: Mapping[bytes, bytes | None]
    ) -> None:
        """Rows have changed. One that is back at its former value needs none kept."""
        get, changes = self._former.get, dict[bytes, bytes | None]()
        for key, value in before.items():
            if value == after[key]:
                continue
            if (kept := get(key)) is None:
                changes[key] = b"" if value is None else self._PRESENT + value
            elif (kept[1:] if kept else None) == after[key]:
                changes[key] = None
        self._former.write(changes)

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
