"""Telling peers which of their programs' events have arrived, and knowing what they have told us.

A receipt covers all earlier events of the same log. It has a stream of its own, which keeps the
node's traffic out of the program's.
"""

import trio
from pydantic import Field

from ....store import Channel, Event, Kind, Post, Snapshot, Store, Topic, View
from ...contract import Digest, Service, Stream, Table, TypedProjection, Value, reacts_to
from ..contacts import Contacts, People, Trust

# Pausing this long after each acknowledgement turns a burst into a few.
PAUSE_SECONDS = 0.02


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


def peers_to_acknowledge(people: People, topics: set[Topic] | None) -> list[str]:
    """Those whose direct channels these are, unless they are blocked."""
    peers = (peer for peer in people.peers_in(topics) if peer != people.me)
    return [peer for peer in peers if people.trust(peer) is not Trust.BLOCKED]


class ReceiptWriter(Service):
    """Writes a receipt whenever a peer's events have come."""

    def __init__(self, store: Store, contacts: Contacts) -> None:
        self._store, self._contacts, self._me = store, contacts, store.me

    @reacts_to(apps=True)
    async def _acknowledge(self, topics: set[Topic] | None) -> None:
        peers = peers_to_acknowledge(self._contacts.people, topics)
        with self._store.read() as snapshot:
            posts = [post for peer in peers for post in self._due(snapshot, peer)]
        if posts:
            await self._store.write(*posts)
            await trio.sleep(PAUSE_SECONDS)

    def _due(self, snapshot: Snapshot, peer: str) -> list[Post]:
        channel = Channel.between(self._me, peer)
        return [
            RECEIPTS.post(channel, Receipt(log=log.hex(), clock=clock))
            for log, clock in snapshot.timeline.streams.tips(channel.id).items()
            if snapshot.directory.author(log) == peer
            and clock > received(snapshot, channel.id, self._me, log)
        ]
