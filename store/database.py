"""One LMDB file of named tables. Never hold a transaction across an `await`.

A large commit goes straight to the file. A small one goes to its write-ahead log (`wal.py`), and
its rows stay in memory, where every reader sees them above the file's. The next large commit takes
them into the file, and so does a small one that finds too many.
"""

import logging
import os
import secrets
import threading
import time
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from itertools import islice
from pathlib import Path
from types import TracebackType
from typing import Self, TypeVar

import cbor2
import lmdb
import trio

from ..base import cbor
from ..base.collector import collector_paused
from ..base.errors import StoreFailed, check_version
from ..base.files import reporting, sync_directory
from ..base.listeners import Listeners
from ..ext import Recent, Table, TableSpec, Transaction
from .structure import is_well_formed
from .wal import BASE_BYTES, Frame, WriteAheadLog, frames_in, wal_of

__all__ = ["Change", "Database", "FileDamaged", "Row", "Table", "Txn"]

T = TypeVar("T")
Row = tuple[bytes, bytes]
# Rows of one table by their whole keys, as they are stored. None deletes.
Change = tuple[str, Sequence[tuple[bytes, bytes | None]]]

# Address space, not disk: how much a file may grow while it is open.
MAP_BYTES = 1 << 38
# The file takes the recent rows in at this many bytes. With fewer it would write the same pages
# more often, and with more a write would wait longer for that.
RECENT_BYTES = 2 << 20
# Beside busy Python a thread waits far longer than this for the GIL, so quicker work stays inline.
_INLINE_SECONDS = 0.005
_COPY_ROWS = 2000
# The table that every file has, and its rows: the format's version, the base of the next frames,
# and a row that is empty unless there may be such frames.
META, _VERSION, _BASE, _HAS_WAL = "meta", b"version", b"base", b"has wal"

logger = logging.getLogger("kithmesh.store")


class FileDamaged(StoreFailed):
    """Raised when a database file does not hold what was written to it."""


def is_local_fault(error: BaseException) -> bool:
    """Whether it is this machine's, as against one that an event would cause on any peer."""
    return isinstance(error, lmdb.Error) and not isinstance(error, lmdb.BadValsizeError)


def u64(value: int) -> bytes:
    """Big-endian, so that keys sort as their numbers do."""
    return value.to_bytes(8)


class Txn(Transaction):
    """One transaction's tables, by name. As a context manager it is a reader, which it ends."""

    __slots__ = ("database",)
    database: "Database"

    def __enter__(self) -> Self:
        return self

    def __exit__(self, _: object, error: BaseException | None, __: TracebackType | None) -> None:
        self.close()
        if isinstance(error, lmdb.Error):
            raise self.database.failure(error) from error

    def size(self, name: str) -> int:
        """The bytes of the pages that hold a table's rows."""
        stat = self.raw.stat(self.database.specs[name].db)
        return stat["psize"] * (stat["leaf_pages"] + stat["overflow_pages"])

    @contextmanager
    def nested(self) -> Generator["Txn"]:
        """If the block raises, what it wrote is taken back and this transaction goes on."""
        if self.is_small:
            length = len(self.recent)
            try:
                yield self
            except BaseException:
                self.recent.roll_back(length)
                raise
        else:
            with self.database.env.begin(write=True, parent=self.raw) as raw:
                inner = self.within(raw)
                inner.database = self.database
                yield inner
            self.changes.extend(inner.changes)


