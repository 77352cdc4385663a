"""How often an entry crosses, where several peers could forward it."""

import itertools
from collections import Counter

from kithmesh.features.network.connections.neighbours import NEIGHBOURS, neighbours
from kithmesh.store import Batch, Draft
from kithmesh.sync import Peer, Session, Share, frames
from kithmesh.sync.sources import Sources

from ..helpers import A, own, payloads


class Web:
    """Logs joined by sessions, with no I/O. `silent` are those whose batches are never sent."""

    def __init__(self, nodes, pairs):
        self.sessions, self.crossings, self.silent = {}, Counter(), set()
        self.sources = {logs: Sources(logs) for logs in nodes}
        self.policy = Share({logs.own: [A] for logs in nodes})
        for logs in nodes:
            logs.listeners.append(lambda runs, logs=logs: self.changed(logs, runs))
        for pair in pairs:
            for one, other in itertools.permutations(pair):
                self.sessions[one, other] = Session(
                    one, self.policy, Peer(other.own), self.sources[one]
                )

    def changed(self, logs, runs):
        for run in runs:
            self.sources[logs].review(run)
            for (one, _), session in self.sessions.items():
                if one is logs:
                    session.changed(run)

    def cut(self, *pair):
        for key in itertools.permutations(pair):
            self.sessions.pop(key).close()

    async def pump(self):
        for _ in range(1000):
            said = [(pair, frame) for pair, s in self.sessions.items() if (frame := s.next_frame())]
            if not said:
                return
            for (one, other), frame in said:
                if isinstance(frame, Batch) and one in self.silent:
                    continue
                session = self.sessions[other, one]
                if batch := session.receive(frames.decode(frames.encode(frame))):
                    self.crossings.update(e.payload for e in batch.span.entries() if e.payload)
                    await other.accept(batch.verify())
                    session.stored()
        raise AssertionError("they never fall silent")


async def write(web, logs, *numbers):
    for number in numbers:
        await logs.append(Draft(A, [b"%d" % number]))
        await web.pump()


async def test_an_entry_comes_to_each_member_once_however_many_links_there_are(create):
    nodes = author, *others = [create() for _ in range(6)]
    web = Web(nodes, itertools.combinations(nodes, 2))
    await write(web, author, 0, 1)
    assert web.crossings[b"1"] == 5
    for other in others[1:]:
        web.cut(author, other)
    await write(web, author, 2, 3)
    assert web.crossings[b"3"] == 5
    assert all(payloads(logs, own(author)) == [b"0", b"1", b"2", b"3"] for logs in others)


async def test_a_source_that_offers_and_never_delivers_is_passed_over(create):
    nodes = author, lazy, honest, reader = [create() for _ in range(4)]
    web = Web(nodes, [(author, lazy), (lazy, reader), (author, honest), (honest, reader)])
    web.silent.add(lazy)
    await write(web, author, 0)
    assert payloads(reader, own(author)) == []
    for _ in range(2):
        web.sessions[reader, honest].tick(heard=True)
    await web.pump()
    assert payloads(reader, own(author)) == [b"0"]


async def test_what_an_author_withholds_from_one_member_comes_from_another(create):
    nodes = author, other, reader = [create() for _ in range(3)]
    web = Web(nodes, itertools.combinations(nodes, 2))
    await write(web, author, 0)
    web.sessions[author, reader].changed = lambda run: None
    await write(web, author, 1)
    web.sessions[other, reader].tick(heard=True)
    await web.pump()
    assert payloads(reader, own(author)) == [b"0", b"1"]


def test_those_of_a_large_room_who_run_are_one_mesh_with_few_links():
    members = [f"{n:03}" for n in range(100)]
    for running in (members, members[::7], members[40:42]):
        dialled = {
            me: {*neighbours(me, members, running.__contains__)} & {*running} for me in running
        }
        assert max(map(len, dialled.values())) <= NEIGHBOURS
        reached = {running[0]}
        for _ in running:
            reached |= {other for me in reached for other in dialled[me]}
        assert reached == {*running}
