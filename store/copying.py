"""Copying a database while it is in use, so that no reader or writer waits for long.

The rows are copied a slice at a time, each from whatever the database then holds. A tap, opened
before the first slice, lists all that is written meanwhile. Applying that list makes the copy
exact.
"""

from collections.abc import AsyncIterator, Container, Generator, Sequence
from contextlib import contextmanager

import trio

from .database import Change, Database, Row

# A slice ends at either. On the event loop that is a millisecond or two.
_SLICE_ROWS, _SLICE_BYTES = 1500, 1 << 20


class Tap:
    """What has been written to some of a database's recorded tables."""

    def __init__(self, database: Database, tables: Container[str]) -> None:
        self._database, self._tables, self._env = database, tables, database.env
        self._changes: list[Change] = []

    def note(self, changes: Sequence[Change]) -> None:
        self._changes += [change for change in changes if change[0] in self._tables]

    @property
    def is_broken(self) -> bool:
        """Whether another file has taken the database's place, as when it is mended."""
        return self._database.env is not self._env

    def take(self) -> list[Change]:
        """All since the last call, in order. Some may come again. No writer may run meanwhile."""
        self.note(self._database.recent_changes())
        taken, self._changes = self._changes, []
        return taken


@contextmanager
def tapping(database: Database, tables: Container[str]) -> Generator[Tap]:
    tap = Tap(database, tables)
    with database.change_listeners.during(tap.note):
        yield tap


async def slices_of(
    database: Database, names: Sequence[str]
) -> AsyncIterator[tuple[str, list[Row]]]:
    """The tables' rows as they are stored. Other tasks run before each slice."""
    for name in names:
        rows: list[Row] | None = None
        while rows != []:
            await trio.lowlevel.checkpoint()
            if rows := _slice(database, name, rows[-1][0] if rows else None):
                yield name, rows


def _slice(database: Database, name: str, after: bytes | None) -> list[Row]:
    rows, size = list[Row](), 0
    with database.read() as txn:
        for row in txn.stored(name).after(after):
            rows.append(row)
            if len(rows) == _SLICE_ROWS or (size := size + len(row[1])) > _SLICE_BYTES:
                break
        txn[name].check(rows)
    return rows


async def copy_in_slices(database: Database, target: Database, names: Sequence[str]) -> None:
    async for name, rows in slices_of(database, names):
        with target.write() as txn:
            txn.append_all(name, rows)


async def apply_in_slices(changes: Sequence[Change], target: Database) -> None:
    """They are not recorded in the target, being no changes of its own."""
    for some in _regrouped(changes):
        with target.write() as txn:
            txn.apply(some)
            txn.changes.clear()
        await trio.lowlevel.checkpoint()


def _regrouped(changes: Sequence[Change]) -> Generator[list[Change]]:
    some, count = list[Change](), 0
    for name, rows in changes:
        for start in range(0, len(rows), _SLICE_ROWS):
            some.append((name, part := rows[start : start + _SLICE_ROWS]))
            if (count := count + len(part)) >= _SLICE_ROWS:
                yield some
                some, count = [], 0
    if some:
        yield some
