"""The state journal: every change to the tables that cannot be made again from the logs.

It is a row of frames, each with a checksum, the number of its commit, and that commit's changes.
It begins with all the rows that there were, of whose frames only the last has a number.

Appending does not sync. The views, which do, hold the same rows, so a power cut takes nothing from
the pair; and the loss of either file takes nothing from the other.
"""

import os
import struct
import tempfile
from collections.abc import Generator, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, NamedTuple
from zlib import crc32

from ...base import cbor
from ...base.files import reporting, sync_directory
from ...ext import encode_changes
from ..database import Change, Txn

MAGIC = b"kithmesh state 2"
# The checksum of all that follows it in the frame, the commit's number, and the changes' length.
_CHECKSUM, _HEADER = struct.Struct(">I"), struct.Struct(">QI")
_START = _CHECKSUM.size + _HEADER.size


class Frame(NamedTuple):
    """One commit, or with the number 0 a part of the first."""

    number: int
    end: int  # where it ends in the file
    body: bytes

    def redo(self, txn: Txn) -> None:
        for name, rows in cbor.decode_trusted(self.body):
            table = txn.stored(name)
            for key, value in rows:
                if value is None:
                    table.delete(key)
                else:
                    table.put(key, value)


def _frame(number: int, changes: Sequence[Change]) -> bytes:
    body = encode_changes(changes)
    checked = _HEADER.pack(number, len(body)) + body
    return _CHECKSUM.pack(crc32(checked)) + checked


class Draft(NamedTuple):
    """A journal that is being written afresh."""

    path: Path
    file: IO[bytes]

    def add(self, number: int, changes: Sequence[Change]) -> None:
        self.file.write(_frame(number, changes))

    def sync(self) -> None:
        self.file.flush()
        os.fsync(self.file.fileno())


class StateJournal:
    """The file of changes to the local tables. Blocking, and for one thread at a time."""

    def __init__(self, path: Path) -> None:
        self.path, self._draft_prefix = path, f"{path.name}-new"
        with reporting(path):
            for left_by_a_crash in path.parent.glob(f"{self._draft_prefix}*"):
                left_by_a_crash.unlink()
            self._open()

    def _open(self) -> None:
        self._file = open(  # noqa: SIM115
            self.path, "ab", buffering=0, opener=lambda name, flags: os.open(name, flags, 0o600)
        )
        self.size = self._file.tell()

    def frames(self) -> Iterator[Frame]:
        """Up to the first that is damaged or cut short."""
        with reporting(self.path), suppress(FileNotFoundError), self.path.open("rb") as file:
            size, is_ours = os.fstat(file.fileno()).st_size, file.read(len(MAGIC)) == MAGIC
            while is_ours and len(start := file.read(_START)) == _START:
                number, length = _HEADER.unpack_from(start, _CHECKSUM.size)
                body = file.read(min(length, size))
                if _CHECKSUM.unpack_from(start)[0] != crc32(body, crc32(start[_CHECKSUM.size :])):
                    return
                yield Frame(number, file.tell(), body)

    def last(self) -> Frame:
        """The last whole commit. Its number is 0 if there is none."""
        last = Frame(0, 0, b"")
        for frame in self.frames():
            last = frame if frame.number else last
        return last

    def append(self, number: int, changes: Sequence[Change]) -> None:
        """If this raises, `truncate` takes back what was written."""
        rest = memoryview(frame := _frame(number, changes))
        with reporting(self.path):
            while rest:
                rest = rest[self._file.write(rest) :]
        self.size += len(frame)

    def truncate(self, size: int) -> None:
        with reporting(self.path):
            self.size = self._file.truncate(size)
            # Or a power cut could bring back a frame whose number a later commit has taken.
            os.fsync(self._file.fileno())

    @contextmanager
    def draft(self) -> Generator[Draft]:
        """A new journal beside this one, which is deleted unless it takes this one's place."""
        with reporting(self.path):
            descriptor, name = tempfile.mkstemp(dir=self.path.parent, prefix=self._draft_prefix)
            try:
                with os.fdopen(descriptor, "wb") as file:
                    file.write(MAGIC)
                    yield Draft(Path(name), file)
            finally:
                Path(name).unlink(missing_ok=True)

    def replace_by(self, draft: Draft) -> None:
        draft.sync()
        draft.file.close()
        self._file.close()
        try:
            draft.path.replace(self.path)
        finally:
            self._open()
        sync_directory(self.path.parent)

    def close(self) -> None:
        with suppress(OSError, ValueError):
            os.fsync(self._file.fileno())
        self._file.close()
