"""Events as the views store them. `ext/envelopes.pxi` has the form of a row.

A row names its author and log by a short number, which is local to the file.
"""

from collections.abc import Iterable, Sequence

import lmdb

from ... import ext
from ...crypto import from_did, to_did
from ..database import Row, Txn
from .envelope import Event
from .names import Names


class EventRows:
    """Turns events into rows and back, within one transaction."""

    def __init__(self, txn: Txn) -> None:
        self._txn = txn

    def number(self, owner: bytes, log: bytes) -> bytes:
        return Names(self._txn["origins"]).number(owner + log)

    def encode(self, events: Sequence[Event]) -> list[bytes]:
        """They are from one log."""
        return ext.rows_of(events, self.number(from_did(events[0].author), events[0].log))

    def decode(self, rows: Iterable[Row], channel: bytes) -> list[Event]:
        """Each key ends in its event's place."""
        return ext.events_in(Event, rows, channel, self._origin)

    def _origin(self, number: bytes) -> tuple[str, bytes]:
        known: dict[bytes, tuple[str, bytes]] = self._txn.memo(("origins",))
        if number not in known:
            name = Names(self._txn["origins"]).name(number)
            if len(name) != 64:
                raise lmdb.CorruptedError("an event's origin is missing")
            known[number] = to_did(name[:32]), name[32:]
        return known[number]
