"""Obeying the recalls that come as questions.

Each is kept as an event in `self`, so that it holds after a rebuild and on the other devices.
"""

from collections.abc import Iterator

from ....base import cbor
from ....store import Channel, Post, Run, Store
from ....store.channels import PUBLISHED
from ....store.channels.erasures import RECALLS, Recall
from ....store.recalls import still_held
from ....sync import Peer
from ...contract import Service, provides, reacts_to
from ..contacts import Contacts, People
from ..peers import Peers

TOPIC = "recall"
# Of each of an author's five channels, so that a question fits a frame.
MAX_RECALLED = 9000
_MAX_RUNS, _PER_EVENT = 1024, 500


def recall_events(to: Channel, recall: Recall) -> Iterator[Post]:
    for start in range(0, len(recall.targets), _PER_EVENT):
        part = recall._replace(targets=recall.targets[start : start + _PER_EVENT])
        yield Post(to, RECALLS, "recall", part.body)


def owner_of(people: People, peer: Peer) -> str | None:
    """None for a device that is unknown or revoked."""
    owner = people.devices.get(peer.device)
    return None if (owner, peer.device) in people.revoked else owner


class ReceivedRecalls(Service):
    """Erases the entries that their author's device names."""

    def __init__(self, store: Store, contacts: Contacts) -> None:
        self._store, self._contacts = store, contacts
        self._due: dict[Run, tuple[str, set[int]]] = {}  # its author, and sequence numbers

    @provides(Peers.answer_question, TOPIC)
    @provides(Peers.answer_stranger, TOPIC)
    async def answer(self, peer: Peer, question: bytes) -> bytes | None:
        me, people = self._store.me, self._contacts.people
        if (author := owner_of(people, peer)) in (None, me):
            return None
        channels = {Channel.published(kind, author).id for kind in PUBLISHED}
        channels.add(Channel.between(me, author).id)
        for each in cbor.array(cbor.decode(question), 1, _MAX_RUNS):
            log, channel, seqs = cbor.array(each, 3)
            run = Run(cbor.blob(log, 32), cbor.blob(channel, 32))
            if run.channel in channels and people.authors.get(run.log) == author:
                self._due[run] = author, {*map(cbor.uint, cbor.array(seqs, 1, MAX_RECALLED))}
                self._erase.wake()
        await self._store.engine.stepped.until(lambda: not self._due)
        return b""

    @reacts_to()
    async def _erase(self, _: object) -> None:
        store = self._store
        for run, due in [*self._due.items()]:
            author, seqs = due
            recall = Recall(author, run.channel, await still_held(store, run, seqs))
            await store.write(*recall_events(Channel.own(store.me), recall))
            if self._due[run] is due:
                del self._due[run]
