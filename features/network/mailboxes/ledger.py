"""What a mailbox remembers beside the logs. It is read from memory, and saved in one commit."""

import hashlib
import logging
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, Generic, NamedTuple, TypeVar

import trio

from ....base import cbor
from ....base.errors import Malformed
from ....store.database import Database
from ....store.log.damage import flips
from ....store.log.rewriting import Layout, mend_pages
from .orders import Orders

VERSION = 1
_TABLES = ("tenants", "tickets", "orders", "visits", "revoked", "parcels")
_REMEDY = "remove the mailbox's folder, and admit its owners again; senders still have their mail"
# Beside each row is a digest of it, by its table's name and its key.
_DIGESTS = "digests"
_LAYOUT = Layout((*_TABLES, _DIGESTS), ("tenants",), VERSION, _REMEDY)
# Only orders are longer, and devices give those on every connection.
_MAX_CORRECTED = 1024

V = TypeVar("V")

logger = logging.getLogger("kithmesh.mailbox")


class Ticket(NamedTuple):
    """A link that admits tenants, and the owners who have used it."""

    expires: int
    quota: int
    uses: int
    users: list[bytes]
    made: int = 0  # a row that the first release wrote lacks it


class Visit(NamedTuple):
    """The place of a guest whom the tenant has not named."""

    since: int
    pass_: bytes


class HeldFile(NamedTuple):
    """A file, of which the mailbox knows no key, name or type."""

    id: bytes
    root: bytes
    size: int
    log: bytes
    channel: bytes
    since: int
    is_freed: bool = False  # the row stays, so that it is not sent again


def _digest(key_and_row: bytes) -> bytes:
    return hashlib.sha256(key_and_row).digest()[:16]


def _corrected(key: bytes, row: bytes, digests: set[bytes]) -> tuple[bytes, bytes]:
    """The row with the one bit put right that makes it fit a digest, or else as it is."""
    if digests and len(row) <= _MAX_CORRECTED:
        for each in flips(key + row):
            if _digest(each) in digests:
                return each[: len(key)], each[len(key) :]
    return key, row


class LedgerRows(dict[bytes, V], Generic[V]):
    """One table of the ledger, in memory. Change it only through `put` and `remove`."""

    def __init__(self, database: Database, name: str, make: Callable[[Any], V]) -> None:
        super().__init__()
        self.name, self.unsaved = name, set[bytes]()
        with database.read() as txn:
            digests = {digest for _, digest in txn[_DIGESTS].under(name.encode()).scan()}
            for stored in txn[name].scan():
                key, row = stored
                if _digest(key + row) not in digests:
                    key, row = _corrected(key, row, digests)
                    self.unsaved |= {stored[0], key}
                try:
                    self[key] = make(cbor.decode(row))
                except (Malformed, TypeError, ValueError):
                    # Devices give their orders and offer their files on every connection.
                    logger.warning(
                        "a row of %s in %s is damaged, and is dropped", name, database.path
                    )
                    self.unsaved.add(key)

    def put(self, key: bytes, value: V) -> None:
        self[key] = value
        self.unsaved.add(key)

    def remove(self, keys: Iterable[bytes]) -> None:
        for key in list(keys):
            if self.pop(key, None) is not None:
                self.unsaved.add(key)


def _orders(row: bytes) -> bytes:
    Orders.decode(cbor.blob(row))
    return row


class Ledger:
    """The tables of a mailbox's ledger.mdb."""

    def __init__(self, path: Path) -> None:
        if path.exists() and path.stat().st_size:
            mend_pages(path, _LAYOUT)
        self._database = database = Database(path, _LAYOUT.tables, VERSION, _REMEDY)
        self.tenants = LedgerRows(database, "tenants", int)  # their quotas
        self.tickets = LedgerRows(database, "tickets", lambda row: Ticket(*row))  # by digest
        self.orders = LedgerRows(database, "orders", _orders)  # by owner and device
        self.visits = LedgerRows(database, "visits", Visit._make)  # by tenant and visitor
        self.revoked = LedgerRows(database, "revoked", bool)  # by owner and device
        self.parcels = LedgerRows(database, "parcels", HeldFile._make)  # by their files' names
        self._saving = trio.Lock()

    def close(self) -> None:
        self._database.close()

    async def save(self) -> None:
        async with self._saving:
            tables: list[LedgerRows[Any]] = [getattr(self, name) for name in _TABLES]
            changes = [(rows, key, rows.get(key)) for rows in tables for key in rows.unsaved]

            def write() -> None:
                with self._database.write() as txn:
                    for rows, key, value in changes:
                        digests = txn[_DIGESTS].under(rows.name.encode())
                        if value is None:
                            txn[rows.name].delete(key)
                            digests.delete(key)
                        else:
                            txn[rows.name].put(key, row := cbor.encode(value))
                            digests.put(key, _digest(key + row))

            if changes:
                await self._database.run(write, small=True, shield=True)
            for rows, key, value in changes:
                if rows.get(key) is value:
                    rows.unsaved.discard(key)
