import hashlib
import random
import threading
from contextlib import closing

import pytest
import trio

from kithmesh.base.errors import StoreFailed
from kithmesh.base.tasks import background
from kithmesh.crypto import Owner
from kithmesh.store import Channel, Draft, Erasure, Kind, Post, Projection, Run, Store
from kithmesh.store.channels import payloads
from kithmesh.store.projections import engine, fold, folding

from ..helpers import copy
from .test_channels import between, bodies, events, say, share


class Chain(Projection):
    """Its result depends on the order of every event."""

    name = "chain"
    stream = ""
    kinds = (Kind.SELF, Kind.DIRECT)

    def __init__(self):
        self.applied = 0

    def apply(self, event, view):
        self.applied += 1
        view.put(b"chain", link(view.get(b"chain") or b"", event.body))
        if event.body == "poison":
            raise RuntimeError
        if event.body:
            (view.delete if view.get(b"odd") else lambda key: view.put(key, b"1"))(b"odd")


def link(chain, body):
    return hashlib.sha256(chain + repr(body).encode()).digest()


def view_of(store, channel):
    with store.read() as snapshot:
        return {
            k: v
            for k, v in snapshot.view(type(store.engine.projections[0]), channel.id).scan()
            if not k.startswith(fold.FAILED)
        }


def from_nothing(store, channel):
    chain, usable = b"", [body for body in bodies(store, channel) if body != "poison"]
    for body in usable:
        chain = link(chain, body)
    return {b"chain": chain} | ({b"odd": b"1"} if len([*filter(None, usable)]) % 2 else {})


@pytest.fixture
async def pair(stores, nursery):
    alice, bob = [await stores(nursery, projections=[Chain()]) for _ in range(2)]
    await share(alice, bob)
    await share(bob, alice)
    return alice, bob, between(alice, bob)


def notes(channel, count):
    return [Post(channel, "", "note", n, erasable=True) for n in range(count)]


@pytest.mark.parametrize("seed", range(4))
async def test_late_erased_and_failing_events_leave_the_view_as_if_folded_in_order(pair, seed):
    """Rules 11 to 13."""
    alice, bob, channel = pair
    draw = random.Random(seed)
    for _ in range(60):
        writer, other = draw.sample([alice, bob], 2)
        mine = [e for e in events(writer, channel) if e.author == writer.me and not e.erased]
        match draw.randrange(6):
            case 0 if mine:
                await writer.write(Erasure(channel, draw.choice(mine)))
            case 1:
                await say(writer, channel, "poison")
            case 2:
                await share(other, writer, channel)
            case _:
                await writer.write(*notes(channel, draw.choice([1, 5, 90])))
        if set(bodies(writer, channel)) - {"poison"}:
            assert view_of(writer, channel) == from_nothing(writer, channel)
    await share(alice, bob, channel)
    await share(bob, alice, channel)
    assert view_of(alice, channel) == view_of(bob, channel) == from_nothing(bob, channel)
    await bob.rebuild()
    assert view_of(alice, channel) == view_of(bob, channel)


async def test_a_late_event_costs_as_much_as_it_is_late(pair):
    alice, bob, channel = pair
    await alice.write(*notes(channel, 5000))
    await say(bob, channel, "late")
    await alice.write(*notes(channel, 100))
    chain = alice.engine.projections[0]
    chain.applied = 0
    await share(bob, alice, channel)
    assert 101 <= chain.applied <= 101 + folding.STRETCH
    assert view_of(alice, channel) == from_nothing(alice, channel)


async def test_catching_up_on_an_older_history_replays_a_bounded_multiple(pair, monkeypatch):
    monkeypatch.setattr(engine, "STEP_WORK", 100)
    alice, bob, channel = pair
    await bob.write(*notes(channel, 4000))
    await alice.write(*notes(channel, 4000))
    chain = alice.engine.projections[0]
    chain.applied = 0
    await share(bob, alice, channel)
    assert chain.applied < 4 * 8000
    assert view_of(alice, channel) == from_nothing(alice, channel)


async def test_a_new_or_changed_projection_catches_up_and_an_unchanged_one_resumes(
    stores, tmp_path
):
    class Changed(Chain):
        version = 2

    device = Owner.generate().new_device()
    channel = Channel.own(device.certificate.address)
    for projections, replayed in [([], None), ([Chain()], 10), ([Chain()], 0), ([Changed()], 30)]:
        async with trio.open_nursery() as nursery:
            store = await stores(
                nursery, projections=projections, directory=tmp_path, device=device
            )
            if projections:
                assert projections[0].applied == replayed
                assert view_of(store, channel) == from_nothing(store, channel)
            await store.write(*notes(channel, 10))
            nursery.cancel_scope.cancel()
        store.close()


