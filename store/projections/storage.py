"""The file of the views, which can be damaged or deleted at any time and lose nothing.

Most of its tables are made again from the logs, and the others from the state journal. This opens
both files from whatever state a crash, a disk or an earlier release has left them in.
"""

import logging
import shutil
from collections.abc import Callable, Generator, Sequence
from contextlib import closing, contextmanager, suppress
from functools import partial
from pathlib import Path

from ...base.errors import Malformed, NewerFormat, StoreFailed
from ...base.files import reporting
from ...base.listeners import Listeners
from ..channels.arrivals import Arrivals
from ..database import (
    Database,
    FileDamaged,
    Txn,
    u64,
)
from ..structure import UseMark, is_well_formed
from ..successors import remove_database, remove_successors, successor_of
from ..wal import wal_of
from .checked import JOURNALED, NUMBER, REMEDY, UNCHECKED, CheckedFile, Successor
from .converting import convert, convert_damaged
from .journaled import JournaledFile, as_in, local, redo
from .snapshot import KEPT_BY_REBUILD

logger = logging.getLogger("kithmesh.store")


class ViewsFile(JournaledFile):
    """Opens whatever state its two files are in. The engine mends damage that is met later."""

    def __init__(self, path: Path, journal: Path) -> None:
        self.is_damaged = self._owes_leap = False
        # Whether its rows are from a file without checksums, so that theirs show nothing.
        self.is_unchecked = False
        self.damage_listeners = Listeners[[]]()  # told on any thread
        self.mended: list[str] = []  # the names of files, until someone has been told
        self.path, self._remedy = path, REMEDY
        self._open_journal(journal)
        try:
            with reporting(path):
                remove_successors(path)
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

    @property
    def _lost_wal(self) -> Path:
        """Says that the write-ahead log was missing, since opening the views makes a new one."""
        return Path(f"{self.wal_path}-lost")

    def _miss_wal(self) -> None:
        self._owes_leap = True
        with suppress(OSError):  # on a full disk it is remembered only until the node stops
            self._lost_wal.touch(mode=0o600)

    def _state(self) -> bytes:
        files = self.path.stat(), self._journal.path.stat()
        return repr([(each.st_ino, each.st_size, each.st_ctime_ns) for each in files]).encode()

    def _recover(self) -> None:
        is_untouched = False
        if self._mark.is_spared:
            self._mark.set()  # before anything is read that could crash
        if self._journal.size and not (self._stamp.exists() or self.wal_path.exists()):
            self._miss_wal()  # opening would not notice if the views' file is gone too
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
        self._owes_leap |= self._lost_wal.exists()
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
                self._lost_wal.unlink(missing_ok=True)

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
                self._number = txn[JOURNALED].number(NUMBER)
                self.is_unchecked = txn[JOURNALED].get(UNCHECKED) is not None
        except FileDamaged:
            self._shut()
            raise

    def _convert(self, read: Callable[[Path, Database], bool], fresh: Database) -> None:
        if read(self.path, fresh):
            self.note_mended(self.path.name)
        with fresh.write() as txn:
            txn[JOURNALED].put(UNCHECKED, b"")

    def _salvage(self, fresh: Database) -> None:
        """Take the local tables, and leave the rest aside for the engine to pick from."""
        self.copy(fresh, KEPT_BY_REBUILD)
        with fresh.write() as txn:
            txn[JOURNALED].put(NUMBER, u64(txn[JOURNALED].number(NUMBER) or self._number))
        self._shut()
        with suppress(FileNotFoundError):
            shutil.copy(self.wal_path, wal_of(self._aside))
        self.path.replace(self._aside)

    def _replace(self, fill: Callable[[Database], None]) -> None:
        """Open a new file in the place of the one that is there, and closed."""
        with successor_of(self) as fresh:
            fill(fresh)
            fresh.sync()
            fresh.close()
            fresh.path.replace(self.path)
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
                redo(txn, [last], last)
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
        """Makes a leap that is owed. The first commit after a start is always one of these."""
        with suppress(StoreFailed):
            self._leap()
        with self._journaled_write() as txn:
            yield txn
            if txn.has_written and self._owes_leap:
                raise StoreFailed(f"{self.path} cannot be written: check the disk and its space")

    def _is_walkable(self) -> bool:
        """Whether LMDB can read all of it without crashing. No writer may run meanwhile."""
        return self.path.exists() and is_well_formed(self.path)

    def with_former(self, use: Callable[[Txn, bool], None]) -> None:
        """Read the views that are being replaced, if they can be, with their `is_unchecked`."""
        if self._aside.exists():
            former = CheckedFile(self._aside)
            with closing(former), former.read() as txn:
                use(txn, txn.stored(JOURNALED).get(UNCHECKED) is not None)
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
                written = local([*self.recent_changes(), *fresh.changes])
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
