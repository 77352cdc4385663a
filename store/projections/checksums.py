"""Tables whose rows each end in a CRC-32 of their key and value.

LMDB checks nothing that it reads. Here every read does, so a damaged row is never served, sent,
backed up or folded into another.
"""

import struct
from collections.abc import Container, Generator, Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import islice
from typing import Any
from zlib import crc32

import lmdb

from ...ext import add_checksums, strip_checksums
from ..database import Table, Txn

Row = tuple[bytes, bytes]
# Rows of one table by their whole keys, as they are stored. None deletes.
Change = tuple[str, Sequence[tuple[bytes, bytes | None]]]

_pack = struct.Struct("<I").pack
# What any bytes give when their own CRC follows them.
_RESIDUE = 0x2144DF1C
_SCAN_ROWS = 32


def checked(rows: list[Row]) -> list[Row]:
    """The rows as they are stored, unless one is damaged."""
    _plain(rows)
    return rows


def _plain(rows: Iterable[Row], prefix: bytes = b"") -> list[Row]:
    try:
        return strip_checksums(rows, len(prefix))
    except ValueError:
        raise _mismatch() from None


def _mismatch() -> lmdb.Error:
    return lmdb.CorruptedError("a row does not match its checksum")


class CheckedTable(Table):
    """A table of checksummed rows. It adds what is written to `changes`, if that is given."""

    __slots__ = ("_changes", "_name")

    def __init__(
        self,
        txn: "lmdb.Transaction[bytes]",
        db: Any,
        name: str,
        changes: list[Change] | None,
        prefix: bytes = b"",
    ) -> None:
        self._txn, self._db, self._prefix = txn, db, prefix
        self._name, self._changes = name, changes

    def under(self, prefix: bytes) -> Table:
        return CheckedTable(self._txn, self._db, self._name, self._changes, self._prefix + prefix)

    def _note(self, rows: Sequence[tuple[bytes, bytes | None]]) -> None:
        if self._changes is not None and rows:
            self._changes.append((self._name, rows))

    def get(self, key: bytes) -> bytes | None:
        key = self._prefix + key
        # LMDB refuses to look for an empty key, which an event may name.
        if not key or (value := self._txn.get(key, None, self._db)) is None:
            return None
        if crc32(value, crc32(key)) != _RESIDUE:
            raise _mismatch()
        return value[:-4]

    def put(self, key: bytes, value: bytes) -> None:
        key = self._prefix + key
        value += _pack(crc32(value, crc32(key)))
        self._txn.put(key, value, True, True, False, self._db)
        self._note([(key, value)])

    def get_many(self, keys: Iterable[bytes]) -> dict[bytes, bytes]:
        prefix = self._prefix
        whole = [prefix + key for key in keys] if prefix else keys
        return dict(_plain(self._txn.cursor(self._db).getmulti(whole), prefix))

    def put_many(self, rows: Iterable[Row]) -> None:
        stored = add_checksums(rows, self._prefix)
        self._txn.cursor(self._db).putmulti(stored)
        self._note(stored)

    def first(self, most: int, after: bytes | None) -> list[Row]:
        return _plain(super().first(most, after))

    def delete(self, key: bytes) -> bool:
        if was_there := super().delete(key):
            self._note([(self._prefix + key, None)])
        return was_there

    def take(self, start: bytes) -> list[Row]:
        rows = _plain(super().take(start))
        self._note([(key, None) for key, _ in rows])
        return rows

    def scan(self, start: bytes | None = None, *, reverse: bool = False) -> Iterator[Row]:
        prefix, onward, most = self._prefix, self._onward(start, reverse), 1
        # In batches that grow, so that a caller who wants few rows reads few more.
        while rows := list(islice(onward, most)):
            if not rows[-1][0].startswith(prefix):
                yield from _plain([row for row in rows if row[0].startswith(prefix)], prefix)
                return
            yield from _plain(rows, prefix)
            most = min(2 * most, _SCAN_ROWS)


class Changes:
    """What has been written to the tables that are named, in order."""

    def __init__(self, tables: Container[str]) -> None:
        self.tables, self.made = tables, list[Change]()

    @contextmanager
    def tentative(self) -> Generator[None]:
        """Around a transaction, whose changes are forgotten if it fails."""
        count = len(self.made)
        try:
            yield
        except BaseException:
            del self.made[count:]
            raise


class CheckedTxn(Txn):
    """A transaction on tables of checksummed rows."""

    def __init__(
        self, env: lmdb.Environment, txn: "lmdb.Transaction[bytes]", dbs: Any, changes: Changes
    ) -> None:
        self._env, self._txn, self._dbs, self._changes = env, txn, dbs, changes

    def __getitem__(self, name: str) -> Table:
        made = self._changes.made if name in self._changes.tables else None
        return CheckedTable(self._txn, self._dbs[name], name, made)

    @contextmanager
    def nested(self) -> Generator[Txn]:
        with self._changes.tentative(), super().nested() as inner:
            yield inner
