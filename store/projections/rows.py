"""Rows whose keys may be longer than LMDB allows, in exact key order.

A long key is cut into chunks and stored as a path. Each chunk but the last is a marker row, one
byte longer than any real key, that leads to a level named by the hash of the path so far.
"""

import hashlib
from collections.abc import Iterator, Mapping
from typing import cast

from ..database import Table

CHUNK = 400
MAX_KEY = 32 << 10
# First bytes from this one up are the engine's.
LEVELS = b"\xfe"


def end_of(prefix: bytes) -> bytes:
    """The least key that is past all with this prefix, which must not be all 0xff."""
    kept = prefix.rstrip(b"\xff")
    return kept[:-1] + bytes([kept[-1] + 1])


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
        return self._below(key[:CHUNK]).get(key[CHUNK:])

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

    def swap(self, changes: Mapping[bytes, bytes | None]) -> dict[bytes, bytes | None]:
        """Set them all, and return what they were."""
        if max(map(len, changes), default=0) > CHUNK or None in changes.values():
            before = {key: self.get(key) for key in changes}
            for key, value in changes.items():
                self.set(key, value)
            return before
        before = dict.fromkeys(changes) | self._table.get_many(changes)
        self._table.put_many(cast("Mapping[bytes, bytes]", changes).items())
        return before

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
