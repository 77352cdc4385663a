"""Telling those who may no longer read the owner's posts which of them have been erased.

They are not served the runs that hold the erasures, since those hold later posts too. A **recall**
names only the erased entries that they could read, and travels in two ways:

- As an event in the direct channel, which mailboxes and bundles carry too.
- As a question, for those whom that channel does not reach: one who takes no more of it, and one
  who is blocked. A blocked caller gets the question in place of a hello, and nothing else.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress

import trio

from ....base import cbor
from ....base.errors import Unavailable
from ....store import Channel, Event, Kind, Post, Run, Snapshot, Store, Topic, View
from ....store.channels import CERTIFICATES, FOR_FRIENDS, KEYS, PUBLISHED, VOID
from ....store.channels.erasures import RECALLS, Recall
from ....store.recalls import Readership, still_held
from ....sync import Peer, Questions
from ...contract import Service, Stream, Table, TypedProjection, on_change, provides, reacts_to
from ..access import Access
from ..contacts import CONTACTS, GREETINGS, Contacts, People, Trust, has_greeted
from ..peers import Peers
from ..policy import Action, allows
from ..rooms import DeliveredCounts

TOPIC = "recall"
# Of each of an author's five channels, so that a question fits a frame.
MAX_RECALLED = 9000
_MAX_RUNS, _PER_EVENT = 1024, 500
_ANSWER_SECONDS = 5


class _RecallEvents(Stream[Recall]):
    """The store, which obeys recalls, has their format."""

    def decode(self, event: Event) -> Recall:
        return Recall.of(event)

    def post(self, channel: Channel, body: Recall, **_: object) -> Post:
        return Post(channel, self.name, "recall", body.body)


EVENTS = _RecallEvents(RECALLS, (Kind.DIRECT, Kind.SELF), {"recall": Recall})
# Keys only: the author, the kind of the entry's channel, its log and its sequence number.
_ENTRIES = Table("entries", bytes)
# The id of the newest recall, by its author and log.
_NEWEST = Table("newest", bytes)


def _recall_events(to: Channel, recall: Recall) -> Iterator[Post]:
    for start in range(0, len(recall.targets), _PER_EVENT):
        part = recall._replace(targets=recall.targets[start : start + _PER_EVENT])
        yield EVENTS.post(to, part)


def _owner_of(people: People, peer: Peer) -> str | None:
    """None for a device that is unknown or revoked."""
    owner = people.devices.get(peer.device)
    return None if (owner, peer.device) in people.revoked else owner


def _question(recalls: Sequence[Recall]) -> bytes:
    seqs: dict[Run, list[int]] = defaultdict(list)
    for recall in recalls:
        for target in recall.targets[-MAX_RECALLED:]:
            seqs[Run(target.log, recall.channel)].append(target.seq)
    return cbor.encode([[*run, some] for run, some in seqs.items()])


class Recalled(TypedProjection):
    """The entries that each side has recalled, and the newest recall of each of its logs."""

    name = "recalls"
    events = EVENTS
    version = 3

    def update(self, event: Event, body: Recall, view: View) -> None:
        if event.channel[0] == Kind.SELF:
            return  # one that was received, which need only be well formed
        for target in body.targets:
            _ENTRIES(view)[event.author, body.channel[:1], target.log, target.seq] = b""
        _NEWEST(view)[event.author, event.log] = event.id


class Recalls(Service):
    """Sends the owner's recalls until they have arrived."""

    def __init__(self, store: Store, contacts: Contacts, peers: Peers) -> None:
        self._store, self._contacts, self._peers, self._me = store, contacts, peers, store.me
        self._published = [Channel.published(kind, store.me).id for kind in PUBLISHED]
        self._readership, self._holders = Readership(store), DeliveredCounts(store, "recalled")
        # Those who are not blocked, and have not been heard to hold all of theirs.
        self.owed = frozenset[str]()
        # By former reader: all that they are to erase.
        self.questions: dict[str, bytes] = {}
        self._watched = {*self._published}

    # An erasure is announced as void writing. Keys and greetings say who could read it.
    @on_change(VOID, KEYS, GREETINGS)
    def _changed(self, topics: set[Topic]) -> None:
        if any(topic.channel in self._watched for topic in topics):
            self._write.wake()

    @provides(Access.parting_question)
    def _question_for(self, owner: str) -> tuple[str, bytes] | None:
        return (TOPIC, self.questions[owner]) if owner in self.questions else None

    @provides(Access.on_holding)
    def heard(self, peer: str, run: Run, count: int) -> None:
        if peer in self.owed and run.channel == Channel.between(self._me, peer).id:
            self._holders.heard(run, count)
            self._review.wake()

    def _former_readers(self) -> dict[bytes, list[str]]:
        """Who has lost each channel. One who is blocked has lost the direct channel too."""
        people, runs_in = self._contacts.people, self._store.logs.runs_in
        met = sorted({*people.records, *people.logs})
        outsiders = [each for each in met if not allows(people.record(each), Action.FRIENDS)]
        blocked = [each for each in outsiders if people.trust(each) is Trust.BLOCKED]
        readers = {Channel.between(self._me, each).id: [each] for each in blocked}
        self._watched = {*self._published, *readers}
        with self._store.read() as snapshot:
            for channel in filter(runs_in, self._published) if outsiders else ():
                if channel[0] in FOR_FRIENDS:
                    had_keys = self._readership.owners(snapshot, channel)
                    readers[channel] = [each for each in outsiders if each in had_keys]
                else:
                    readers[channel] = [p for p in blocked if has_greeted(snapshot, self._me, p)]
        return {channel: peers for channel, peers in readers.items() if peers}

    @reacts_to(CONTACTS, CERTIFICATES)
    async def _write(self, _: object) -> None:
        if self._contacts.is_this_device_revoked:
            self.questions = {}
            return
        due: dict[str, list[Recall]] = defaultdict(list)
        for channel, peers in self._former_readers().items():
            await self._readership.catch_up(channel)
            with self._store.read() as snapshot:
                for peer in peers:
                    if erased := [*self._readership.erased(snapshot, channel, peer)]:
                        due[peer].append(Recall(self._me, channel, erased))
        self.questions = {peer: _question(recalls) for peer, recalls in due.items()}
        with self._store.read() as snapshot:
            posts = [post for each in due.items() for post in self._unwritten(snapshot, *each)]
        await self._store.write(*posts)
        self._review.wake()

    def _unwritten(self, snapshot: Snapshot, peer: str, recalls: list[Recall]) -> Iterator[Post]:
        if self._contacts.people.trust(peer) is Trust.BLOCKED:
            return
        direct = Channel.between(self._me, peer)
        entries = _ENTRIES(snapshot.view(Recalled, direct.id))
        for recall in (each for each in recalls if each.channel in self._published):
            done = {key[2:] for key, _ in entries.items(self._me, recall.channel[:1])}
            new = [each for each in recall.targets if (each.log, each.seq) not in done]
            yield from _recall_events(direct, recall._replace(targets=new))

    @reacts_to(RECALLS)
    async def _review(self, _: object) -> None:
        owed, people = dict[str, list[Event]](), self._contacts.people
        with self._store.read() as snapshot:
            for channel in people.by_channel.keys() & snapshot.timeline.channels(RECALLS):
                rows = _NEWEST(snapshot.view(Recalled, channel)).items(self._me)
                ids = (id for (_, log), id in rows if log not in self._store.logs.forked)
                newest, peer = snapshot.timeline.many(ids), people.by_channel[channel]
                if people.trust(peer) is not Trust.BLOCKED and not all(
                    map(self._holders.have, newest)
                ):
                    owed[peer] = newest
        if frozenset(owed) != self.owed:
            self.owed = frozenset(owed)
            self._contacts.refresh()
        async with trio.open_nursery() as nursery:
            for questions in self._peers.questions if owed else ():
                if (peer := _owner_of(people, questions.peer)) in owed and peer in self.questions:
                    nursery.start_soon(self._ask, questions, peer, owed[peer])

    async def _ask(self, questions: Questions, peer: str, newest: list[Event]) -> None:
        with trio.move_on_after(_ANSWER_SECONDS), suppress(Unavailable):
            if await questions.ask(TOPIC, self.questions.get(peer, b"")) is not None:
                for event in newest:
                    self.heard(peer, Run(event.log, event.channel), event.seq + 1)


class ReceivedRecalls(Service):
    """Obeys the recalls that come as questions from their author's device.

    Each is kept as an event in `self`, so that it holds after a rebuild and on the other devices.
    """

    def __init__(self, store: Store, contacts: Contacts) -> None:
        self._store, self._contacts = store, contacts
        self._due: dict[Run, tuple[str, set[int]]] = {}  # its author, and sequence numbers

    @provides(Peers.answer_question, TOPIC)
    @provides(Peers.answer_stranger, TOPIC)
    async def answer(self, peer: Peer, question: bytes) -> bytes | None:
        me, people = self._store.me, self._contacts.people
        if (author := _owner_of(people, peer)) in (None, me):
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
            await store.write(*_recall_events(Channel.own(store.me), recall))
            if self._due[run] is due:
                del self._due[run]
