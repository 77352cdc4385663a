"""One LMDB file of named tables. Never hold a transaction across an `await`."""

import time
from collections.abc import AsyncGenerator, Callable, Generator, Iterable, Iterator, Sequence
from contextlib import asynccontextmanager, contextmanager
from copy import copy
from itertools import islice, takewhile
from pathlib import Path
from typing import Any, TypeVar

import lmdb
import trio

from ..base.errors import StoreFailed, check_version
from ..base.files import sync_directory
from .structure import is_well_formed

T = TypeVar("T")

# Address space, not disk: how much a file may grow while it is open.
MAP_BYTES = 1 << 38
# Beside busy Python a thread waits far longer than this for the GIL, so quicker work stays inline.
_INLINE_SECONDS = 0.005
_COPY_ROWS = 2000
_LAST_KEY = b"\xff" * 511


class FileDamaged(StoreFailed):
    """Raised when a database file does not hold what was written to it."""


def is_local_fault(error: BaseException) -> bool:
    """Whether it is this machine's, as against one that an event would cause on any peer."""
    return isinstance(error, lmdb.Error) and not isinstance(error, lmdb.BadValsizeError)


def u64(value: int) -> bytes:
    """Big-endian, so that keys sort as their numbers do."""
    return value.to_bytes(8)


class Table:
    """The rows of one table whose keys start with a prefix, seen without that prefix."""

    __slots__ = ("_db", "_prefix", "_txn")

    def __init__(self, txn: "lmdb.Transaction[bytes]", db: Any, prefix: bytes = b"") -> None:
        self._txn, self._db, self._prefix = txn, db, prefix

    def under(self, prefix: bytes) -> "Table":
        return Table(self._txn, self._db, self._prefix + prefix)

    def get(self, key: bytes) -> bytes | None:
        return self._txn.get(self._prefix + key, None, self._db)

    def number(self, key: bytes) -> int:
        return int.from_bytes(self.get(key) or b"")

    def put(self, key: bytes, value: bytes) -> None:
        self._txn.put(self._prefix + key, value, True, True, False, self._db)

    def get_many(self, keys: Iterable[bytes]) -> dict[bytes, bytes]:
        """Those that are there."""
        prefix, cut, cursor = self._prefix, len(self._prefix), self._txn.cursor(self._db)
        if not prefix:
            return dict(cursor.getmulti(keys))
        return {key[cut:]: value for key, value in cursor.getmulti([prefix + key for key in keys])}

    def put_many(self, rows: Iterable[tuple[bytes, bytes]]) -> None:
        """Quickest in key order."""
        if prefix := self._prefix:
            rows = [(prefix + key, value) for key, value in rows]
        self._txn.cursor(self._db).putmulti(rows)

    def first(self, most: int, after: bytes | None) -> list[tuple[bytes, bytes]]:
        """The rows that follow a key, under their whole keys."""
        prefix, cursor = self._prefix, self._txn.cursor(self._db)
        start = prefix if after is None else prefix + after + b"\0"
        found = cursor.set_range(start) if start else cursor.first()
        rows = list(islice(cursor.iternext(), most)) if found else []
        if rows and not rows[-1][0].startswith(prefix):
            return [row for row in rows if row[0].startswith(prefix)]
        return rows

    def delete(self, key: bytes) -> bool:
        return self._txn.delete(self._prefix + key, b"", self._db)

    def take(self, start: bytes) -> list[tuple[bytes, bytes]]:
        """Delete the rows whose keys start so, and return them under their whole keys."""
        prefix, cursor = self._prefix + start, self._txn.cursor(self._db)
        found = cursor.iternext() if cursor.set_range(prefix) else ()
        rows = list(takewhile(lambda row: row[0].startswith(prefix), found))
        cursor.set_range(prefix)
        for _ in rows:
            cursor.delete()
        return rows

    def scan(
        self, start: bytes | None = None, *, reverse: bool = False
    ) -> Iterator[tuple[bytes, bytes]]:
        """Rows in key order from `start`, included. Do not write to the table meanwhile."""
        prefix, cut = self._prefix, len(self._prefix)
        for key, value in self._onward(start, reverse):
            if not key.startswith(prefix):
                return
            yield key[cut:], value

    def _onward(self, start: bytes | None, reverse: bool) -> Iterator[tuple[bytes, bytes]]:
        """Under their whole keys, and on past those that have the prefix."""
        prefix, cursor = self._prefix, self._txn.cursor(self._db)
        if reverse:
            edge = (prefix + (_LAST_KEY if start is None else start))[: len(_LAST_KEY)]
            found = (
                (cursor.key() == edge or cursor.prev()) if cursor.set_range(edge) else cursor.last()
            )
        else:
            edge = prefix + (start or b"")
            found = cursor.set_range(edge) if edge else cursor.first()
        if not found:
            return iter(())
        return cursor.iterprev() if reverse else cursor.iternext()

    def after(self, key: bytes | None, *, reverse: bool = False) -> Iterator[tuple[bytes, bytes]]:
        rows = self.scan(key, reverse=reverse)
        return rows if key is None else (row for row in rows if row[0] != key)

    def last(self, at_most: bytes | None = None) -> tuple[bytes, bytes] | None:
        return next(self.scan(at_most, reverse=True), None)

    def keys(self) -> list[bytes]:
        return [key for key, _ in self.scan()]

    def clear(self) -> None:
        while rows := list(islice(self.scan(), _COPY_ROWS)):
            for key, _ in rows:
                self.delete(key)