async def test_a_rebuild_keeps_arrivals_tells_no_recorder_again_and_blocks_no_reader(pair):
    """Rule 12."""
    alice, _, channel = pair
    recorded = []
    alice.engine.recorders.append(lambda _, arrived: recorded.extend(arrived))
    written = await alice.write(*notes(channel, 3000))
    await alice.write(Erasure(channel, written[5]))

    def state():
        with alice.read() as snapshot:
            return view_of(alice, channel), list(snapshot.timeline.arrivals()), len(recorded)

    before, rebuilt = state(), trio.Event()

    async def keep_reading():
        while not rebuilt.is_set():
            assert state() == before
            await trio.sleep(0.001)

    async with trio.open_nursery() as nursery:
        nursery.start_soon(keep_reading)
        await alice.rebuild()
        rebuilt.set()
    assert state() == before


async def test_writes_during_a_compaction_are_all_there_afterwards(pair):
    alice, _, channel = pair
    await alice.write(*notes(channel, 3000))

    async def write():
        for n in range(30):
            assert (await say(alice, channel, f"during {n}")).body == f"during {n}"

    async with trio.open_nursery() as nursery:
        nursery.start_soon(write)
        nursery.start_soon(alice.compact)
    assert len(events(alice, channel)) == 3030
    assert view_of(alice, channel) == from_nothing(alice, channel)
    assert (await alice.verify())[1] == []


async def test_an_interrupted_rebuild_leaves_the_old_views(pair, monkeypatch):
    alice, _, channel = pair
    await alice.write(*notes(channel, 600))

    def fail(*_):
        raise StoreFailed("the disk is full")

    with monkeypatch.context() as patched, pytest.raises(StoreFailed):
        patched.setattr("kithmesh.store.database.Database.sync", fail)
        await alice.rebuild()
    await say(alice, channel, "after")
    assert len(events(alice, channel)) == 601
    assert view_of(alice, channel) == from_nothing(alice, channel)
    assert not list(alice.directory.glob("*-copy*"))


async def test_a_step_is_bounded_in_bytes_and_large_ones_leave_the_event_loop(pair):
    alice, bob, channel = pair
    steps = []
    bob.engine.recorders.append(
        lambda _, arrived: steps.append(
            (sum(len(new.ids) for new in arrived), threading.get_ident())
        )
    )
    await alice.write(*[Post(channel, "", "note", "x" * 1_000_000)] * 30)
    async with bob.engine.exclusive():
        await copy(alice.logs, bob.logs, Run(alice.logs.own, channel.id))
    await bob.settle()
    assert sum(count for count, _ in steps) == 30
    assert all(count <= 16 and thread != threading.get_ident() for count, thread in steps if count)


async def test_a_void_event_winds_the_view_back(pair):
    """An erasure with no tombstone leaves nothing in the event's place."""
    alice, bob, channel = pair
    written = await alice.write(*notes(channel, 200))
    await share(alice, bob, channel)
    erasure = payloads.encode_erasure([(alice.logs.own, written[50].seq)])
    await alice.logs.append(Draft(channel.id, [erasure], erasable=False))
    await share(alice, bob, channel)
    assert bodies(bob, channel) == [n for n in range(200) if n != 50]
    assert view_of(bob, channel) == from_nothing(bob, channel)


async def test_a_recorder_is_told_once_of_what_came_without_it_and_others_keep_their_numbers(
    tmp_path,
):
    device, told = Owner.generate().new_device(), {"always": [], "sometimes": []}

    async def write_with(*names):
        with closing(Store(tmp_path, device, lambda _: None)) as store:
            for name in names:

                def record(_, arrived, name=name):
                    told[name] += [(new.first, new.ids) for new in arrived if not new.topic.stream]

                store.engine.backlog.add(name, record)
            async with background() as nursery:
                await nursery.start(store.run)
                await store.write(Post(Channel.own(store.me), "", "note", len(names)))

    for names in (told, ["always"], told, told):
        await write_with(*names)
    assert len(told["always"]) == 4 and told["sometimes"] == told["always"]
