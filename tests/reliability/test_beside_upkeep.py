"""Appends, erasures, late events and reads, all while a home is rebuilt or compacted."""

import random

import pytest
import trio

from kithmesh.api import NewEvent, Projection
from kithmesh.api.testing import open_mesh
from kithmesh.store import Run, copying
from kithmesh.store.projections import rebuilding

from ..features.apps import view
from ..helpers import files_holding, until

TYPES = ("a", "b", "c")
_LEAST_ACTS, _MOST_ACTS = 20, 60


class Words(Projection):
    """Each part's words, in the order of the stream."""

    name, stream, partition = "words", "s", "part"

    def apply(self, event, view):
        view.setdefault(event.body["part"], []).append(event.body["word"])


class AllWords(Words):
    name, partition = "all words", None


@pytest.fixture(autouse=True)
def many_slices(monkeypatch):
    """So that a small home's upkeep gives way as often as a large one's."""
    monkeypatch.setattr(copying, "_SLICE_ROWS", 40)
    monkeypatch.setattr(rebuilding, "_SLICE_WORK", 40)
    monkeypatch.setattr(rebuilding, "_FOLDED_WORK", 40)


async def read(node, in_, after=None, **options):
    """All the events from a cursor on, and the cursor after them."""
    events = []
    while True:
        page = await node.streams.read("s", in_=in_, after=after, **options)
        events, after = events + page.items, page.cursor
        if page.next is None:
            return events, after


class Story:
    """Alice and Bob write in their direct stream, and Alice follows it by one cursor."""

    def __init__(self, mesh, seed):
        self.mesh, self.draw = mesh, random.Random(seed)
        self.written, self.erased = {"alice": [], "bob": []}, []
        self.cursor, self.came, self.went = None, [], []
        self._count = 0

    def _event(self):
        self._count += 1
        body = {"part": self.draw.choice("xyz"), "word": f"word-{self._count:05}"}
        return NewEvent(type=self.draw.choice(TYPES), body=body)

    async def append(self, name, count=1):
        events = [self._event() for _ in range(count)]
        peer = "bob" if name == "alice" else "alice"
        self.written[name] += await self.mesh[name].streams.append_batch("s", events, in_=peer)

    async def erase(self, name):
        event = self.written[name].pop(self.draw.randrange(len(self.written[name])))
        await self.mesh[name].streams.erase("s", event.id)
        self.erased.append(event)

    async def follow(self):
        events, self.cursor = await read(self.mesh["alice"], "bob", self.cursor, limit=1000)
        for event in events:
            (self.went if event.erased else self.came).append(event.id)

    async def act(self):
        name = self.draw.choice(["alice", "alice", "bob"])
        await (self.append if self.draw.random() < 0.7 else self.erase)(name)
        await self.follow()

    async def check(self):
        await self.mesh.settle()
        await self.follow()
        kept = {event.id: event.body for events in self.written.values() for event in events}
        gone = {event.id for event in self.erased}
        assert sorted(id for id in self.came if id not in gone) == sorted(kept)
        assert len(set(self.came)) == len(self.came) and sorted(self.went) == sorted(gone)
        for name, peer in (("alice", "bob"), ("bob", "alice")):
            node, words = self.mesh[name], {}
            events = [e for e in (await read(node, peer, limit=1000))[0] if not e.erased]
            assert {event.id: event.body for event in events} == kept
            for event in events:
                words.setdefault(event.body["part"], []).append(event.body["word"])
            assert await view(node, "words", peer) == await view(node, "all words", peer) == words
            assert (await node.logs.verify()).ok and node.status().crashes == []


async def told_beside(mesh, work, seed):
    """A story in which Bob's first events reach Alice late, while she is at the work."""
    story, alice, done = Story(mesh, seed), mesh["alice"], trio.Event()

    async def upkeep():
        await getattr(alice.logs, work)()
        done.set()

    mesh.partition(alice)
    await story.append("bob", 65)
    await story.append("alice", 120)
    await story.follow()
    async with trio.open_nursery() as nursery:
        nursery.start_soon(upkeep)
        for acts in range(_MOST_ACTS):
            if acts == 4:
                mesh.heal()
            elif acts >= _LEAST_ACTS and done.is_set():
                break
            await story.act()
            # Spreads the acts over all the phases of the work.
            for _ in range(story.draw.randrange(30)):
                await trio.lowlevel.checkpoint()
    return story


@pytest.mark.parametrize(("work", "seed"), [("rebuild", 0), ("compact", 1)])
async def test_nothing_is_lost_or_repeated_and_a_cursor_holds(work, seed):
    async with open_mesh("alice", "bob", projections=[Words, AllWords]) as mesh:
        story = await told_beside(mesh, work, seed)
        await story.check()
        arrived, _ = await read(mesh["alice"], "bob", "0", limit=1000)
        alice = await mesh.restart("alice")
        await story.act()
        await story.check()
        again, _ = await read(alice, "bob", "0", limit=1000)
        gone = {event.id for event in story.erased}
        before = [event.id for event in arrived if event.id not in gone]
        assert [event.id for event in again if event.id not in gone][: len(before)] == before


