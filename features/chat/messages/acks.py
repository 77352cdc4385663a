"""Telling peers which of their messages have arrived. An ack covers all earlier ones of its log."""

from ....store import Channel, Post, Snapshot, Store, Topic
from ...contract import Service, provides, reacts_to
from ...core.contacts import Contacts
from ...core.delivery import ACK, CHAT_STREAM, Acknowledger, Deliveries
from .conversations import ConversationReader


class AckWriter(Service):
    """Writes an ack whenever a peer's messages have come, and reads the peer's."""

    def __init__(self, store: Store, contacts: Contacts) -> None:
        self._me, self._acknowledger = store.me, Acknowledger(store, contacts, self._due)

    @provides(Deliveries.acknowledged)
    def _acknowledged(self, snapshot: Snapshot, channel: bytes, log: bytes) -> bytes:
        return ConversationReader(snapshot, self._me, channel).acknowledged(log)

    @reacts_to(CHAT_STREAM)
    async def _acknowledge(self, topics: set[Topic] | None) -> None:
        if held := await self._acknowledger.acknowledge(topics):
            self._acknowledge.notify({Topic(channel, CHAT_STREAM) for channel in held})

    def _due(self, snapshot: Snapshot, peer: str) -> list[Post]:
        channel = Channel.between(self._me, peer)
        ids = ConversationReader(snapshot, self._me, channel.id).unacknowledged()
        return [Post(channel, CHAT_STREAM, ACK, {}, id) for id in ids]
