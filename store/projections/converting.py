"""Reading the tables of the views as earlier releases kept them, in a home or in a backup.

Version 1 had no checksums, and version 2 had. Both had a row for each arrival, each id, each
arrival in a stream and each event of a type, and an event's row held its author's and its log's
keys.
"""

from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from ...ext import shorten_row
from ..channels.arrivals import FIRST, GONE, HIDDEN, NOWHERE, Arrivals
from ..channels.event_rows import EventRows
from ..channels.names import Names
from ..channels.streams import Change, StreamIndex, type_key
from ..database import META, Database, Row, Txn, u64
from ..pages import Pages
from ..successors import remove_database
from .snapshot import KEPT_BY_REBUILD, TABLES

_OLD_TABLES = [name for name in TABLES if name != "origins"]
_REMEDY = "it is made again from the logs"


def convert(path: Path, fresh: Database) -> bool:
    """Returns whether damage was met, and mended."""
    with closing(Database(path, _OLD_TABLES, 2, _REMEDY, oldest=1)) as old:
        return _Conversion(old, fresh).run()


def convert_damaged(path: Path, fresh: Database) -> bool:
    """Take the local tables, which nothing else holds, from pages that LMDB cannot walk."""
    with suppress(OSError, ValueError), closing(Pages(path)) as pages:

        def rows(name: str) -> list[Row]:
            return [*pages.rows(table)] if (table := pages.tables.get(name.encode())) else []

        if rows(META) == [(b"version", u64(1))]:
            with first_format(fresh) as old, old.write() as txn:
                for name in KEPT_BY_REBUILD:
                    txn[name].put_many(rows(name))
    return True


@contextmanager
def first_format(fresh: Database) -> Generator[Database]:
    """Empty tables of version 1. What is put in them is converted into `fresh` after the block."""
    remove_database(path := Path(f"{fresh.path}-old"))
    try:
        with closing(Database(path, _OLD_TABLES, 1, _REMEDY, durable=False)) as old:
            yield old
            _Conversion(old, fresh).run()
    finally:
        remove_database(path)


class _Conversion:
    """Copies an old file into a new one."""

    def __init__(self, old: Database, fresh: Database) -> None:
        self._old, self._fresh, self._has_met_damage = old, fresh, False
        with old.read() as txn:
            self._checksum_bytes = 4 if txn[META].number(b"version") == 2 else 0

    def run(self) -> bool:
        converters: dict[str, Callable[[Txn, Sequence[Row]], None]] = {
            "arrivals": self._arrivals,
            "new_ids": self._ids,
            "ids": self._ids,
            "steps": self._steps,
            "events": self._events,
            "spares": self._spares,
            "typed": self._typed,
        }
        for name in [*converters, *(name for name in _OLD_TABLES if name not in converters)]:
            for rows in self._stretches(name):
                with self._fresh.write() as txn:
                    if converter := converters.get(name):
                        converter(txn, rows)
                    else:
                        txn[name].put_many(rows)
        return self._has_met_damage

    def _plain(self, row: bytes) -> bytes:
        return row[: len(row) - self._checksum_bytes]

    def _stretches(self, name: str) -> Iterator[list[Row]]:
        for rows in self._old.stretches(name):
            yield [(key, self._plain(row)) for key, row in rows]

    def _arrivals(self, txn: Txn, rows: Sequence[Row]) -> None:
        """A row was an id, and then a mark if it went, or if it was new where its event was put.

        An id's row was its first arrival (8), its standing (1), and where its event is.
        """
        arrivals = Arrivals(txn)
        with self._old.read() as old:
            for key, row in rows:
                id, flags, where = row[:32], GONE * (len(row) == 33), NOWHERE
                known = self._plain(old["new_ids"].get(id) or old["ids"].get(id) or b"")
                if not known and len(row) == 44:
                    known, self._has_met_damage = key + b"\0" + row[32:], True
                if len(known) == 21 and known[:8] == key:
                    flags, where = flags | FIRST | known[8] & 3, known[9:]
                if len(id) < 32 or not 0 < int.from_bytes(key) < 1 << 39:
                    self._has_met_damage = True
                    continue
                arrivals.put(int.from_bytes(key), id + bytes([flags]) + where)
                if flags & FIRST:
                    arrivals.index([id], int.from_bytes(key))

    def _ids(self, txn: Txn, rows: Sequence[Row]) -> None:
        """What is left are the ids whose first arrivals were taken out of the list."""
        arrivals = Arrivals(txn)
        for id, row in rows:
            if (len(id), len(row)) == (32, 21) and not arrivals.find(id):
                number = int.from_bytes(row[:8])
                if not 0 < number <= arrivals.last or any(arrivals.entry(number)[:32]):
                    number = arrivals.last + 1  # one of the two rows was damaged
                arrivals.put(number, id + bytes([FIRST | HIDDEN | row[8] & 3]) + row[9:])
                arrivals.index([id], number)

    def _steps(self, txn: Txn, rows: Sequence[Row]) -> None:
        """Under its topic and number, a row was an id (32), a position (8) and the change (1)."""
        streams = StreamIndex(txn, Names(txn["names"]), Arrivals(txn))
        for key, row in rows:
            if len(row) == 41 and row[40] <= max(Change):
                position, change = int.from_bytes(row[32:40]), Change(row[40])
                streams.add_steps(key[:4], int.from_bytes(key[4:]), 1, position, change)

    def _shortened(self, txn: Txn, rows: Sequence[Row]) -> Iterator[tuple[bytes, bytes, bytes]]:
        """Each key, with its event's clock and new row. A rebuild brings back a damaged one."""
        origins = EventRows(txn)
        for key, row in rows:
            try:
                yield key, *shorten_row(row[64:], origins.number(row[:32], row[32:64]))
            except ValueError:
                self._has_met_damage = True

    def _events(self, txn: Txn, rows: Sequence[Row]) -> None:
        txn["events"].put_many([(key, row) for key, _, row in self._shortened(txn, rows)])

    def _spares(self, txn: Txn, rows: Sequence[Row]) -> None:
        txn["spares"].put_many([(k, clock + row) for k, clock, row in self._shortened(txn, rows)])

    def _typed(self, txn: Txn, rows: Sequence[Row]) -> None:
        """A key was a topic (4), the start of the type's hash (16), and a place."""
        keys = {type_key(key[:4], key[4:20], int.from_bytes(key[20:28])) for key, _ in rows}
        txn["typed"].put_many([(key, b"") for key in sorted(keys)])