class Database:
    """One LMDB file of named tables. `remedy` tells the user what to do if it is damaged.

    One that is not `durable` is never synced by a commit, and has no write-ahead log.
    Versions from `oldest` on have the same tables. The first commit marks such a file as new.
    """

    # Whether a small commit may be left unsynced. A power cut can then take any of those.
    defers_syncs = False

    def __init__(
        self,
        path: Path,
        tables: Sequence[str],
        version: int,
        remedy: str,
        *,
        durable: bool = True,
        oldest: int | None = None,
    ) -> None:
        self._oldest = oldest or version
        self.path, self.tables, self._version, self._remedy = path, tables, version, remedy
        self._writing = threading.RLock()
        self._wal: WriteAheadLog | None = None
        self._is_wal_wanted = False  # until the first small write
        # Whether a commit in the write-ahead log was found damaged, though later ones are there.
        self.has_damaged_commit = False
        # Told, on any thread, of what each commit of the file has written to recorded tables.
        self.change_listeners = Listeners[[Sequence[Change]]]()
        self._open(durable)
        began = time.perf_counter()
        if durable:
            sync_directory(path.parent)
        # So that a slow disk is known for one before the first commit.
        self._commit_seconds = time.perf_counter() - began

    def _open(self, durable: bool) -> None:
        with self._reporting():
            self.env = lmdb.open(
                str(self.path),
                subdir=False,
                map_size=MAP_BYTES + (self.path.stat().st_size if self.path.exists() else 0),
                max_dbs=64,
                mode=0o600,
                sync=durable,
            )
            try:
                self._check_length()
                base, has_wal = self._open_tables()
                self._recent = Recent(self.env.info()["last_txnid"], self.specs)
                if durable:
                    self._open_wal(base, has_wal)
            except BaseException:
                self.env.close()
                raise

    def _open_tables(self) -> tuple[bytes, bool]:
        """Returns the file's base, and whether frames may follow it, as they do after a crash."""
        with self.env.begin(write=True) as txn:
            meta = self.env.open_db(META.encode(), txn)
            txn.put(_VERSION, u64(self._version), overwrite=False, db=meta)
            found = int.from_bytes(txn.get(_VERSION, b"", meta))
            if not self._oldest <= found <= self._version:
                check_version(str(self.path), found, self._version)
            self.specs = {META: TableSpec(META, meta, False, False, False)}
            for name in self.tables:
                self.specs[name] = self._spec(name, self.env.open_db(name.encode(), txn))
            return txn.get(_BASE, b"", meta), bool(txn.get(_HAS_WAL, b"", meta))

    def _spec(self, name: str, db: object) -> TableSpec:
        """How a table behaves.

        The rows of a *checked* table end in a checksum. Writes to a *recorded* one are listed in
        `Txn.changes`. Reading a *guarded* one first syncs any commit whose sync was deferred.
        """
        return TableSpec(name, db, is_checked=False, is_recorded=True, is_guarded=False)

    @property
    def wal_path(self) -> Path:
        return wal_of(self.path)

    def _open_wal(self, base: bytes, has_wal: bool) -> None:
        """Take up the small commits that a crash kept from reaching the file."""
        with reporting(path := self.wal_path):
            if has_wal and not path.exists():
                self._miss_wal()
            try:
                self._wal = wal = WriteAheadLog(path)
            except OSError:
                if path.exists():
                    raise
                return  # the disk is full, and the file can still be read
            if frames := list(frames_in(wal.read(), base)):
                wal.sync()  # the crash may have come just before it
        for frame in frames:
            # Unsynced frames reach the disk in any order, so those after a hole are worthless.
            if self.defers_syncs and not frame.is_sound:
                break
            self._take_up(frame)
        self._recent.synced = self._recent.committed

    def _miss_wal(self) -> None:
        """The next commit would make it useless, and it may hold writes that were acknowledged."""
        raise StoreFailed(
            f"{self.path} was copied while in use or after a crash, without {self.wal_path.name}, "
            "which holds its latest writes: put that beside it. If it is lost, make an empty file "
            "of that name. This is then an older copy, whose key must not write before it has "
            "synced with its peers"
        )

    def _take_up(self, frame: Frame) -> None:
        # Each frame was synced before the next began, so an unsound one here is damaged, not torn.
        # What is left of it is kept for healing, like the rows of a damaged page.
        if not frame.is_sound:
            logger.warning("a commit in %s is damaged: check the disk", self.wal_path)
            self.has_damaged_commit = True
        try:
            with self._small_txn() as txn:
                txn.apply(cbor.decode_trusted(frame.body))
        except (cbor2.CBORError, LookupError, TypeError, ValueError, StoreFailed):
            if frame.is_sound:
                raise
            self._recent.roll_back(self._recent.committed)
        self._recent.commit()

    def _check_length(self) -> None:
        """Reading past the end of a file that was cut short would kill the process."""
        size = (self.env.info()["last_pgno"] + 1) * self.env.stat()["psize"]
        # A sound file may end early too, before pages that are free.
        if self.path.stat().st_size < size and not is_well_formed(self.path):
            raise lmdb.CorruptedError("the file is cut short")

    def _damaged(self) -> FileDamaged:
        return FileDamaged(f"{self.path} is damaged: {self._remedy}")

    def blank(self, path: Path) -> "Database":
        """An empty file of the same tables, which is never synced by a commit."""
        return Database(path, self.tables, self._version, self._remedy, durable=False)

    def failure(self, error: lmdb.Error) -> StoreFailed:
        """LMDB's error as one that says what to do."""
        if isinstance(error, lmdb.InvalidError | lmdb.CorruptedError | lmdb.PageNotFoundError):
            return self._damaged()
        if isinstance(error, lmdb.MapFullError):
            return StoreFailed(
                f"{self.path} has grown by {MAP_BYTES:,} bytes, all that it can: restart the node"
            )
        return StoreFailed(f"{self.path} failed ({error}): check the disk and its space")

    @contextmanager
    def _reporting(self) -> Generator[None]:
        try:
            yield
        except lmdb.Error as error:
            raise self.failure(error) from error

    def _begin(self) -> "lmdb.Transaction[bytes]":
        try:
            return self.env.begin()
        except lmdb.Error as error:
            raise self.failure(error) from error

    def read(self, *, is_guarded: bool = True) -> Txn:
        """A snapshot, for a `with` block. Any thread may read at any time.

        One that only checks the rows, and tells nobody of them, need not be guarded.
        """
        recent = self._recent  # first, since the file may move on but never back
        txn = Txn(
            self._begin(), self.specs, recent, False, self.make_durable if is_guarded else None
        )
        txn.database = self
        return txn

    def _small_txn(self) -> Txn:
        txn = Txn(self._begin(), self.specs, self._recent, True, None)
        txn.database = self
        return txn

    @contextmanager
    def write(self, *, small: bool = False, defer_sync: bool = False) -> Generator[Txn]:
        """Everything in the block is on disk when it ends, or nothing of it if it raises.

        With `defer_sync`, a small commit may be left for `make_durable` to sync.
        """
        with self._writing:
            self._is_wal_wanted |= small
            # The first goes to the file, for a new base: old frames must never follow new ones.
            if not (small and self._wal and self._wal.base):
                with self._writing_file() as txn:
                    yield txn
                return
            recent = self._recent
            try:
                with self._small_txn() as txn:
                    yield txn
                if len(recent) > recent.committed and not self._log_ahead(self._wal, defer_sync):
                    self.flush()
            except BaseException:
                recent.roll_back(recent.committed)
                raise

    def _log_ahead(self, wal: WriteAheadLog, defer_sync: bool) -> bool:
        """Commit the open small transaction. Returns False if it must go to the file instead."""
        recent, end = self._recent, wal.end
        if recent.size > RECENT_BYTES:
            return False
        try:
            wal.append(recent.encode_uncommitted())
            # On a slow disk this is a thread, and the reader who would sync later is not.
            if not (defer_sync and self.is_fast):
                began = time.perf_counter()
                wal.sync()
                self._note_wait(began)
                recent.synced = len(recent)
        except OSError:
            wal.end = end
            return False
        recent.commit()
        return True

    @contextmanager
    def _writing_file(self) -> Generator[Txn]:
        with self._reporting(), self.env.begin(write=True) as raw:
            txn = Txn(raw, self.specs, self._recent, False, None)
            txn.database = self
            txn.apply(self._recent.changes())
            txn.has_written = False
            yield txn
            if not txn.has_written:
                raw.abort()  # so that it needs no room. The recent rows stay where they are
                return
            base, id = self._new_base(), raw.id()
            has_wal = b"yes" if self._wal and self._is_wal_wanted else b""
            txn[META].put_many([(_BASE, base), (_HAS_WAL, has_wal), (_VERSION, u64(self._version))])
            began = time.perf_counter()
        self._note_wait(began)
        self._recent = Recent(id, self.specs)
        if self._wal:
            self._wal.restart(has_wal and base)
        self.change_listeners.tell(txn.changes)

    def keep_base(self, meta: Iterable[Row]) -> None:
        """Of a finished copy, given the original's `META`: its write-ahead log follows this too."""
        self._set_meta({key: value for key, value in meta if key in (_BASE, _HAS_WAL)})

    def _set_meta(self, rows: dict[bytes, bytes]) -> None:
        """With no new base."""
        with self._reporting(), self.env.begin(self.specs[META].db, write=True) as raw:
            for key, value in rows.items():
                if raw.get(key, b"") != value:
                    raw.put(key, value)

    def _new_base(self) -> bytes:
        return secrets.token_bytes(BASE_BYTES)

    def _note_wait(self, began: float) -> None:
        self._commit_seconds += (time.perf_counter() - began - self._commit_seconds) / 4

    def flush(self) -> None:
        """Have the file take the recent rows in."""
        with self._writing:
            if self._recent.size:
                with collector_paused(), self._writing_file() as txn:
                    txn.has_written = True

    def make_durable(self) -> None:
        """Sync the small commits whose syncs were deferred. Any thread may call it."""
        recent = self._recent
        if self._wal and recent.synced < (committed := recent.committed):
            with reporting(self._wal.path):
                self._wal.sync()
            recent.synced = max(recent.synced, committed)

    def recent_changes(self) -> Sequence[Change]:
        """What the file has yet to take in. No writer may run meanwhile."""
        return self._recent.changes()

    @property
    def is_fast(self) -> bool:
        """Whether the disk has lately synced quickly enough for the event loop to wait for it."""
        return self._commit_seconds < _INLINE_SECONDS

    async def run(self, work: Callable[[], T], *, small: bool, shield: bool = False) -> T:
        """Do work that ends in a commit: inline if small while the disk is fast, else threaded.

        It can be cancelled only before it begins, and with `shield` not even then.
        """
        if small and self.is_fast:
            return work()
        with trio.CancelScope(shield=shield):
            return await trio.to_thread.run_sync(work)
        raise AssertionError("nothing cancels that scope")

    async def replace_by(self, fresh: "Database") -> None:
        """Go on with a successor. The caller keeps writers, and readers on other threads, away."""
        await trio.to_thread.run_sync(fresh.sync)
        fresh.close()
        with trio.CancelScope(shield=True), reporting(self.path), ExitStack() as old:
            if os.name == "posix":
                # Freeing a large file's space is slow, so that waits for a thread to close this.
                old.enter_context(self.path.open("rb"))
            self._shut()
            try:
                fresh.path.replace(self.path)
            finally:
                self._open(durable=True)
            await trio.to_thread.run_sync(sync_directory, self.path.parent)
            # Only now, since until then a power cut could bring the old file back.
            if self._wal:
                self._wal.empty()
            trio.lowlevel.start_thread_soon(old.pop_all().close, lambda _: None)

    def sync(self) -> None:
        with self._reporting():
            self.env.sync(True)

    def stretches(self, name: str) -> Iterator[list[tuple[bytes, bytes]]]:
        """All of a table's rows as they are stored, some at a time."""
        with self.read() as txn:
            stored = txn.stored(name).scan()
            while rows := list(islice(stored, _COPY_ROWS)):
                txn[name].check(rows)
                yield rows

    def copy(self, target: "Database", names: Sequence[str]) -> None:
        for name in names:
            for rows in self.stretches(name):
                with target.write() as txn:
                    txn.append_all(name, rows)

    def _shut(self) -> None:
        """Close both files as they are."""
        self.env.close()
        if wal := self._wal:
            self._wal = None
            wal.close()

    def close(self) -> None:
        """The write-ahead log stays only if the file cannot take its rows in, as on a full disk."""
        try:
            with suppress(StoreFailed):
                self.flush()
            with suppress(StoreFailed, OSError):
                self.make_durable()
                if self._wal and not self._recent.size:
                    self._set_meta({_HAS_WAL: b""})
                    self._wal.close()
                    self._wal.path.unlink()
        finally:
            self._shut()
