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
# The records of the runs in which the owner has given up damaged entries, by key.
GIVEN_UP = "given up runs"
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
    given_up: set[Run]

    def seal(self, nonce_key: bytes) -> bytes:
        runs = [[run.key, *counts] for run, counts in self.runs.items()]
        given_up = sorted(run.key for run in self.given_up)
        plain = cbor.encode([runs, sorted(self.files), sorted(self.absent_files), given_up])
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
        runs, files, absent, given_up = cbor.decode_trusted(plain)
        counts = {Run.from_key(key): Counts(*numbers) for key, *numbers in runs}
        return cls(counts, set(files), set(absent), set(map(Run.from_key, given_up)))

    def lacks(self, older: "Contents") -> str | None:
        """Something that only the older backup has, and that the owner has not given up."""
        for run in older.runs:
            if run not in self.given_up and (fewer := self._fewer(older, run)):
                return f"{fewer:,} of the entries of log {to_did(run.log)}"
        if lost := older.files & self.absent_files:
            return f"the file {min(lost).hex()[:8]}"
        return None

    def gave_up_part_of(self, older: "Contents") -> bool:
        """Whether the older backup may be the only copy of entries that were given up."""
        return any(self._fewer(older, run) for run in self.given_up & older.runs.keys())

    def _fewer(self, older: "Contents", run: Run) -> int:
        theirs, (entries, _, lacking) = older.runs[run], self.runs.get(run, Counts(0, 0, 0))
        return max(0, theirs.entries - entries, theirs.held - (entries - lacking))
