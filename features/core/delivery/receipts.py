"""Telling peers which of their programs' events have arrived, and knowing what they have told us.

A receipt covers all earlier events of the same log. It has a stream of its own, which keeps the
node's traffic out of the program's.
"""

from pydantic import Field

from ....store import Channel, Event, Kind, Post, Run, Snapshot, Store, Topic, View
from ....store.channels import CERTIFICATES, is_app_stream
from ...contract import (
    Digest,
    Service,
    Stream,
    Table,
    TypedProjection,
    Value,
    on_append,
    on_change,
    reacts_to,
)
from ..contacts import Contacts
from .acknowledging import Acknowledger


class Receipt(Value):
    """Says that the events of a log have arrived, up to this clock."""

    log: Digest
    clock: int = Field(ge=0, lt=1 << 63)


RECEIPTS = Stream("kith.receipts", [Kind.DIRECT], {"receipt": Receipt})
# By the owner who has them, and the log that they are from.
_CLOCKS = Table("clocks", int)


class Receipts(TypedProjection):
    """How far each side of a direct channel has acknowledged each log of the other."""

    name = "receipts"
    events = RECEIPTS
    version = 2

    def update(self, event: Event, body: Receipt, view: View) -> None:
        clocks, key = _CLOCKS(view), (event.author, body.log)
        clocks[key] = max(body.clock, clocks.get(key) or 0)


def received(snapshot: Snapshot, channel: bytes, by: str, log: bytes) -> int:
    """The clock up to which an owner has acknowledged a log's events."""
    return _CLOCKS(snapshot.view(Receipts, channel)).get((by, log.hex())) or 0


class ReceiptWriter(Service):
    """Writes a receipt whenever a peer's events have come."""

    def __init__(self, store: Store, contacts: Contacts) -> None:
        self._store, self._me = store, store.me
        self._acknowledger = Acknowledger(store, contacts, self._due)
        # The direct channels in which other devices' entries are on their way into the views.
        self._arriving: set[bytes] = set()

    @on_append()
    def _stored(self, runs: set[Run]) -> None:
        for log, channel in runs:
            if channel[0] == Kind.DIRECT and log != self._store.logs.own:
                self._arriving.add(channel)

    @on_change()
    def _admitted(self, topics: set[Topic]) -> None:
        """Only others' events wake the reactor, so that an own append does not."""
        if self._arriving:
            came = {c for c, stream in topics if c in self._arriving and is_app_stream(stream)}
            self._look_again(came)
            if not self._store.engine.follower.behind:
                self._arriving.clear()

    def _look_again(self, channels: set[bytes]) -> None:
        # Under a name that the reactor wants, and that no step of a direct channel has.
        if channels:
            self._acknowledge.notify({Topic(channel, CERTIFICATES) for channel in channels})

    @reacts_to(CERTIFICATES)
    async def _acknowledge(self, topics: set[Topic] | None) -> None:
        # A certificate lets in all that its log has sent before it.
        is_certified = any(channel[0] != Kind.DIRECT for channel, _ in topics or ())
        self._look_again(await self._acknowledger.acknowledge(None if is_certified else topics))

    def _due(self, snapshot: Snapshot, peer: str) -> list[Post]:
        channel = Channel.between(self._me, peer)
        return [
            RECEIPTS.post(channel, Receipt(log=log.hex(), clock=clock))
            for log, clock in snapshot.timeline.streams.tips(channel.id).items()
            if snapshot.directory.author(log) == peer
            and clock > received(snapshot, channel.id, self._me, log)
        ]
