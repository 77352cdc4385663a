"""The file of the views, which can be damaged or deleted at any time and lose nothing.

Most of its tables are made again from the logs. The others tell of this node's own past: arrival
numbers, the inbox, agents' mail and confinement, reactors' cursors. Each commit that changes those
is first added to the state journal, from which they are made again.
"""

import logging
from collections.abc import AsyncGenerator, Callable, Generator, Iterable, Iterator, Sequence
from contextlib import asynccontextmanager, closing, contextmanager, suppress
from functools import partial
from pathlib import Path

import lmdb

from ...base.errors import Malformed, NewerFormat, StoreFailed
from ...base.files import reporting
from ...base.listeners import Listeners
from ..database import Database, FileDamaged, Txn, remove_database, u64
from ..structure import UseMark, is_well_formed
from .checksums import Change, Changes, CheckedTxn, Row, checked
from .converting import convert, convert_damaged
from .journal import Frame, StateJournal
from .snapshot import KEPT_BY_REBUILD, TABLES

# Version 1 had no checksums and no journal.
_VERSION = 2
# Its rows are the number of the last commit in the journal, and a mark on a converted file.
_JOURNALED, _NUMBER, _UNCHECKED = "journaled", b"number", b"unchecked"
_TABLES = (*TABLES, _JOURNALED)
_LOCAL = frozenset(KEPT_BY_REBUILD)
_REMEDY = "it is being made again from the logs, so try again"
# The journal is written afresh when it is twice what it tells of, and this much more.
_SLACK_BYTES = 4 << 20

logger = logging.getLogger("kithmesh.store")


class _CheckedFile(Database):
    """A file of views, whose rows have checksums."""

    def __init__(self, path: Path, changes: Changes, *, durable: bool = True) -> None:
        self._changes = changes
        super().__init__(path, _TABLES, _VERSION, _REMEDY, durable=durable)

    def _wrap(self, txn: "lmdb.Transaction[bytes]") -> Txn:
        return CheckedTxn(self._env, txn, self._dbs, self._changes)

    def _blank(self, path: Path) -> Database:
        return _CheckedFile(path, self._changes, durable=False)

    @contextmanager
    def write(self) -> Generator[Txn]:
        with self._changes.tentative(), super().write() as txn:
            yield txn

    def _check_rows(self) -> None:
        with self._reporting(), self._env.begin() as txn:
            # A table whose name is damaged would seem to be empty.
            if set(txn.cursor().iternext(values=False)) - {b"meta", *map(str.encode, _TABLES)}:
                raise lmdb.CorruptedError("a table has no known name")
        for name in _TABLES:
            for _ in self.stretches(name):
                pass

    def stretches(self, name: str) -> Iterator[list[Row]]:
        with self._reporting():
            yield from map(checked, super().stretches(name))


def _redo(txn: Txn, frames: Iterable[Frame], last: Frame) -> None:
    for frame in frames:
        frame.redo(txn)
    txn[_JOURNALED].put(_NUMBER, u64(last.number))


