"""Giving the pieces of files to the peers who may have them."""

from collections.abc import Callable, Sequence
from functools import partial

from ....base import cbor
from ....base.tasks import ThreadQueue
from ....store import Event, Store
from ....store.log import Damaged
from ....sync import Peer
from ....sync.questions import Answerer
from ...contract import Service, provides
from ..access import Access, Credential
from ..contacts import Contacts
from ..peers import Peers
from ..places import Places
from .transfer import CHUNK, HASHES

# Whether a peer may have the files that are attached in any of these channels.
MayHave = Callable[[Peer, set[bytes]], bool]


def events_attaching(store: Store, id: bytes) -> Sequence[Event]:
    """Those with a file whose id begins so, void ones included."""
    with store.read() as snapshot:
        return [*snapshot.timeline.attaching(id), *store.void.attaching(snapshot, id)]


class FileServer(Service):
    """Answers peers' questions for a file's hashes and chunks."""

    def __init__(self, store: Store, contacts: Contacts, places: Places, access: Access) -> None:
        self._store, self._contacts, self._places, self._access = store, contacts, places, access
        self._reading = ThreadQueue()
        self.served = 0  # bytes, since the node started

    def may_have(self, peer: Peer, channels: set[bytes]) -> bool:
        owner = Credential.of(peer).owner
        is_member = any(self._places.has_member(channel, owner) for channel in channels)
        return is_member and not self._access.is_revoked(peer)

    def answerers(self, may_have: MayHave) -> dict[str, Answerer]:
        """By topic, for a replicator whose peers are not owners' devices."""
        return {topic: partial(self._serve, topic, may_have) for topic in (HASHES, CHUNK)}

    @provides(Peers.answer_question, HASHES)
    async def _serve_hashes(self, peer: Peer, body: bytes) -> bytes | None:
        return await self._serve(HASHES, self.may_have, peer, body)

    @provides(Peers.answer_question, CHUNK)
    async def _serve_chunk(self, peer: Peer, body: bytes) -> bytes | None:
        return await self._serve(CHUNK, self.may_have, peer, body)

    async def _serve(self, topic: str, may_have: MayHave, peer: Peer, body: bytes) -> bytes | None:
        id, number = cbor.array(cbor.decode(body), 2)
        blob = self._store.blobs.held.get(cbor.blob(id, 32))
        if not blob or not blob.is_whole:
            return None
        # A thief may have attached a file in order to be sent it.
        revoked, events = self._contacts.people.revoked, events_attaching(self._store, id)
        valid = (e for e in events if type(e) is Event or (e.author, e.log) not in revoked)
        if not may_have(peer, {event.channel for event in valid}):
            return None
        count, read = (blob.chunks, blob.sealed) if topic == CHUNK else (blob.pages, blob.page)
        try:
            piece = await self._reading.run(partial(read, cbor.uint(number, count)))
        except Damaged:
            self._store.blobs.report(blob)
            return None
        self.served += len(piece)
        return piece