async def test_what_is_erased_during_a_compaction_is_in_no_file_after_the_next():
    async with open_mesh("alice", "bob", projections=[Words, AllWords]) as mesh:
        story, alice = await told_beside(mesh, "compact", 2), mesh["alice"]
        await mesh.settle()
        await alice.logs.compact()
        home, kept = alice.store.directory, story.written["bob"][0]
        assert story.erased and files_holding(home, kept.body["word"].encode())
        for event in story.erased:
            assert files_holding(home, event.body["word"].encode()) == []
        await story.check()


async def test_reading_one_type_equals_filtering_the_whole_stream():
    async with open_mesh("alice", "bob") as mesh:
        story = await told_beside(mesh, "rebuild", 3)
        await mesh.settle()
        for options in ({}, {"order": "desc"}, {"after": "0"}):
            whole, _ = await read(mesh["alice"], "bob", limit=1000, **options)
            assert sum(event.erased for event in whole) == len(story.erased)
            for type in (*TYPES, "unused"):
                some, _ = await read(mesh["alice"], "bob", type=type, limit=7, **options)
                assert [each.id for each in some] == [e.id for e in whole if e.type == type]


async def filled(mesh):
    alice = await mesh.add("alice", store=True)
    await alice.streams.append_batch("s", [NewEvent(type="t", body=n) for n in range(1000)])
    return alice


async def until_copying(node):
    for _ in range(100_000):
        if (node.store.directory / "views.mdb-copy").exists():
            return
        await trio.lowlevel.checkpoint()
    raise AssertionError("no rebuild began")


async def test_a_compaction_drops_what_was_erased_though_other_rebuilds_surround_it():
    async with open_mesh() as mesh, trio.open_nursery() as nursery:
        alice = await filled(mesh)
        id = (await alice.streams.append("s", "t", "secret")).id
        with alice.store.read() as snapshot:
            event = snapshot.timeline.get(bytes.fromhex(id))
        (entry,) = alice.store.logs.read(Run(event.log, event.channel), event.seq, 1)

        async def rebuild_again():
            await until(lambda: alice.store.engine._rebuilding.statistics().tasks_waiting)
            await alice.logs.rebuild()

        nursery.start_soon(alice.logs.rebuild)
        await until_copying(alice)
        await alice.streams.erase("s", id)
        nursery.start_soon(rebuild_again)
        await alice.logs.compact()
        assert files_holding(alice.store.directory, bytes(entry.payload)) == []


async def test_projections_come_and_go_during_a_rebuild_which_stays_beside_the_writes(monkeypatch):
    async with open_mesh() as mesh:
        alice = await filled(mesh)
        monkeypatch.setattr(alice.store.engine, "_rebuild", None)  # the kind that blocks
        await alice.projections.declare("old", {"stream": "s", "kind": "count"})
        async with trio.open_nursery() as nursery:
            nursery.start_soon(alice.logs.rebuild)
            await until_copying(alice)
            await alice.projections.drop("old")
            for name in "abc":
                await alice.projections.declare(name, {"stream": "s", "kind": "count"})
                await alice.streams.append(name, "t", 1)
        await mesh.settle()
        assert [each.name for each in alice.projections.list().items] == ["a", "b", "c"]
        assert [(await alice.projections.get(name, "all")).value for name in "abc"] == [1000] * 3


async def test_a_rebuild_folds_two_writers_interleaved_events_once(monkeypatch):
    async with open_mesh("alice", "bob", projections=[AllWords]) as mesh:
        story, applied = Story(mesh, 0), []
        for name in ["alice", "bob"] * 5:
            await story.append(name, 50)
            await mesh.settle()
        monkeypatch.setattr(AllWords, "apply", lambda _, event, view: applied.append(event.id))
        await mesh["alice"].logs.rebuild()
        assert len(applied) == len(set(applied)) == 500


async def test_a_large_write_pauses_for_a_rebuild_alone():
    async with open_mesh() as mesh, trio.open_nursery() as nursery:
        alice = await filled(mesh)
        with alice.store.engine.brake.applied():
            for _ in range(10):
                alice.store.engine.brake.tighten()  # to a minute for the large one
            batch = [NewEvent(type="t", body=0)] * 1000
            nursery.start_soon(alice.streams.append_batch, "s", batch)
            await until(lambda: alice.streams.list().items[0].position == 2000)
            await alice.streams.append("other", "t", 1)
            assert nursery.child_tasks


async def test_a_rebuild_catches_up_with_writers_who_never_rest():
    async with open_mesh() as mesh:
        alice, written, done = await filled(mesh), [], trio.Event()

        async def flood():
            while not done.is_set() and len(written) < 50_000:
                written.append(await alice.streams.append("s", "t", 1))

        async with trio.open_nursery() as nursery:
            for _ in range(32):
                nursery.start_soon(flood)
            await alice.logs.rebuild()
            done.set()
        assert len(written) < 50_000
        assert (await alice.streams.read("s", limit=1)).position == 1000 + len(written)