class Txn:
    """One transaction's tables, by name."""

    def __init__(
        self, env: lmdb.Environment, txn: "lmdb.Transaction[bytes]", dbs: dict[str, Any]
    ) -> None:
        self._env, self._txn, self._dbs = env, txn, dbs

    def __getitem__(self, name: str) -> Table:
        return Table(self._txn, self._dbs[name])

    def stored(self, name: str) -> Table:
        """The table with its rows as they are in the file, whatever a subclass adds to them."""
        return Table(self._txn, self._dbs[name])

    def count(self, name: str) -> int:
        return self._txn.stat(self._dbs[name])["entries"]

    def size(self, name: str) -> int:
        """The bytes of the pages that hold a table's rows."""
        stat = self._txn.stat(self._dbs[name])
        return stat["psize"] * (stat["leaf_pages"] + stat["overflow_pages"])

    @contextmanager
    def nested(self) -> Generator["Txn"]:
        """If the block raises, what it wrote is taken back and this transaction goes on."""
        with self._env.begin(write=True, parent=self._txn) as txn:
            inner = copy(self)
            inner._txn = txn
            yield inner

    def append_all(self, name: str, rows: Iterable[tuple[bytes, bytes]]) -> None:
        self._txn.cursor(self._dbs[name]).putmulti(rows, append=True)


def remove_database(path: Path) -> None:
    path.unlink(missing_ok=True)
    Path(f"{path}-lock").unlink(missing_ok=True)


