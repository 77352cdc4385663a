"""Telling those who may no longer read the owner's posts which of them have been erased.

They are not served the runs that hold the erasures, since those hold later posts too. A **recall**
goes in the direct channel instead, and names only entries that they could read.
"""

from collections.abc import Iterator

from ...crypto import from_did
from ...store import (
    Channel,
    Erasure,
    Event,
    Kind,
    Post,
    Projection,
    Run,
    Snapshot,
    Store,
    Topic,
    View,
)
from ...store.channels import CERTIFICATES, FOR_FRIENDS, PUBLISHED
from ...store.channels.erasures import RECALLS, recall_of, recalled_by
from ...store.channels.payloads import Target
from ...store.database import u64
from ...store.recalls import Readership, obey_earlier_recalls
from ..contacts import CONTACTS, Contacts, People, Trust, has_greeted
from ..policy import Action, allows
from ..rooms.holders import Holders

_ENTRY, _NEWEST = b"e", b"n"
_PER_RECALL = 500


def _key(kind: int, target: Target) -> bytes:
    return bytes([kind]) + target.log + u64(target.seq)


def erasing(people: People, channel: Channel, event: Event) -> list[Erasure | Post]:
    """An erasure, which reaches a blocked peer as a recall does if it is in their channel."""
    peer = people.by_channel.get(channel.id)
    is_blocked = peer is not None and people.trust(peer) is Trust.BLOCKED
    return [Erasure(channel, event), *[Post(channel, RECALLS, "erased", {})] * is_blocked]


class Recalled(Projection):
    """The entries that each side has recalled, and the newest recall of each of its logs."""

    name = "recalls"
    stream = RECALLS
    kinds = (Kind.DIRECT,)

    def apply(self, event: Event, view: View) -> None:
        author = from_did(event.author)
        if event.type == "recall":
            channel, targets = recalled_by(event)
            for target in targets:
                view.put(_ENTRY + author + _key(channel[0], target), b"")
        view.put(_NEWEST + author + event.log, event.id)


class Recalls:
    """Writes recalls, and keeps track of who is yet to get one."""

    def __init__(self, store: Store, contacts: Contacts) -> None:
        self._store, self._contacts, self._me = store, contacts, store.me
        self._channels = [Channel.published(kind, store.me).id for kind in PUBLISHED]
        self._readership, self._holders = Readership(store), Holders(store, "recalled")
        # Those who have not been heard to hold all of theirs.
        self.owed = frozenset[str]()
        store.engine.projections.append(Recalled())
        self._writer = store.react(self._write, CONTACTS, CERTIFICATES)
        self._reviewer = store.react(self._review, RECALLS)
        store.react(lambda _: obey_earlier_recalls(store))
        store.engine.listeners.append(self._changed)

    def _changed(self, topics: set[Topic]) -> None:
        if any(topic.channel in self._channels for topic in topics):
            self._writer.notify(None)

    def heard(self, peer: str, run: Run, count: int) -> None:
        if peer in self.owed and run.channel == Channel.between(self._me, peer).id:
            self._holders.heard(run, count)
            self._reviewer.notify(None)

    def _former_readers(self, channel: bytes) -> list[str]:
        people = self._contacts.people
        if not self._store.logs.runs_in(channel):
            return []
        with self._store.read() as snapshot:
            if channel[0] not in FOR_FRIENDS:
                blocked = (each for each in people.records if people.trust(each) is Trust.BLOCKED)
                return [each for each in blocked if has_greeted(snapshot, self._me, each)]
            met = {*people.records, *people.logs}
            out = {each for each in met if not allows(people.record(each), Action.FRIENDS)}
            return sorted(out and out & self._readership.owners(snapshot, channel))

    async def _write(self, _: object) -> None:
        if (self._me, self._store.logs.own) in self._contacts.people.revoked:
            return
        posts: list[Post] = []
        for channel in self._channels:
            if peers := self._former_readers(channel):
                await self._readership.catch_up(channel)
                with self._store.read() as snapshot:
                    posts += (post for peer in peers for post in self._due(snapshot, channel, peer))
        await self._store.write(*posts)

    def _due(self, snapshot: Snapshot, channel: bytes, peer: str) -> Iterator[Post]:
        direct = Channel.between(self._me, peer)
        done = {*snapshot.view(Recalled, direct.id).under(_ENTRY + from_did(self._me)).keys()}
        erased = self._readership.erased(snapshot, channel, peer)
        due = [target for target in erased if _key(channel[0], target) not in done]
        for start in range(0, len(due), _PER_RECALL):
            body = recall_of(channel, due[start : start + _PER_RECALL])
            yield Post(direct, RECALLS, "recall", body)

    async def _review(self, _: object) -> None:
        owed, peers = set[str](), self._contacts.people.by_channel
        with self._store.read() as snapshot:
            for channel in peers.keys() & snapshot.timeline.channels(RECALLS):
                rows = snapshot.view(Recalled, channel).under(_NEWEST + from_did(self._me)).scan()
                ids = (id for log, id in rows if log not in self._store.logs.forked)
                if not all(map(self._holders.have, snapshot.timeline.many(ids))):
                    owed.add(peers[channel])
        if frozenset(owed) != self.owed:
            self.owed = frozenset(owed)
            self._contacts.refresh()
