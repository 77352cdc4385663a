"""Telling peers what has arrived, and knowing what they have told us.

A message is acknowledged by an `ack`. A program's event is by a receipt, which keeps the node's
own traffic out of its stream. Either covers all earlier ones of the same log.
"""

import trio
from pydantic import Field

from ...store import Channel, Event, Kind, Post, Projection, Snapshot, Store, Topic, View
from ...store.database import u64
from ..contacts import Contacts, Trust
from ..pages import Value
from .conversations import STREAM, Reader
from .values import ACK

RECEIPTS = "kith.receipts"
# Pausing this long after each turns a burst into a few.
_PAUSE_SECONDS = 0.02


class Receipt(Value):
    log: str = Field(pattern="^[0-9a-f]{64}$")
    clock: int = Field(ge=0, lt=1 << 63)


class Receipts(Projection):
    name = "receipts"
    stream = RECEIPTS
    kinds = (Kind.DIRECT,)

    def apply(self, event: Event, view: View) -> None:
        receipt = Receipt.model_validate(event.body)
        key = event.author.encode() + bytes.fromhex(receipt.log)
        view.put(key, max(u64(receipt.clock), view.get(key) or b""))


def _received(snapshot: Snapshot, channel: bytes, by: str, log: bytes) -> int:
    return snapshot.view(Receipts, channel).number(by.encode() + log)


def are_delivered(snapshot: Snapshot, events: list[Event], me: str, to: str) -> list[bool]:
    """For own events of one direct channel."""
    channel, logs = events[0].channel, {event.log for event in events}
    reader = Reader(snapshot, me, channel)
    acked = {log: reader.acknowledged(log) for log in logs}
    received = {log: _received(snapshot, channel, to, log) for log in logs}
    return [
        e.clock <= received[e.log] if e.stream else e.clock.to_bytes(8) + e.id <= acked[e.log]
        for e in events
    ]


class Acknowledger:
    def __init__(self, store: Store, contacts: Contacts) -> None:
        self._store, self._contacts, self._me = store, contacts, store.me
        store.engine.projections.append(Receipts())
        store.react(self._acknowledge, STREAM, apps=True)

    async def _acknowledge(self, topics: set[Topic] | None) -> None:
        people = self._contacts.people
        peers = [
            peer for peer in people.peers_in(topics) if people.trust(peer) is not Trust.BLOCKED
        ]
        with self._store.read() as snapshot:
            posts = [
                post for peer in peers if peer != self._me for post in self._due(snapshot, peer)
            ]
        if posts:
            await self._store.write(*posts)
            await trio.sleep(_PAUSE_SECONDS)

    def _due(self, snapshot: Snapshot, peer: str) -> list[Post]:
        channel = Channel.between(self._me, peer)
        newest = Reader(snapshot, self._me, channel.id).unacknowledged()
        receipts = [
            Receipt(log=log.hex(), clock=clock).model_dump()
            for log, clock in snapshot.timeline.streams.tips(channel.id).items()
            if snapshot.directory.author(log) == peer
            and clock > _received(snapshot, channel.id, self._me, log)
        ]
        return [
            *(Post(channel, STREAM, ACK, {}, id) for id in newest),
            *(Post(channel, RECEIPTS, "receipt", body) for body in receipts),
        ]
