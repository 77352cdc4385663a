"""Keeping the views' local tables a second time, in the state journal.

Those tell of this node's own past, which the logs cannot give again: arrival numbers, the inbox,
agents' mail and confinement, reactors' cursors. Whenever the file takes in changes to them, they
are first added to the journal.
"""

from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import AbstractAsyncContextManager, contextmanager
from itertools import takewhile
from pathlib import Path

import trio

from ...base import cbor
from ...base.files import reporting
from ..channels.arrivals import INDEX_TABLES, Arrivals
from ..copying import slices_of, tapping
from ..database import (
    Change,
    Database,
    Txn,
    u64,
)
from ..wal import BASE_BYTES, WriteAheadLog, frames_in
from .checked import JOURNALED, NUMBER, CheckedFile
from .journal import Frame, StateJournal
from .snapshot import KEPT_BY_REBUILD

# The index of ids is made again from the arrivals, so the journal leaves it out.
_LOCAL = [name for name in KEPT_BY_REBUILD if name not in INDEX_TABLES]
# The journal is written afresh when it is twice what it tells of, and this much more.
_SLACK_BYTES = 4 << 20


def local(changes: Iterable[Change]) -> list[Change]:
    return [change for change in changes if change[0] in _LOCAL]


def as_in(change: Change, txn: Txn) -> Change:
    table = txn.stored(change[0])
    return change[0], [(key, table.get(key)) for key, _ in change[1]]


def redo(txn: Txn, frames: Iterable[Frame], last: Frame) -> None:
    for frame in frames:
        frame.redo(txn)
    txn[JOURNALED].put(NUMBER, u64(last.number))


class JournaledFile(CheckedFile):
    """A file of views and its journal, which both have the number of their last commit."""

    _number: int

    def _open_journal(self, path: Path) -> None:
        self._journal = StateJournal(path)
        self._is_journal_whole, self._trim_at = True, _SLACK_BYTES

    @property
    def wal_path(self) -> Path:
        """Named after the journal, whose latest changes it has: it is not to go with the views."""
        return self._journal.path.with_suffix(".wal")

    def _restore(self, fresh: Database) -> None:
        last = self._journal.last()
        with fresh.write() as txn:
            redo(txn, (each for each in self._journal.frames() if each.end <= last.end), last)
            for changes in self._logged_after(last.number):
                txn.apply(local(changes))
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

    @contextmanager
    def _journaled_write(self) -> Generator[Txn]:
        if not self._is_journal_whole:
            self.rewrite_journal()
        # Or a power cut could leave the journal many steps ahead of all else.
        self.make_durable()
        with self._journaling(), super()._writing_file() as txn:
            yield txn
            if txn.has_written and (changes := local(txn.changes)):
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
        txn[JOURNALED].put(NUMBER, u64(self._number))

    def rewrite_journal(self) -> None:
        """Make it afresh from the local tables. No writer may run meanwhile."""
        self._is_journal_whole = False
        if not self._number:
            with super()._writing_file() as txn:
                txn[JOURNALED].put(NUMBER, u64(1))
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