class Database:
    """One LMDB file of named tables. `remedy` tells the user what to do if it is damaged."""

    def __init__(
        self, path: Path, tables: Sequence[str], version: int, remedy: str, *, durable: bool = True
    ) -> None:
        self.path, self.tables, self._version, self._remedy = path, tables, version, remedy
        self._open(durable)
        began = time.perf_counter()
        if durable:
            sync_directory(path.parent)
        # So that a slow disk is known for one before the first commit.
        self._commit_seconds = time.perf_counter() - began

    def _open(self, durable: bool) -> None:
        with self._reporting():
            self._env = lmdb.open(
                str(self.path),
                subdir=False,
                map_size=MAP_BYTES + (self.path.stat().st_size if self.path.exists() else 0),
                max_dbs=64,
                mode=0o600,
                sync=durable,
            )
            try:
                self._check_length()
                with self._env.begin(write=True) as txn:
                    meta = self._env.open_db(b"meta", txn)
                    txn.put(b"version", u64(self._version), overwrite=False, db=meta)
                    found = int.from_bytes(txn.get(b"version", b"", meta))
                    check_version(str(self.path), found, self._version)
                    self._dbs = {
                        name: self._env.open_db(name.encode(), txn) for name in self.tables
                    }
            except BaseException:
                self._env.close()
                raise

    def _check_length(self) -> None:
        """Reading past the end of a file that was cut short would kill the process."""
        size = (self._env.info()["last_pgno"] + 1) * self._env.stat()["psize"]
        # A sound file may end early too, before pages that are free.
        if self.path.stat().st_size < size and not is_well_formed(self.path):
            raise lmdb.CorruptedError("the file is cut short")

    def _damaged(self) -> FileDamaged:
        return FileDamaged(f"{self.path} is damaged: {self._remedy}")

    def _wrap(self, txn: "lmdb.Transaction[bytes]") -> Txn:
        return Txn(self._env, txn, self._dbs)

    def _blank(self, path: Path) -> "Database":
        return Database(path, self.tables, self._version, self._remedy, durable=False)

    @contextmanager
    def _reporting(self) -> Generator[None]:
        try:
            yield
        except (lmdb.InvalidError, lmdb.CorruptedError, lmdb.PageNotFoundError) as error:
            raise self._damaged() from error
        except lmdb.MapFullError as error:
            raise StoreFailed(
                f"{self.path} has grown by {MAP_BYTES:,} bytes, all that it can: restart the node"
            ) from error
        except lmdb.Error as error:
            raise StoreFailed(
                f"{self.path} failed ({error}): check the disk and its space"
            ) from error

    @contextmanager
    def read(self) -> Generator[Txn]:
        with self._reporting(), self._env.begin() as txn:
            yield self._wrap(txn)

    @contextmanager
    def write(self) -> Generator[Txn]:
        """Everything in the block is on disk when it ends, or nothing of it if it raises."""
        with self._reporting(), self._env.begin(write=True) as txn:
            yield self._wrap(txn)
            began = time.perf_counter()
        self._commit_seconds += (time.perf_counter() - began - self._commit_seconds) / 4

    async def run(self, work: Callable[[], T], *, small: bool) -> T:
        """Do work that ends in a commit: inline if small while the disk is fast, else threaded."""
        if small and self._commit_seconds < _INLINE_SECONDS:
            return work()
        return await trio.to_thread.run_sync(work)

    @asynccontextmanager
    async def successor(self, keeping: Sequence[str]) -> AsyncGenerator["Database"]:
        """A new file with these tables' rows, which takes this one's place if the block succeeds.

        LMDB leaves deleted bytes in free space, so only a new file is sure to be without them.
        The caller keeps writers, and readers on other threads, away meanwhile.
        """
        path = Path(f"{self.path}-new")
        path.unlink(missing_ok=True)
        fresh = self._blank(path)
        try:
            await trio.to_thread.run_sync(self.copy, fresh, keeping)
            yield fresh
            await trio.to_thread.run_sync(fresh.sync)
            fresh.close()
            self._env.close()
            try:
                path.replace(self.path)
            finally:
                self._open(durable=True)
            with trio.CancelScope(shield=True):
                await trio.to_thread.run_sync(sync_directory, self.path.parent)
        finally:
            fresh.close()
            remove_database(path)

    def sync(self) -> None:
        with self._reporting():
            self._env.sync(True)

    def stretches(self, name: str) -> Iterator[list[tuple[bytes, bytes]]]:
        """All of a table's rows as they are stored, some at a time."""
        with self.read() as txn:
            rows = txn.stored(name).first(_COPY_ROWS, None)
            while rows:
                yield rows
                rows = txn.stored(name).first(_COPY_ROWS, rows[-1][0])

    def copy(self, target: "Database", names: Sequence[str]) -> None:
        for name in names:
            for rows in self.stretches(name):
                with target.write() as txn:
                    txn.append_all(name, rows)

    def close(self) -> None:
        self._env.close()
