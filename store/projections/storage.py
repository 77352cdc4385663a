"""The file of the views, which can be damaged or deleted at any time and lose nothing.

Most of its tables are made again from the logs. The others tell of this node's own past: arrival
numbers, the inbox, agents' mail and confinement, reactors' cursors. Whenever the file takes in
changes to those, they are first added to the state journal, from which they can be made again.

A small step is not synced, since the logs can repeat it. But a repeated step may give out other
arrival numbers, so whoever reads those numbers, or a record, has the step synced first.
"""

import logging
import shutil
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import AbstractAsyncContextManager, closing, contextmanager, suppress
from functools import partial
from itertools import takewhile
from pathlib import Path

import lmdb
import trio

from ...base import cbor
from ...base.errors import Malformed, NewerFormat, StoreFailed
from ...base.files import reporting
from ...base.listeners import Listeners
from ...ext import TableSpec
from ..channels.arrivals import INDEX_TABLES, Arrivals
from ..copying import slices_of, tapping
from ..database import (
    META,
    Change,
    Database,
    FileDamaged,
    Txn,
    remove_database,
    remove_successors,
    u64,
)
from ..structure import UseMark, is_well_formed
from ..wal import BASE_BYTES, WriteAheadLog, frames_in, wal_of
from .converting import convert, convert_damaged
from .journal import Frame, StateJournal
from .snapshot import KEPT_BY_REBUILD, TABLES

# `converting.py` reads the earlier ones.
_VERSION = 3
# Its rows are the number of the last commit in the journal, and a mark on a converted file.
_JOURNALED, _NUMBER, _UNCHECKED = "journaled", b"number", b"unchecked"
_TABLES = (*TABLES, _JOURNALED)
# The index of ids is made again from the arrivals, so the journal leaves it out.
_LOCAL = [name for name in KEPT_BY_REBUILD if name not in INDEX_TABLES]
# What a reader must not act on until it is synced, beside arrival numbers. `purge` has the logs
# drop payloads, without which the step that asked for that could not be repeated.
_GUARDED = frozenset(("steps", "records", "file_news", "withdrawn", "purge"))
_REMEDY = "it is being made again from the logs, so try again"
# The journal is written afresh when it is twice what it tells of, and this much more.
_SLACK_BYTES = 4 << 20

logger = logging.getLogger("kithmesh.store")


class _CheckedFile(Database):
    """A file of views, whose rows have checksums."""

    defers_syncs = True

    def __init__(self, path: Path, *, durable: bool = True) -> None:
        super().__init__(path, _TABLES, _VERSION, _REMEDY, durable=durable)

    def _miss_wal(self) -> None:
        """The logs can repeat its steps."""

    def _spec(self, name: str, db: object) -> TableSpec:
        return TableSpec(
            name,
            db,
            is_checked=True,
            is_recorded=name in KEPT_BY_REBUILD,
            is_guarded=name in _GUARDED,
        )

    def _blank(self, path: Path) -> Database:
        return Successor(path)

    def _check_rows(self) -> None:
        with self.read() as txn:
            # A table whose name is damaged would seem to be empty.
            known = set(map(str.encode, (META, *_TABLES)))
            if set(txn.raw.cursor().iternext(values=False)) - known:
                raise lmdb.CorruptedError("a table has no known name")
        for name in _TABLES:
            for _ in self.stretches(name):
                pass


class Successor(_CheckedFile):
    """A new file of views, which lists what is written to its local tables for the journal."""

    def __init__(self, path: Path) -> None:
        self.changes: list[Change] = []
        super().__init__(path, durable=False)
        self.change_listeners.add(self.changes.extend)


def _local(changes: Iterable[Change]) -> list[Change]:
    return [change for change in changes if change[0] in _LOCAL]


def as_in(change: Change, txn: Txn) -> Change:
    table = txn.stored(change[0])
    return change[0], [(key, table.get(key)) for key, _ in change[1]]


def _redo(txn: Txn, frames: Iterable[Frame], last: Frame) -> None:
    for frame in frames:
        frame.redo(txn)
    txn[_JOURNALED].put(_NUMBER, u64(last.number))


