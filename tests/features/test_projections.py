import random
import sys
import threading
import time
from contextlib import aclosing, suppress

import pytest
import trio
from trio.testing import wait_all_tasks_blocked

from kithmesh.api import Conflict, Invalid, NewEvent, NotFound, Projection
from kithmesh.api.testing import open_mesh
from kithmesh.features.data.queries import Projections, projections

from ..helpers import files_holding, until
from .apps import Count, Ledger, batch, view


async def test_a_new_version_is_built_in_the_background_while_the_old_is_served():
    proceed = threading.Event()

    class Doubled(Count):
        version, step = 2, 2

        def apply(self, event, view):
            if not proceed.is_set():
                time.sleep(0.001)
            super().apply(event, view)

    async with open_mesh("alice", "bob", projections=[Count]) as mesh:
        alice, bob = mesh.nodes
        mesh.partition(bob)
        await bob.streams.append("s", "t", "late", in_="alice")
        await alice.streams.append_batch("s", batch(range(20_000)), in_="bob")
        alice = await mesh.restart(alice, projections=[Doubled])
        await until(lambda: alice.services[Projections].info("count").lag < 19_900)
        # Neither a write nor a late event has to wait for the build.
        mesh.heal()
        await alice.streams.append("s", "t", "meanwhile", in_="bob")
        await until(lambda: alice.streams.list(in_="bob").items[0].position == 20_002)
        old = await alice.projections.query("count", in_="bob")
        assert (old.items[0].value, old.lag > 0, old.position) == (20_000, True, 20_000)
        assert (alice.services[Projections].info("count").state, alice.status().jobs[0].name) == (
            "building",
            "projection count",
        )
        proceed.set()
        await mesh.settle()
        new = await alice.projections.query("count", in_="bob")
        assert (new.items[0].value, new.lag, new.position) == (40_004, 0, 20_002)

        alice = await mesh.restart(alice, projections=[Count])
        await mesh.settle()
        assert await view(alice, "count", "bob") == {"n": 20_002}
        with alice.store.read() as snapshot:
            assert [g.name for g in snapshot.catalogue.generations.values()].count("app/count") == 1


async def test_one_added_later_catches_up_and_one_left_out_for_a_while_misses_nothing():
    async with open_mesh("alice", "bob") as mesh:
        alice, bob = mesh.nodes
        first, *_ = await alice.streams.append_batch("s", batch([["a", 1]] * 1000), in_="bob")
        with pytest.raises(NotFound, match="--app"):
            await view(alice, "count")
        alice = await mesh.restart(alice, projections=[Count, Ledger])
        assert await view(alice, "count", "bob") == {"n": 1000}

        await mesh.settle()
        alice = await mesh.restart(alice, projections=[])
        assert await view(alice, "count", "bob") == {"n": 1000}
        await bob.streams.append("s", "t", ["b", 1], in_="alice")
        await mesh.settle()
        assert [(p.state, p.lag) for p in alice.projections.list().items] == [("unloaded", 1)] * 2
        with pytest.raises(Conflict, match="not loaded"):
            await view(alice, "count", "bob")

        alice = await mesh.restart(alice, projections=[count := Count()])
        assert (await view(alice, "count", "bob"), count.applied) == ({"n": 1001}, 1)
        await alice.streams.erase("s", first.id)
        alice = await mesh.restart(alice, projections=[Count, Ledger])
        assert (await view(alice, "ledger", "bob"))["a"] == 999
        with pytest.raises(Conflict):
            await alice.projections.drop("ledger")
        alice = await mesh.restart(alice, projections=[])
        await alice.projections.drop("ledger")
        assert [each.name for each in alice.projections.list().items] == ["count"]