class ViewsFile(_CheckedFile):
    """Opens whatever state its two files are in. The engine mends damage that is met later."""

    def __init__(self, path: Path, journal: Path) -> None:
        self.is_damaged = False
        # Whether its rows are from a file without checksums, so that theirs show nothing.
        self.is_unchecked = False
        self.damage_listeners = Listeners[[]]()  # told on any thread
        self.mended: list[str] = []  # the names of files, until someone has been told
        self.path, self._journal, self._changes = path, StateJournal(journal), Changes(_LOCAL)
        self._remedy, self._is_journal_whole, self._trim_at = _REMEDY, True, _SLACK_BYTES
        try:
            with reporting(path):
                self._mark = UseMark(path)
                self._recover()
        except BaseException:
            self._journal.close()
            raise

    @property
    def _stamp(self) -> Path:
        """Says how the two files were left by a node that closed them and had met no damage."""
        return Path(f"{self.path}-closed")

    @property
    def _aside(self) -> Path:
        """A file that was found damaged at the start, until the views have been made again."""
        return Path(f"{self.path}-damaged")

    def _state(self) -> bytes:
        files = self.path.stat(), self._journal.path.stat()
        return repr([(each.st_ino, each.st_size, each.st_ctime_ns) for each in files]).encode()

    def _recover(self) -> None:
        is_untouched = False
        if self._mark.is_spared:
            self._mark.set()  # before anything is read that could crash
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
        self._mark.set()  # for the file that is there now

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
            self._env.close()
            raise
        try:
            if not is_trusted:
                self._check_rows()
        except FileDamaged:
            self.note_mended(self.path.name)
            with closing(self._env):
                self._replace(self._salvage)
            self.is_damaged = False

    def _open_present(self) -> None:
        super().__init__(self.path, self._changes)
        try:
            with self.read() as txn:
                self._number = txn[_JOURNALED].number(_NUMBER)
                self.is_unchecked = txn[_JOURNALED].get(_UNCHECKED) is not None
        except FileDamaged:
            self._env.close()
            raise

    def _convert(self, read: Callable[[Path, Database], None], fresh: Database) -> None:
        read(self.path, fresh)
        with fresh.write() as txn:
            txn[_JOURNALED].put(_UNCHECKED, b"")

    def _restore(self, fresh: Database) -> None:
        last = self._journal.last()
        with fresh.write() as txn:
            _redo(txn, (each for each in self._journal.frames() if each.end <= last.end), last)

    def _salvage(self, fresh: Database) -> None:
        """Take the local tables, and leave the rest aside for the engine to pick from."""
        self.copy(fresh, KEPT_BY_REBUILD)
        with fresh.write() as txn:
            txn[_JOURNALED].put(_NUMBER, u64(txn[_JOURNALED].number(_NUMBER) or self._number))
        self._env.close()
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

    def _agree_with_journal(self) -> None:
        """Whichever is behind is made from the other."""
        last = self._journal.last()
        if self._number and last.number == self._number + 1:
            # A crash came between the two. Entries that are admitted again are then no news.
            with self.write() as txn:
                _redo(txn, [last], last)
            self._number = last.number
        elif last.number > self._number:
            self._env.close()
            self._replace(self._restore)
        if last.number and last.number == self._number:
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
    def write(self) -> Generator[Txn]:
        if not self._is_journal_whole:
            self.rewrite_journal()
        with self._journaling(), super().write() as txn:
            yield txn
            if self._changes.made:
                self._journal_changes(txn)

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
        finally:
            self._changes.made.clear()

    def _journal_changes(self, txn: Txn) -> None:
        self._number += 1
        self._journal.append(self._number, self._changes.made)
        txn[_JOURNALED].put(_NUMBER, u64(self._number))

    def _local_rows(self) -> Iterator[Change]:
        return ((name, rows) for name in KEPT_BY_REBUILD for rows in self.stretches(name))

    def rewrite_journal(self) -> None:
        """Make it afresh from the local tables. No writer may run meanwhile."""
        self._is_journal_whole = False
        if not self._number:
            with super().write() as txn:
                txn[_JOURNALED].put(_NUMBER, u64(1))
            self._number = 1
        self._journal.rewrite(self._number, self._local_rows())
        self._is_journal_whole = True

    @property
    def is_journal_due(self) -> bool:
        """Whether it has grown enough for `trim_journal` to look at it."""
        return self._journal.size > self._trim_at

    def trim_journal(self) -> None:
        """Leave out the rows that were overwritten, if they are most of it."""
        try:
            with self.read() as txn:
                held = sum(map(txn.size, KEPT_BY_REBUILD))
            if self._journal.size > 2 * held + _SLACK_BYTES:
                self._journal.rewrite(self._number, self._local_rows())
        finally:
            self._trim_at = self._journal.size + _SLACK_BYTES

    def _is_walkable(self) -> bool:
        """Whether LMDB can read all of it without crashing. No writer may run meanwhile."""
        return self.path.exists() and is_well_formed(self.path)

    def with_former(self, use: Callable[[Txn, bool], None]) -> None:
        """Read the views that are being replaced, if they can be, with their `is_unchecked`."""
        if self._aside.exists():
            former = _CheckedFile(self._aside, self._changes)
            with closing(former), former.read() as txn:
                use(txn, txn.stored(_JOURNALED).get(_UNCHECKED) is not None)
        elif self._is_walkable():
            with self.read() as txn:
                use(txn, self.is_unchecked)

    def check(self) -> None:
        """Read all of both files, and mend the journal. No writer may run meanwhile."""
        if not self._is_walkable():
            raise self._damaged()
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

    @asynccontextmanager
    async def successor(self, keeping: Sequence[str]) -> AsyncGenerator[Database]:
        with self._journaling():
            async with super().successor(keeping) as fresh:
                was_damaged = self.is_damaged
                yield fresh
                with fresh.write() as txn:
                    self._journal_changes(txn)
        self.is_damaged = self.is_unchecked = False
        remove_database(self._aside)
        if was_damaged:
            self.note_mended(self.path.name)
            # The journal may be damaged too, and then only its beginning was used.
            self._is_journal_whole = False

    def close(self) -> None:
        super().close()
        self._journal.close()
        self._mark.clear()
        if self._is_journal_whole and not self.is_damaged:
            with suppress(OSError):
                self._stamp.touch(mode=0o600)
                self._stamp.write_bytes(self._state())