class ViewsFile(_CheckedFile):
    """Opens whatever state its two files are in. The engine mends damage that is met later."""

    def __init__(self, path: Path, journal: Path) -> None:
        self.is_damaged = self._owes_leap = False
        # Whether its rows are from a file without checksums, so that theirs show nothing.
        self.is_unchecked = False
        self.damage_listeners = Listeners[[]]()  # told on any thread
        self.mended: list[str] = []  # the names of files, until someone has been told
        self.path, self._journal = path, StateJournal(journal)
        self._remedy, self._is_journal_whole, self._trim_at = _REMEDY, True, _SLACK_BYTES
        try:
            with reporting(path):
                remove_successors(path)
                self._mark = UseMark(path)
                self._recover()
        except BaseException:
            self._journal.close()
            raise

    @property
    def wal_path(self) -> Path:
        """Named after the journal, whose latest changes it has: it is not to go with the views."""
        return self._journal.path.with_suffix(".wal")

    @property
    def _stamp(self) -> Path:
        """Says how the two files were left by a node that closed them and had met no damage."""
        return Path(f"{self.path}-closed")

    @property
    def _aside(self) -> Path:
        """A file that was found damaged at the start, until the views have been made again."""
        return Path(f"{self.path}-damaged")

    @property
    def _lost_wal(self) -> Path:
        """Says that the write-ahead log was missing, since opening the views makes a new one."""
        return Path(f"{self.wal_path}-lost")

    def _miss_wal(self) -> None:
        with suppress(OSError):  # on a full disk no number is given out either
            self._lost_wal.touch(mode=0o600)

    def _state(self) -> bytes:
        files = self.path.stat(), self._journal.path.stat()
        return repr([(each.st_ino, each.st_size, each.st_ctime_ns) for each in files]).encode()

    def _recover(self) -> None:
        is_untouched = False
        if self._mark.is_spared:
            self._mark.set()  # before anything is read that could crash
        if self._journal.size and not (self._stamp.exists() or self.wal_path.exists()):
            self._miss_wal()  # which the views cannot tell if they are gone too
        with suppress(FileNotFoundError):
            stamp = self._stamp.read_bytes()
            self._stamp.unlink()
            is_untouched = stamp == self._state()
        try:
            self._open_checked(is_untouched or self._mark.is_spared)
        except (FileDamaged, Malformed) as error:
            # With a journal of this release beside it, a later version can only be damage.
            if isinstance(error, NewerFormat) and not self._journal.last().number:
                raise
            self.note_mended(self.path.name)
            has_journal = self._journal.last().number
            self._replace(self._restore if has_journal else partial(self._convert, convert_damaged))
            self.is_damaged = is_untouched = False
        if not is_untouched:
            self._agree_with_journal()
        self._owes_leap = self._lost_wal.exists()
        with suppress(StoreFailed):  # on a full disk the home can still be read
            self._leap()
        self._mark.set()  # for the file that is there now

    def _leap(self) -> None:
        """Pass over arrival numbers that a lost write-ahead log may have given out to cursors."""
        if self._owes_leap:
            with self._journaled_write() as txn:
                Arrivals(txn).leap()
            self._owes_leap = False
            with reporting(self._lost_wal):
                self._lost_wal.unlink()

    def _open_checked(self, is_trusted: bool) -> None:
        """Unless it is trusted, all of it is checked."""
        if not is_trusted and self.path.exists() and not is_well_formed(self.path):
            raise self._damaged()
        try:
            self._open_present()
        except Malformed:
            self._replace(partial(self._convert, convert))
        try:
            with self.read() as txn:
                txn["cursors"].keys()  # without which the engine cannot begin
        except FileDamaged:
            self._shut()
            raise
        try:
            if not is_trusted:
                self._check_rows()
        except FileDamaged:
            self.note_mended(self.path.name)
            try:
                self._replace(self._salvage)
            except BaseException:
                self._shut()
                raise
            self.is_damaged = False

    def _open_present(self) -> None:
        super().__init__(self.path)
        try:
            with self.read() as txn:
                self._number = txn[_JOURNALED].number(_NUMBER)
                self.is_unchecked = txn[_JOURNALED].get(_UNCHECKED) is not None
        except FileDamaged:
            self._shut()
            raise

    def _convert(self, read: Callable[[Path, Database], bool], fresh: Database) -> None:
        if read(self.path, fresh):
            self.note_mended(self.path.name)
        with fresh.write() as txn:
            txn[_JOURNALED].put(_UNCHECKED, b"")

    def _restore(self, fresh: Database) -> None:
        last = self._journal.last()
        with fresh.write() as txn:
            _redo(txn, (each for each in self._journal.frames() if each.end <= last.end), last)
            for changes in self._logged_after(last.number):
                txn.apply(_local(changes))
            Arrivals(txn).index_after(0)

    def _logged_after(self, number: int) -> Iterator[list[Change]]:
        """The small commits that followed the journal's commit of this number."""
        with reporting(path := self.wal_path):
            data = path.read_bytes() if path.exists() else b""
        frames = frames_in(data, data[:BASE_BYTES]) if data.startswith(u64(number)) else ()
        return (cbor.decode_trusted(each.body) for each in takewhile(lambda f: f.is_sound, frames))

    def _new_base(self) -> bytes:
        """It names the journal's last commit too, in case only the journal is left."""
        return u64(self._number) + super()._new_base()[8:]

    def _log_ahead(self, wal: WriteAheadLog, defer_sync: bool) -> bool:
        """A file that has just been made has a base that names none."""
        return wal.base.startswith(u64(self._number)) and super()._log_ahead(wal, defer_sync)

    def _salvage(self, fresh: Database) -> None:
        """Take the local tables, and leave the rest aside for the engine to pick from."""
        self.copy(fresh, KEPT_BY_REBUILD)
        with fresh.write() as txn:
            txn[_JOURNALED].put(_NUMBER, u64(txn[_JOURNALED].number(_NUMBER) or self._number))
        self._shut()
        with suppress(FileNotFoundError):
            shutil.copy(self.wal_path, wal_of(self._aside))
        self.path.replace(self._aside)

    def _replace(self, fill: Callable[[Database], None]) -> None:
        """Open a new file in the place of the one that is there, and closed."""
        remove_database(path := Path(f"{self.path}-new"))
        try:
            with closing(self._blank(path)) as fresh:
                fill(fresh)
                fresh.sync()
            path.replace(self.path)
        finally:
            remove_database(path)
        self._open_present()
        self._is_journal_whole = False  # it lacks whatever came from the write-ahead log

    def _agree_with_journal(self) -> None:
        """Whichever is behind is made from the other."""
        last = self._journal.last()
        if self._number and last.number == self._number + 1:
            # A crash came between the two. Entries that are admitted again are then no news.
            self._number = last.number
            with super()._writing_file() as txn:
                indexed = Arrivals(txn).last
                _redo(txn, [last], last)
                Arrivals(txn).index_after(indexed)
        elif last.number > self._number:
            self._shut()
            self._replace(self._restore)
        if last.number and last.number == self._number and self._is_journal_whole:
            self._journal.truncate(last.end)
        else:
            # On a full disk the home can still be read.
            with suppress(StoreFailed):
                self.rewrite_journal()

    def _damaged(self) -> FileDamaged:
        if not self.is_damaged:
            self.is_damaged = True
            self.damage_listeners.tell()
        return super()._damaged()

    def note_mended(self, name: str) -> None:
        logger.warning("%s was damaged, and is made again: check the disk", name)
        if name not in self.mended:
            self.mended.append(name)

    @contextmanager
    def _writing_file(self) -> Generator[Txn]:
        """No small commit comes before one of these."""
        with suppress(StoreFailed):
            self._leap()
        with self._journaled_write() as txn:
            yield txn
            if txn.has_written and self._owes_leap:
                raise StoreFailed(f"{self.path} cannot be written: check the disk and its space")

    @contextmanager
    def _journaled_write(self) -> Generator[Txn]:
        if not self._is_journal_whole:
            self.rewrite_journal()
        # Or a power cut could leave the journal many steps ahead of all else.
        self.make_durable()
        with self._journaling(), super()._writing_file() as txn:
            yield txn
            if txn.has_written and (changes := _local(txn.changes)):
                self._journal_changes(txn, changes)

    @contextmanager
    def _journaling(self) -> Generator[None]:
        """What the block adds to the journal is taken back if it raises."""
        number, size = self._number, self._journal.size
        try:
            yield
        except BaseException:
            if self._number != number:
                self._number = number
                self._journal.truncate(size)
            raise

    def _journal_changes(self, txn: Txn, changes: Sequence[Change]) -> None:
        self._number += 1
        self._journal.append(self._number, changes)
        txn[_JOURNALED].put(_NUMBER, u64(self._number))

    def rewrite_journal(self) -> None:
        """Make it afresh from the local tables. No writer may run meanwhile."""
        self._is_journal_whole = False
        if not self._number:
            with super()._writing_file() as txn:
                txn[_JOURNALED].put(_NUMBER, u64(1))
            self._number = 1
        with self._journal.draft() as draft:
            for name in _LOCAL:
                for rows in self.stretches(name):
                    draft.add(0, [(name, rows)])
            draft.add(self._number, [])
            self._journal.replace_by(draft)
        self._is_journal_whole = True

    @property
    def is_journal_due(self) -> bool:
        """Whether it has grown enough for `is_journal_bloated` to be asked."""
        return self._journal.size > self._trim_at

    def is_journal_bloated(self) -> bool:
        """Whether rows that were overwritten are most of it."""
        self._trim_at = self._journal.size + _SLACK_BYTES
        with self.read() as txn:
            return self._journal.size > 2 * sum(map(txn.size, _LOCAL)) + _SLACK_BYTES

    async def trim_journal(
        self, exclusive: Callable[[], AbstractAsyncContextManager[None]]
    ) -> None:
        """As `rewrite_journal`, but writers go on until the end, when they are kept `exclusive`."""
        with tapping(self, _LOCAL) as tap, self._journal.draft() as draft:
            async for some in slices_of(self, _LOCAL):
                draft.add(0, [some])
            await trio.to_thread.run_sync(draft.sync)

            def finish() -> None:
                self.flush()
                if not tap.is_broken and self._number:
                    draft.add(self._number, tap.take())
                    self._journal.replace_by(draft)
                    self._trim_at = self._journal.size + _SLACK_BYTES

            async with exclusive():
                await trio.to_thread.run_sync(finish)

    def _is_walkable(self) -> bool:
        """Whether LMDB can read all of it without crashing. No writer may run meanwhile."""
        return self.path.exists() and is_well_formed(self.path)

    def with_former(self, use: Callable[[Txn, bool], None]) -> None:
        """Read the views that are being replaced, if they can be, with their `is_unchecked`."""
        if self._aside.exists():
            former = _CheckedFile(self._aside)
            with closing(former), former.read() as txn:
                use(txn, txn.stored(_JOURNALED).get(_UNCHECKED) is not None)
        elif self._is_walkable():
            with self.read() as txn:
                use(txn, self.is_unchecked)

    def check(self) -> None:
        """Read all of both files, and mend the journal. No writer may run meanwhile."""
        if not self._is_walkable():
            raise self._damaged()
        with suppress(StoreFailed):  # on a full disk the rows are checked where they are
            self.flush()
        self._check_rows()
        if self._journal.last()[:2] != (self._number, self._journal.size):
            was_whole = self._is_journal_whole
            self.rewrite_journal()
            if was_whole:
                self.note_mended(self._journal.path.name)

    def copy(self, target: Database, names: Sequence[str]) -> None:
        """Of a damaged file, the local tables are taken from the journal, unless it is behind."""
        with suppress(FileDamaged):
            if not self.is_damaged or (
                self._journal.last().number < self._number and self._is_walkable()
            ):
                return super().copy(target, names)
        with target.write() as txn:
            for name in names:
                txn.stored(name).clear()
        return self._restore(target)

    async def replace_by(self, fresh: Database) -> None:
        assert isinstance(fresh, Successor)
        was_damaged = self.is_damaged
        with self._journaling():
            with fresh.write() as txn:
                written = _local([*self.recent_changes(), *fresh.changes])
                self._journal_changes(txn, [as_in(change, txn) for change in written])
            await super().replace_by(fresh)
        self.is_damaged = self.is_unchecked = False
        remove_database(self._aside)
        if was_damaged:
            self.note_mended(self.path.name)
            # The journal may be damaged too, and then only its beginning was used.
            self._is_journal_whole = False

    def close(self) -> None:
        if self.is_damaged:  # a write could crash LMDB
            with suppress(StoreFailed):
                self.make_durable()
            self._shut()
        else:
            super().close()
        self._journal.close()
        self._mark.clear()
        if self._is_journal_whole and not self.is_damaged:
            with suppress(OSError):
                self._stamp.touch(mode=0o600)
                self._stamp.write_bytes(self._state())
