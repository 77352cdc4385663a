"""The write-ahead log of an LMDB file: its small commits, until the file takes them in.

LMDB writes dozens of pages and syncs twice for the smallest commit. Here a commit is one frame and
one sync, in space that is already allocated, so the file system has nothing of its own to write.

Each frame begins with its *base*, which names the state of the LMDB file that it follows. That file
gets a new base whenever it changes, so frames are written from the start again and the old ones no
longer count. A power cut can only leave frames out, and never applies one to the wrong state.
"""

import os
import struct
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple
from zlib import crc32

BASE_BYTES = 16
# The base, the body's length, and the CRC-32 of the body.
_HEADER = struct.Struct(f">{BASE_BYTES}sII")
_FIRST_BYTES = 64 << 10
# Zeros are written in small pieces, or the kernel may cache them in large ones and sync those
# whole.
_PAGE = bytes(4096)

if sys.platform == "darwin":
    import fcntl

    def _sync(descriptor: int) -> None:
        fcntl.fcntl(descriptor, fcntl.F_FULLFSYNC)  # `fsync` there stops at the disk's cache
else:
    _sync = getattr(os, "fdatasync", os.fsync)


class Frame(NamedTuple):
    """One commit as it was found in the file."""

    body: bytes
    is_sound: bool


def wal_of(database: Path) -> Path:
    return Path(f"{database}-wal")


def frames_in(data: bytes, base: bytes) -> Iterator[Frame]:
    """Those that follow this base, up to the last that is sound."""
    at, unsound = 0, list[Frame]()
    while base and 0 <= at <= len(data) - _HEADER.size:
        found, length, checksum = _HEADER.unpack_from(data, at)
        start = at + _HEADER.size
        if found == base and length and crc32(body := data[start : start + length]) == checksum:
            yield from (*unsound, Frame(body, True))
            at, unsound = start + length, []
        elif (at := data.find(base, start)) >= 0:
            unsound.append(Frame(data[start:at], False))


class WriteAheadLog:
    """Blocking, and raises OSError. Any thread may `sync`, and one at a time may do the rest."""

    def __init__(self, path: Path) -> None:
        # With no base, it takes no frames.
        self.path, self.base, self.end = path, b"", 0
        flags = os.O_RDWR | os.O_CREAT | getattr(os, "O_BINARY", 0)
        self._file = os.fdopen(os.open(path, flags, 0o600), "r+b", buffering=0)
        self._allocated = self._file.seek(0, os.SEEK_END)

    def read(self) -> bytes:
        self._file.seek(0)
        return self._file.readall()

    def restart(self, base: bytes) -> None:
        self.base, self.end = base, 0

    def append(self, body: bytes) -> None:
        """If this raises, the next frame takes this one's place."""
        frame = _HEADER.pack(self.base, len(body), crc32(body)) + body
        if self.end + len(frame) > self._allocated:
            self._allocate(max(_FIRST_BYTES, self.end + len(frame) + self._allocated // 2))
        self._write(self.end, frame)
        self.end += len(frame)

    def _allocate(self, size: int) -> None:
        while self._allocated < size:
            self._write(self._allocated, _PAGE)
            self._allocated += len(_PAGE)

    def _write(self, at: int, data: bytes) -> None:
        self._file.seek(at)
        while data := data[self._file.write(data) :]:
            pass

    def sync(self) -> None:
        _sync(self._file.fileno())

    def empty(self) -> None:
        """Leave nothing of old frames, which may hold what has since been erased."""
        self._allocated = self.end = self._file.truncate(0)

    def close(self) -> None:
        self._file.close()
