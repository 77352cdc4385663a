"""What a backup holds, in short, so that a device without the phrase can compare two of them.

It follows the backup's last section, encrypted under a key that all of the owner's devices have.
"""

import os
from typing import IO, NamedTuple, Self

from ..base import cbor
from ..base.errors import Malformed
from ..crypto import decrypt, derive, encrypt, to_did
from .log import Run

# The records of the files that the owner has dropped, by id. A backup may go without those.
DROPPED = "dropped files"
_MARK = b"contents"
_MAX_BYTES = 256 << 20


class Counts(NamedTuple):
    """Of one run in a backup. An erased payload is neither held nor lacking."""

    entries: int
    held: int
    lacking: int


class Contents(NamedTuple):
    """The runs and files of one backup."""

    runs: dict[Run, Counts]
    files: set[bytes]
    absent_files: set[bytes]  # that a message has, and that the home neither held nor had dropped

    def seal(self, nonce_key: bytes) -> bytes:
        runs = [[run.key, *counts] for run, counts in self.runs.items()]
        plain = cbor.encode([runs, sorted(self.files), sorted(self.absent_files)])
        sealed = encrypt(derive(nonce_key, "backup contents"), plain, b"")
        return sealed + len(sealed).to_bytes(4) + _MARK

    @classmethod
    def read(cls, file: IO[bytes], nonce_key: bytes) -> Self | None:
        """From the end of a backup. None if it has none, or is damaged there."""
        end = file.seek(max(0, file.seek(0, os.SEEK_END) - 4 - len(_MARK)))
        length = int.from_bytes(file.read(4))
        if file.read() != _MARK or length > min(end, _MAX_BYTES):
            return None
        file.seek(end - length)
        try:
            plain = decrypt(derive(nonce_key, "backup contents"), file.read(length), b"")
        except Malformed:
            return None
        runs, files, absent = cbor.decode_trusted(plain)
        counts = {Run.from_key(key): Counts(*numbers) for key, *numbers in runs}
        return cls(counts, set(files), set(absent))

    def lacks(self, older: "Contents") -> str | None:
        """Something that the older backup has and this one does not, if there is anything."""
        for run, theirs in older.runs.items():
            entries, _, lacking = self.runs.get(run, Counts(0, 0, 0))
            if fewer := max(0, theirs.entries - entries, theirs.held - (entries - lacking)):
                return f"{fewer:,} of the entries of log {to_did(run.log)}"
        if lost := older.files & self.absent_files:
            return f"the file {min(lost).hex()[:8]}"
        return None
