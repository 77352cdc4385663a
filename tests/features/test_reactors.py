import itertools
import sys

import pytest
import trio

from kithmesh.api import Invalid, reactor
from kithmesh.api.testing import open_mesh
from kithmesh.features.data.reactors import reactors

from ..helpers import until
from ..rooms import ROOM, room_of
from .apps import Count, batch


def recording(calls, name="record"):
    @reactor(name, stream="s")
    async def record(event, node):
        calls.append((node.address, event.body))

    return record


async def test_each_event_sets_it_off_once_across_late_events_rebuilds_and_restarts():
    calls = []
    async with open_mesh("alice", "bob") as mesh:
        alice, bob = mesh.nodes
        await alice.streams.append("s", "t", "history")
        await alice.streams.erase("s", (await alice.streams.append("s", "t", "erased")).id)
        await alice.streams.append("other", "t", "elsewhere")
        mesh.partition(bob)
        await bob.streams.append("s", "t", "late", in_="alice")
        alice = await mesh.restart(alice, reactors=[recording(calls)])
        await mesh.settle()
        await alice.streams.append("s", "t", "live", in_="bob")
        mesh.heal()
        await mesh.settle()
        await alice.logs.rebuild()
        await alice.logs.compact()
        alice = await mesh.restart(alice)
        await mesh.settle()
        assert [body for _, body in calls] == ["history", "live", "late"]
        assert [(each.name, each.lag) for each in alice.reactors.list().items] == [("record", 0)]


async def test_a_call_that_is_cut_off_is_made_again():
    calls = []

    @reactor("slow", stream="s")
    async def slow(event, node):
        calls.append(event.body)
        if len(calls) == 2:
            await trio.sleep_forever()

    async with open_mesh("alice", reactors=[slow]) as mesh:
        for n in range(3):
            await mesh["alice"].streams.append("s", "t", n)
        await until(lambda: len(calls) == 2)
        await mesh.restart("alice")
        await mesh.settle()
        assert calls == [0, 1, 1, 2]


async def test_a_failure_is_retried_with_backoff_and_holds_up_only_its_own_channel(monkeypatch):
    monkeypatch.setattr(reactors, "BACKOFF", reactors.BACKOFF._replace(first=0.02))
    times, done, others = [], [], []

    @reactor("flaky", stream="s")
    async def flaky(event, node):
        if event.body == "poison" or (event.body == "flaky" and len(times) < 5):
            times.append(trio.current_time())
            raise ConnectionError("the service is down")
        done.append(event.body)

    async with open_mesh("alice", "bob") as mesh:
        alice = await mesh.restart("alice", reactors=[flaky, recording(others)])
        await alice.streams.append("s", "t", "flaky")
        await until(lambda: done == ["flaky"])
        assert all(b - a >= 0.02 * 2**n for n, (a, b) in enumerate(itertools.pairwise(times)))

        poison = await alice.streams.append("s", "t", "poison")
        await alice.streams.append("s", "t", "behind it")
        await alice.streams.append("s", "t", "another channel", in_="bob")
        await mesh.settle()
        assert (done, len(others)) == (["flaky", "another channel"], 4)
        info = alice.reactors.list().items[0]
        assert (info.lag, info.retrying[0].event) == (2, poison.id)
        assert "the service is down" in info.retrying[0].traceback
        await alice.streams.erase("s", poison.id)
        await until(lambda: done[-1] == "behind it")
        await mesh.settle()
        assert (alice.reactors.list().items[0].lag, alice.reactors.list().items[0].retrying) == (
            0,
            [],
        )


async def test_a_strangers_events_set_nothing_off_until_accepted_and_a_reactor_can_answer():
    @reactor("pong", stream="s")
    async def pong(event, node):
        if event.type == "ping" and event.author != node.address:
            await node.streams.append(
                "s", "pong", event.body, in_=event.peer, idempotency_key=event.id
            )

    async with open_mesh("alice", reactors=[pong]) as mesh:
        alice, bob = mesh["alice"], await mesh.add("bob", contact=False)
        await bob.contacts.add(alice.identity.get().card, "alice")
        await bob.streams.append("s", "ping", 1, in_="alice")

        async def types():
            await mesh.settle()
            return [event.type for event in (await alice.streams.read("s", in_=bob.address)).items]

        assert await types() == ["ping"]
        await alice.contacts.accept(bob.address)
        assert await types() == ["ping", "pong"]


async def test_a_faulty_definition_is_refused():
    async def one_argument(event): ...

    for function, says in (
        (one_argument, "two arguments"),
        (lambda event, node: None, "async def"),
    ):
        with pytest.raises(Invalid, match=says):
            reactor("r", stream="s")(function)
    for given, says in (
        ([one_argument], "decorate"),
        ([recording([]), recording([])], "two reactors"),
    ):
        with pytest.raises(Invalid, match=says):
            async with open_mesh("alice", reactors=given):
                pass


async def test_exiting_is_a_failure_like_any_and_erasing_its_event_ends_the_wait(monkeypatch):
    monkeypatch.setattr(reactors, "BACKOFF", reactors.BACKOFF._replace(first=300))
    done = []

    @reactor("exits", stream="s")
    async def exits(event, node):
        done.append(event.body or sys.exit(2))

    async with open_mesh("alice", reactors=[exits]) as mesh:
        streams = mesh["alice"].streams
        poison = await streams.append("s", "t", 0)
        await streams.append("s", "t", 1)
        await mesh.settle()
        assert "SystemExit" in mesh["alice"].reactors.list().items[0].retrying[0].error
        await streams.erase("s", poison.id)
        await mesh.settle()
        assert done == [1]


async def test_it_finds_its_event_in_the_views_even_while_a_new_version_is_built():
    seen = []

    class Second(Count):
        version = 2

    @reactor("reads", stream="s")
    async def reads(event, node):
        seen.append((await node.projections.get("count", "n")).value)

    async with open_mesh("alice", projections=[Count]) as mesh:
        await mesh["alice"].streams.append("s", "t", 0)
        alice = await mesh.restart("alice", projections=[])
        await alice.streams.append_batch("s", batch(range(5000)))
        await mesh.restart(alice, projections=[Second], reactors=[reads])
        assert (await until(lambda: seen))[0] == 5001


async def test_an_event_that_was_void_for_a_while_sets_a_reactor_off_once():
    calls = []

    @reactor("counting", stream="s")
    async def counting(event, node):
        calls.append((node.address, event.body))

    async with room_of("alice", "bob", "carol", reactors=[counting]) as mesh:
        alice, bob, carol = mesh.nodes
        mesh.partition(alice)
        await bob.streams.append("s", "t", 1, in_=ROOM)
        await mesh.settle()
        await alice.rooms.remove(ROOM, "bob")
        mesh.heal()
        await mesh.settle()
        assert not (await carol.streams.read("s", in_=ROOM)).items
        await alice.rooms.remove(ROOM, "bob", keep_later=True)
        await mesh.settle()
        assert (await carol.streams.read("s", in_=ROOM)).items
    assert calls.count((carol.address, 1)) == calls.count((alice.address, 1)) == 1
