"""Telling peers which of their messages have arrived. An ack covers all earlier ones of its log."""

import trio

from ....store import Channel, Post, Snapshot, Store, Topic
from ...contract import Service, provides, reacts_to
from ...core.contacts import Contacts
from ...core.delivery import ACK, CHAT_STREAM, PAUSE_SECONDS, Deliveries, peers_to_acknowledge
from .conversations import ConversationReader


class AckWriter(Service):
    """Writes an ack whenever a peer's messages have come, and reads the peer's."""

    def __init__(self, store: Store, contacts: Contacts) -> None:
        self._store, self._contacts, self._me = store, contacts, store.me

    @provides(Deliveries.acknowledged)
    def _acknowledged(self, snapshot: Snapshot, channel: bytes, log: bytes) -> bytes:
        return ConversationReader(snapshot, self._me, channel).acknowledged(log)

    @reacts_to(CHAT_STREAM)
    async def _acknowledge(self, topics: set[Topic] | None) -> None:
        peers = peers_to_acknowledge(self._contacts.people, topics)
        with self._store.read() as snapshot:
            posts = [
                Post(channel, CHAT_STREAM, ACK, {}, id)
                for channel in (Channel.between(self._me, peer) for peer in peers)
                for id in ConversationReader(snapshot, self._me, channel.id).unacknowledged()
            ]
        if posts:
            await self._store.write(*posts)
            await trio.sleep(PAUSE_SECONDS)
