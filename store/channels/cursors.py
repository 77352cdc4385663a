"""How far each run of the logs has been admitted into the views."""

import struct
from typing import NamedTuple

from ..database import Txn
from ..log import Head, Run

_CURSOR = struct.Struct(">QQ")


class Cursor(NamedTuple):
    """How much of a run's head has been admitted."""

    next: int = 0
    filled: int = 0

    @classmethod
    def of(cls, head: Head) -> "Cursor":
        return cls(head.count, head.filled)

    @classmethod
    def stored(cls, txn: Txn, run: Run) -> "Cursor":
        row = txn["cursors"].get(run.key)
        return cls(*_CURSOR.unpack(row)) if row else cls()

    def encode(self) -> bytes:
        return _CURSOR.pack(*self)


def stored_cursors(txn: Txn) -> dict[Run, Cursor]:
    return {Run.from_key(key): Cursor(*_CURSOR.unpack(row)) for key, row in txn["cursors"].scan()}
