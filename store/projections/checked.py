"""The tables of a file of views, whose rows have checksums.

A small step is not synced, since the logs can repeat it. But a repeated step may give out other
arrival numbers, so whoever reads those numbers, or a record, has the step synced first.
"""

from pathlib import Path

import lmdb

from ...ext import TableSpec
from ..database import (
    META,
    Change,
    Database,
)
from .snapshot import KEPT_BY_REBUILD, TABLES

# `converting.py` reads the earlier ones.
_VERSION = 3
# Its rows are the number of the last commit in the journal, and a mark on a converted file.
JOURNALED, NUMBER, UNCHECKED = "journaled", b"number", b"unchecked"
_TABLES = (*TABLES, JOURNALED)
# What a reader must not act on until it is synced, beside arrival numbers. `purge` has the logs
# drop payloads, without which the step that asked for that could not be repeated.
_GUARDED = frozenset(("steps", "records", "file_news", "withdrawn", "purge"))
REMEDY = "it is being made again from the logs, so try again"


class CheckedFile(Database):
    """A file of views, whose rows have checksums."""

    defers_syncs = True

    def __init__(self, path: Path, *, durable: bool = True) -> None:
        super().__init__(path, _TABLES, _VERSION, REMEDY, durable=durable)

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

    def blank(self, path: Path) -> Database:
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


class Successor(CheckedFile):
    """A new file of views, which lists what is written to its local tables for the journal."""

    def __init__(self, path: Path) -> None:
        self.changes: list[Change] = []
        super().__init__(path, durable=False)
        self.change_listeners.add(self.changes.extend)
