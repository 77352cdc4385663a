"""The replicator of a node's own logs, with ports for the features that talk to peers."""

from collections.abc import Sequence

from ...crypto import SigningKey
from ...store import Store
from ...sync import Peer, Replicator, Session
from ..contract import Feature, Service, multiport
from .access import Access, Credential


class Peers(Replicator, Service):
    """Replicates with whoever is connected, as far as `Access` allows. It dials nobody itself."""

    def __init__(self, store: Store, access: Access) -> None:
        super().__init__(
            store.logs,
            access,
            answerers=self.answer_question.by_key,
            doormen=self.answer_stranger.by_key,
        )
        self._store, self._access = store, access

    @multiport
    async def answer_question(self, peer: Peer, body: bytes, /) -> bytes | None:
        """Answers a connected peer, or with None refuses to. Keyed by the question's topic."""

    @multiport
    async def answer_stranger(self, peer: Peer, body: bytes, /) -> bytes | None:
        """Answers the one question of a caller who shows no credential. Keyed by its topic."""

    @multiport
    def on_greeting(self, peer: Peer, /) -> None:
        """Called when a connection has begun."""

    def greeted(self, peer: Peer) -> None:
        self.on_greeting(peer)

    def former_keys(self) -> Sequence[SigningKey]:
        return self._store.device.former_keys

    def live_sessions(self) -> list[Session]:
        """The sessions, without those of revoked devices, which connect only to be told so."""
        return [each for each in self.sessions if not self._access.is_revoked(each.peer)]

    def online(self) -> set[str]:
        """The owners who have a device connected."""
        return {Credential.of(session.peer).owner for session in self.live_sessions()}


FEATURE = Feature("peers", services=[Peers])