@pytest.mark.parametrize(
    ("fault", "says"),
    [
        (lambda event, view: event.body["missing"], "KeyError"),
        (lambda event, view: sys.exit(3), "SystemExit"),
        (lambda event, view: view.update({5: 1}), "keys are text"),
        (lambda event, view: view.update(x={1, 2}), "type set"),
        (lambda event, view: view.update(x="\ud800"), "surrogate"),
        (lambda event, view: view.update({"k" * 20_000: 1}), "at most 16,384"),
        (lambda event, view: view.setdefault("loop", []).append(view["loop"]), "nesting"),
        (lambda event, view: [None] * 2**61, "MemoryError"),
        (lambda event, view: (_ for _ in ()).throw(KeyboardInterrupt), "KeyboardInterrupt"),
    ],
    ids=range(9),
)
async def test_one_that_raises_is_reported_the_same_everywhere_and_harms_no_other(fault, says):
    class Fragile(Count):
        name = "fragile"

        def apply(self, event, view):
            super().apply(event, view)
            if event.body:
                fault(event, view)

    async with open_mesh("alice", "bob", projections=[Fragile, Count]) as mesh:
        alice, bob = mesh.nodes
        _, bad, _ = await alice.streams.append_batch(
            "s", batch([0, {"secret": "xylophone"}, 0]), in_="bob"
        )
        await mesh.settle()
        for node, peer in ((alice, "bob"), (bob, "alice")):
            assert [await view(node, name, peer) for name in ("fragile", "count")] == [
                {"n": 2},
                {"n": 3},
            ]
            (failure,) = node.projections.failures("fragile").items
            assert (failure.event.id, failure.event.body) == (bad.id, bad.body)
            assert says in failure.error and failure.traceback.startswith("Traceback")
            assert [each.failed for each in node.projections.list().items] == [0, 1]
        await alice.streams.erase("s", bad.id)
        await mesh.settle()
        assert bob.services[Projections].info("fragile").failed == 0
        await bob.logs.compact()
        assert files_holding(bob.store.directory, b"xylophone") == []


async def test_the_view_is_a_whole_mapping():
    class Script(Projection):
        name, stream = "script", "s"

        def apply(self, event, view):
            match event.body:
                case "fill":
                    view.update(b=[], a={"n": 0}, c=(1, 2))
                case "change in place":
                    view["b"].append(view["c"])
                    view["a"]["n"] += 1
                    del view["c"]
                    view["seen"] = [len(view), list(view), "c" in view]
                case "clear":
                    view.clear()
                    view["b"] = "b" in view

    async with open_mesh("alice", projections=[Script]) as mesh:
        alice = mesh["alice"]
        await alice.streams.append_batch("s", batch(["fill", "change in place"]))
        assert await view(alice, "script") == {
            "a": {"n": 1},
            "b": [[1, 2]],
            "seen": [2, ["a", "b"], False],
        }
        await alice.streams.append("s", "t", "clear")
        assert await view(alice, "script") == {"b": False}


class NoApply(Projection):
    name, stream = "x", "s"


class Async(Count):
    async def apply(self, event, view): ...


@pytest.mark.parametrize(
    ("projections", "says"),
    [
        ([NoApply], "def apply"),
        ([Async], "not async"),
        ([dict], "derive"),
        ([type("Short", (Count,), {"apply": lambda self, event: None})], "def apply"),
        ([type("Unnamed", (Count,), {"name": None})], "`name`"),
        ([type("Reserved", (Count,), {"stream": "kith.contacts"})], "node's own"),
        ([type("Typo", (Count,), {"indexes": "status"})], "list"),
        ([Count, Count], "two projections"),
    ],
)
async def test_a_faulty_definition_is_refused_by_name(projections, says):
    with pytest.raises(Invalid, match=says):
        async with open_mesh("alice", projections=projections):
            pass


