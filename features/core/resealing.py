"""Giving the channels' keys to devices that have come since those keys were made."""

from collections.abc import Collection

from ...crypto import Certificate
from ...store import Channel, Snapshot, Store, Topic
from ...store.channels import CERTIFICATES, FOR_FRIENDS, KEYS, MEMBERS
from ...store.log import Retired
from ...store.resealing import Resealing
from ...sync import Peer
from ..contract import Feature, Service, provides, reacts_to
from .access import Credential
from .contacts import Contacts, People
from .peers import Peers
from .policy import Action, allows
from .rooms import Rooms


class Resealer(Service):
    """Seals each key to every device that may read its channel, and lacks it."""

    def __init__(self, store: Store, rooms: Rooms, peers: Peers) -> None:
        self._store, self._rooms, self._peers = store, rooms, peers
        self._certificates: set[Certificate] = set()  # those known when one last came

    def friends(self, snapshot: Snapshot, people: People | None = None) -> list[str]:
        """Who may read the owner's posts for friends, by default as this very snapshot has it."""
        store, records = self._store, (people or People(snapshot, self._store.me, set())).records
        friends = [peer for peer, record in records.items() if allows(record, Action.FRIENDS)]
        # A restored home's book may still have some whom its original has dropped.
        others = [each for each in store.former if each not in store.replaced]
        dropped = Resealing(snapshot, store.logs, store.me, ()).dropped_by(others, friends)
        return [each for each in friends if each not in dropped]

    @provides(Contacts.people_changed)
    def _look_at_friends(self) -> None:
        ids = (Channel.published(kind, self._store.me).id for kind in FOR_FRIENDS)
        self.review.notify({Topic(id, KEYS) for id in ids if self._store.logs.runs_in(id)})

    @provides(Peers.on_greeting)
    def _look_at_shared_rooms(self, peer: Peer) -> None:
        rooms = self._rooms.known.with_owner(owner := Credential.of(peer).owner)
        self.review.notify({Topic(held.id, MEMBERS) for held in rooms if owner in held.members})

    @reacts_to(CERTIFICATES, KEYS, MEMBERS)
    async def review(self, topics: set[Topic] | None) -> None:
        await self.reseal(self._peers.online(), None if topics is None else self._channels(topics))

    def _channels(self, topics: set[Topic]) -> set[bytes] | None:
        """Those in which someone may now lack a key. None for all."""
        me, channels = self._store.me, {topic.channel for topic in topics}
        if certified := {channel for channel, stream in topics if stream == CERTIFICATES}:
            if me in (owners := self._owners_of(certified)):
                return None
            channels.update(Channel.published(kind, me).id for kind in FOR_FRIENDS)
            for owner in owners:
                channels.add(Channel.between(me, owner).id)
                channels.update(held.id for held in self._rooms.known.with_owner(owner))
        return channels

    def _owners_of(self, certified: set[bytes]) -> set[str]:
        """Whose devices have changed, given the channels in which certificates have."""
        with self._store.read() as snapshot:
            before, self._certificates = self._certificates, {*snapshot.directory.certificates()}
        # One from a card is written in `self`, and that does not say whose it is.
        return {
            each.address
            for each in self._certificates
            if each not in before or Channel.public(each.address).id in certified
        }

    async def reseal(self, nearby: Collection[str], channels: set[bytes] | None = None) -> None:
        """In these channels, or in all. `nearby` are the owners who are about to be sent them."""
        store = self._store
        with store.read() as snapshot:
            if snapshot.directory.is_revoked(store.me, store.logs.own):
                return
            resealing = Resealing(snapshot, store.logs, store.me, nearby)
            drafts = list(resealing.drafts(channels, self.friends))
        try:
            await store.append(drafts)
        except Retired:
            # The heir's certificate brings this round again.
            await store.succession.ensure()


FEATURE = Feature("resealing", services=[Resealer])