async def test_declared_projections_are_kept_reach_other_devices_and_can_change():
    events = [
        ("put", {"item": {"id": 12}, "price": 0.1, "tags": ["a", "b"]}),
        ("put", {"item": {"id": "x"}, "price": 0.2, "tags": ["b"]}),
        ("put", {"item": {"id": 12.0}, "price": 5, "tags": ["c"]}),
        ("note", {"price": "free"}),
        ("put", {"item": {"id": "y"}, "price": 1}),
        ("remove", {"item": {"id": "y"}}),
    ]
    async with open_mesh("alice", "alice/phone") as mesh:
        alice, phone = mesh.nodes
        await alice.streams.append_batch(
            "s", [NewEvent(type=type, body=body) for type, body in events]
        )
        declare = alice.projections.declare
        latest = {
            "stream": "s",
            "kind": "latest",
            "key": "item.id",
            "types": ["put"],
            "deleted_by": ["remove"],
        }
        await declare("items", latest)
        await declare("by type", {"stream": "s", "kind": "count", "key": "$type"})
        assert (
            await declare("total", {"stream": "s", "kind": "sum", "field": "price"})
        ).failed == 2
        await declare("items", {**latest, "indexes": ["tags"]})
        await mesh.settle()
        alice = await mesh.restart(alice)
        await phone.logs.rebuild()
        for node in (alice, phone):
            assert await view(node, "items") == {"12": events[2][1], "x": events[1][1]}
            assert [*await view(node, "items", index="tags", equals="b")] == ["x"]
            assert await view(node, "by type") == {"put": 4, "note": 1, "remove": 1}
            assert await view(node, "total") == {"all": 6.3}
        await alice.projections.drop("total")
        await mesh.settle()
        assert [each.name for each in phone.projections.list().items] == ["by type", "items"]
        for wrong, says in [
            ({"kind": "latest"}, "key"),
            ({"kind": "sum"}, "field"),
            ({"kind": "max"}, "kind"),
            ({"kind": "count", "indexes": ["a"]}, "value"),
            ({"kind": "count", "by": "a"}, "by"),
        ]:
            with pytest.raises(Invalid, match=says):
                await alice.projections.declare("wrong", {"stream": "s", **wrong})


async def test_watching_gives_each_different_answer():
    async with open_mesh("alice", projections=[Ledger]) as mesh:
        alice, seen = mesh["alice"], []

        async def watch():
            async for rows in alice.projections.watch("ledger", equals="a"):
                seen.append([row.value for row in rows.items])

        async with trio.open_nursery() as nursery:
            nursery.start_soon(watch)
            for entry in (["b", 1], ["a", 1], ["b", 1], ["a", 2], ["a", -3]):
                await mesh.settle()
                await alice.streams.append("s", "t", entry)
            await mesh.settle()
            nursery.cancel_scope.cancel()
        assert seen == [[], [1], [3], []]


async def test_a_watcher_who_changes_an_answer_changes_no_others():
    async with open_mesh("alice") as mesh:
        alice, body = mesh["alice"], {"id": "a", "list": [1.0, 1 << 4000, "\0"]}
        await alice.projections.declare("p", {"stream": "s", "kind": "latest", "key": "id"})
        await alice.streams.append("s", "t", body)
        async with (
            aclosing(alice.projections.watch("p")) as one,
            aclosing(alice.projections.watch("p")) as other,
        ):
            (await anext(one)).items[0].value["list"].clear()
            assert repr((await anext(other)).items[0].value) == repr(body)


async def test_a_peer_cannot_multiply_index_entries():
    async with open_mesh("alice") as mesh:
        alice = mesh["alice"]
        await alice.projections.declare(
            "p", {"stream": "s", "kind": "latest", "key": "id", "indexes": ["tags"]}
        )
        await alice.streams.append("s", "t", {"id": "k" * 16_000, "tags": [*range(100_000)]})
        assert "index entries" in alice.projections.failures("p").items[0].error


async def test_a_change_wakes_only_the_queries_that_it_can_affect_and_equal_ones_once(monkeypatch):
    queries = [
        {"equals": "a"},
        {"equals": "a"},
        {"equals": ["b", "c"]},
        {"prefix": "b"},
        {"start": "a", "end": "bb"},
        {"limit": 2},
        {"limit": 1, "order": "desc"},
        {"index": "n", "equals": 1},
        {"index": "n", "equals": True},
        {"index": "n", "start": 1, "limit": 1},
    ]
    asked, answer, draw = [], projections.answer, random.Random(0)
    monkeypatch.setattr(projections, "answer", lambda *of: (asked.append(of[2]), answer(*of))[1])
    async with open_mesh("alice") as mesh:
        alice, shown, written = mesh["alice"], {}, []
        latest = {"kind": "latest", "key": "id", "deleted_by": ["gone"], "indexes": ["n"]}
        await alice.projections.declare("p", {"stream": "s", **latest})

        async def watch(number):
            async for rows in alice.projections.watch("p", **queries[number]):
                shown[number] = rows.items, rows.next

        async def change(work):
            asked.clear()
            result = await work
            await wait_all_tasks_blocked()
            woken = list(asked)
            pages = [await alice.projections.query("p", **query) for query in queries]
            assert shown == {n: (page.items, page.next) for n, page in enumerate(pages)}
            return result, woken

        async with trio.open_nursery() as nursery:
            for number in range(len(queries)):
                nursery.start_soon(watch, number)
            for turn in range(60):
                body = {"id": draw.choice(["a", "b", "ba", "bc", "c"]), "turn": turn}
                body["n"] = draw.choice([0, 1, True, 2, [1, 2]])
                if written and not draw.randrange(4):
                    await change(alice.streams.erase("s", written.pop().id))
                else:
                    type = draw.choice(["t", "t", "gone"])
                    written.append((await change(alice.streams.append("s", type, body)))[0])
            await alice.streams.append_batch("s", batch({"id": id} for id in ("a", "b", "c", "d")))
            await wait_all_tasks_blocked()
            assert (await change(alice.streams.append("s", "t", {"id": "cc"})))[1] == []
            _, woken = await change(alice.streams.append("s", "t", {"id": "a", "new": 1}))
            assert sorted(map(queries.index, woken)) == [0, 4, 5]
            nursery.cancel_scope.cancel()


async def test_a_growing_value_is_not_copied_for_every_event_and_still_winds_back():
    class Growing(Projection):
        name, stream = "growing", "s"

        def apply(self, event, view):
            row = view.setdefault("all", {"count": 0, "items": [], "last": None})
            row.update(count=row["count"] + 1, last=event.id)
            row["items"].insert(event.body[0], event.body[1])

    async with open_mesh("alice", projections=[Growing]) as mesh:
        alice = mesh["alice"]
        bodies = [[n * 7 % (n + 1), f"{n:500}"] for n in range(200)]
        events = [await alice.streams.append("s", "t", body) for body in bodies]
        with alice.store.read() as snapshot:
            assert sum(len(row) for _, row in snapshot.txn["journal"].scan()) < 200 * 500
        await alice.streams.erase("s", events.pop(100).id)
        items = []
        for event in events:
            items.insert(*event.body)
        assert (await view(alice, "growing"))["all"]["items"] == items


async def test_how_deep_the_writers_stack_is_changes_no_view():
    def descend(depth):
        return depth and descend(depth - 1)

    class Deep(Projection):
        name, stream = "deep", "s"

        def apply(self, event, view):
            view["reached"] = descend(event.body)

    async def from_depth(depth, node):
        return await (from_depth(depth - 1, node) if depth else node.streams.append("s", "t", 700))

    async with open_mesh("alice", projections=[Deep]) as mesh:
        await from_depth(400, mesh["alice"])
        assert await view(mesh["alice"], "deep") == {"reached": 0}


async def test_dropping_and_declaring_at_once_leaves_what_the_log_says():
    declaration = {"stream": "s", "kind": "count"}
    async with open_mesh("alice") as mesh:
        projections = mesh["alice"].projections
        await mesh["alice"].streams.append("s", "t", 1)

        async def declare(key):
            with suppress(NotFound):
                await projections.declare("p", {**declaration, "key": key})

        for _ in range(15):
            await projections.declare("p", declaration)
            async with trio.open_nursery() as nursery:
                nursery.start_soon(projections.drop, "p")
                nursery.start_soon(declare, "$type")
            await declare("$type")
            assert await view(mesh["alice"], "p") == {"t": 1}
