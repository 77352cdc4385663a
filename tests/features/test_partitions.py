"""Late and erased events in partitioned and declared projections, and replays in slices."""

import random
from contextlib import suppress
from copy import deepcopy
from decimal import Decimal

import pytest
import trio

from kithmesh.api import Event, Invalid, NewEvent, Projection
from kithmesh.api.testing import open_mesh
from kithmesh.features.data.queries import Declared, parse_declaration
from kithmesh.store.projections import folding, partitions, slices

from .apps import batch, view


class Stock(Projection):
    """Depends on the order within a part, and keeps a list that grows."""

    name, stream, partition, indexes = "stock", "s", "part", ("left",)

    def __init__(self):
        self.applied = 0

    def apply(self, event, view):
        self.applied += 1
        part = str(event.body["part"])
        view.setdefault(f"{part}/b", {"ids": []})["ids"].append(event.id)
        if event.type == "gone":
            view.pop(part, None)
        elif (left := view.get(part, {}).get("left", 0) + event.body["n"]) < 0:
            raise ValueError("too few")
        else:
            view[part] = {"left": left, "ids": view.get(part, {}).get("ids", [])[-1:]}


class Whole(Stock):
    name, partition = "whole", None


DECLARED = {
    "latest": {"kind": "latest", "key": "part", "deleted_by": ["gone"], "indexes": ["n"]},
    "sums": {"kind": "sum", "field": "n", "key": "part", "indexes": ["$value"]},
    "counts": {"kind": "count", "key": "part", "deleted_by": ["gone"]},
    "total": {"kind": "sum", "field": "n", "types": ["t"]},
}


async def folded_in_order(node, in_):
    """What a plain loop over the stream gives for each projection."""
    events = (await node.streams.read("s", in_=in_, limit=1000)).items
    stock, latest, amounts, counts, all = {}, {}, {}, {}, []
    for each in (each for each in events if not each.erased):
        with suppress(KeyError, ValueError):
            seen = Event(each.id, "s", each.author, each.type, each.body, each.sent_at)
            Stock().apply(seen, after := deepcopy(stock))
            stock = after
        all += [each.body["n"]] * (each.type == "t")
        if "part" in each.body:
            part = str(each.body["part"])
            amounts.setdefault(part, []).append(each.body["n"])
            latest[part], counts[part] = each.body, counts.get(part, 0) + 1
            if each.type == "gone":
                del latest[part], counts[part]

    def total(some):
        return float(sum(Decimal(repr(n)) for n in some))

    return {
        "stock": stock,
        "whole": stock,
        "latest": latest,
        "sums": {part: total(some) for part, some in amounts.items()},
        "counts": counts,
        "total": {"all": total(all)} if all else {},
    }


async def check(node, in_):
    expected = await folded_in_order(node, in_)
    assert {name: await view(node, name, in_) for name in expected} == expected
    for name, index in (("stock", "left"), ("whole", "left"), ("latest", "n")):
        rows = {key: row for key, row in expected[name].items() if index in row}
        order = sorted(rows, key=lambda key: (rows[key][index], key))
        assert [*await view(node, name, in_, index=index)] == order


def stored(node):
    with node.store.read() as snapshot:
        catalogue = snapshot.catalogue
        return {
            (each.name, channel): rows
            for each in catalogue.generations.values()
            for channel in catalogue.channels(each)
            if each.stream in ("s", "") and (rows := [*catalogue.fold(each, channel).contents()])
        }


@pytest.fixture
def tiny_slices(monkeypatch):
    """Every replay is a long one, and few undo rows are kept."""
    for module in (folding, slices):
        monkeypatch.setattr(module, "SLICE_SECONDS", 0)
    for module in (folding, partitions):
        monkeypatch.setattr(module, "STRETCH", 8)
    monkeypatch.setattr(folding, "_LEAST_UNDONE", 16)


@pytest.mark.parametrize("seed", range(4))
async def test_any_order_of_arrival_and_erasure_gives_the_views_of_a_fold_in_order(seed, request):
    """Rules 11 to 13."""
    if seed % 2:
        request.getfixturevalue("tiny_slices")
    draw = random.Random(seed)

    def event():
        part = draw.choice([{"part": part} for part in ("a", "a/b", "c", 7, "7", "k" * 500)] + [{}])
        body = {**part, "n": draw.choice([3, 1, -2, 0.1, 0.25])}
        return NewEvent(type=draw.choice(["t"] * 7 + ["gone"]), body=body)

    async with open_mesh("alice", "bob", projections=[Stock, Whole]) as mesh:
        written = {"alice": [], "bob": []}
        for node in mesh.nodes:
            for name, declaration in DECLARED.items():
                await node.projections.declare(name, {"stream": "s", **declaration})
        for _ in range(30):
            me, peer = draw.sample(["alice", "bob"], 2)
            node, mine = mesh[me], written[me]
            match draw.randrange(6):
                case 0 | 1 if mine:
                    await node.streams.erase("s", mine.pop(draw.randrange(len(mine))).id)
                    await check(node, peer)
                case 2:
                    mesh.heal()
                    await mesh.settle()
                    await check(node, peer)
                case _:
                    mesh.partition(node)
                    events = [event() for _ in range(draw.choice([1, 2, 12]))]
                    mine += await node.streams.append_batch("s", events, in_=peer)
            mesh.partition(node)
            await mesh.settle()
        mesh.heal()
        await mesh.settle()
        alice, bob = mesh.nodes
        await check(alice, "bob")
        assert (before := stored(alice)) == stored(bob)
        await alice.logs.rebuild()
        assert stored(alice) == before


@pytest.mark.parametrize("seed", range(2))
async def test_a_chat_is_the_same_in_any_order_of_arrival_and_erasure(seed):
    draw = random.Random(seed)
    async with open_mesh("alice", "alice/phone", "bob") as mesh:
        alice, phone, bob = mesh.nodes
        sent = []
        for _ in range(25):
            node = draw.choice(mesh.nodes)
            peer = "alice" if node is bob else "bob"
            mine = [m for m in node.messages.conversation(peer).items if m.author == node.address]
            match draw.randrange(5):
                case 0 if mine:
                    await node.messages.erase(draw.choice(mine).id)
                case 1:
                    mesh.partition(draw.choice(mesh.nodes))
                    await mesh.settle()
                case 2 if node is bob and (seen := bob.messages.conversation(peer).items):
                    await bob.messages.mark_read(peer, up_to=draw.choice(seen).id)
                case _:
                    sent.append(await node.messages.send(peer, "chat", {"text": "hello"}))
            unread = bob.messages.conversation("alice", unread=True).items
            assert sum(each.unread for each in bob.messages.conversations().items) == len(unread)
        mesh.heal()
        await mesh.settle()
        assert len(bob.messages.conversation("alice").items) == len(sent)
        before = stored(bob)
        await bob.logs.rebuild()
        assert stored(bob) == before == stored(alice) == stored(phone)


async def test_a_late_or_erased_event_replays_only_its_own_partition():
    async with open_mesh("alice", "bob") as mesh:
        alice, bob = await mesh.restart(mesh["alice"], projections=[stock := Stock()]), mesh["bob"]
        mesh.partition(bob)
        await bob.streams.append("s", "t", {"part": 1, "n": 5}, in_="alice")
        bodies = ({"part": n % 100, "n": 1} for n in range(1000))
        first, *_ = await alice.streams.append_batch("s", batch(bodies), in_="bob")
        stock.applied = 0
        await alice.streams.erase("s", first.id)
        assert stock.applied == 9
        mesh.heal()
        await mesh.settle()
        assert stock.applied == 9 + 11
        rows = await view(alice, "stock", "bob", equals=["0", "1", "2"])
        assert [row["left"] for row in rows.values()] == [9, 15, 10]


async def test_reaching_outside_the_partition_fails_the_event_on_every_peer():
    def caught(view):
        with suppress(Exception):
            view["b"] = 1

    deeds = {
        "read": lambda view: view.get("b"),
        "ask": lambda view: "b" in view,
        "write a longer name": lambda view: view.update(ab=1),
        "delete": lambda view: view.pop("b", None),
        "iterate": list,
        "count": len,
        "clear": lambda view: view.clear(),
        "catch the error": caught,
    }

    class Straying(Projection):
        name, stream, partition = "straying", "s", "of.part"

        def apply(self, event, view):
            if key := event.body.get("key"):
                view[key] = event.type
            deeds.get(event.type, id)(view)

    def event(type, part, key):
        return NewEvent(type=type, body={"of": {"part": part}, "key": key})

    allowed = [("a", "a"), ("a", "a/x"), ("a/b", "a/b/c"), (12.0, "12"), (True, "true"), (None, "")]
    refused = [("a/b", "a"), ("a/b", "a/c"), (None, "None"), ([], "[]")]
    events = [event("fine", *each) for each in allowed] + [event("no", *each) for each in refused]
    async with open_mesh("alice", "bob", projections=[Straying]) as mesh:
        events += [event(deed, "a", "a") for deed in deeds]
        await mesh["alice"].streams.append_batch("s", events, in_="bob")
        await mesh.settle()
        for node, peer in zip(mesh.nodes, ("bob", "alice"), strict=True):
            assert await view(node, "straying", peer) == {key: "fine" for _, key in allowed if key}
            failures = node.projections.failures("straying").items
            assert [each.event.type for each in failures] == ["no"] * len(refused) + [*deeds]
            assert all("partition" in each.error for each in failures)
    with pytest.raises(Invalid, match="`partition`"):
        async with open_mesh("alice", projections=[type("Two", (Stock,), {"partition": ["a"]})]):
            pass


@pytest.mark.parametrize("projection", [Stock, Whole])
async def test_a_long_replay_serves_the_old_view_whole_and_holds_up_nobody_else(
    projection, tiny_slices
):
    name = projection.name
    async with open_mesh("alice", projections=[projection]) as mesh:
        alice = mesh["alice"]
        bodies = ({"part": "a" if n % 5 else n, "n": 1} for n in range(1, 50))
        first, *_ = await alice.streams.append_batch("s", batch(bodies))
        old, beside = [await view(alice, name, index=index) for index in (None, "left")], 0

        async def erase():
            await alice.streams.erase("s", first.id)
            page = await alice.projections.query(name, limit=1000)
            assert not page.lag and first.id not in page.model_dump_json()
            nursery.cancel_scope.cancel()

        async with trio.open_nursery() as nursery:
            nursery.start_soon(erase)
            while True:
                await alice.streams.append("other", "t", 1)
                pages = [
                    await alice.projections.query(name, index=index, order="desc", limit=1000)
                    for index in (None, "left")
                ]
                if pages[0].lag:
                    beside += 1
                    shown = [[(row.key, row.value) for row in page.items] for page in pages]
                    assert shown == [[*rows.items()][::-1] for rows in old]
                    assert (await alice.projections.get(name, "a")).value == old[0]["a"]
        assert beside > 3
        await mesh.settle()
        with alice.store.read() as snapshot:
            assert not any(first.id.encode() in row for _, row in snapshot.txn["journal"].scan())


async def test_a_replay_that_a_stop_cuts_off_goes_on_at_the_next_start(tiny_slices):
    async with open_mesh("alice", "bob", projections=[Stock, Whole]) as mesh:
        alice, bob = mesh.nodes
        mesh.partition(bob)
        await bob.streams.append("s", "t", {"part": "a", "n": 5}, in_="alice")
        await alice.streams.append_batch("s", batch([{"part": "a", "n": 1}] * 150), in_="bob")
        mesh.heal()
        await alice.store.engine.stepped.until(lambda: alice.projections.list().items[0].lag)
        alice = await mesh.restart(alice)
        for name in ("stock", "whole"):
            assert (await alice.projections.get(name, "a", in_="bob")).value["left"] == 155


async def test_what_changed_while_the_code_was_not_loaded_is_caught_up():
    latest = {"stream": "s", **DECLARED["latest"]}
    loaded = [Stock, Whole, Declared("latest", parse_declaration("latest", latest))]
    async with open_mesh("alice", projections=loaded) as mesh:
        alice, bodies = mesh["alice"], [{"part": n % 3, "n": n} for n in range(9)]
        *_, last = await alice.streams.append_batch("s", batch(bodies))
        for is_late in (False, True):
            alice = await mesh.restart(alice, projections=[])
            await alice.streams.append("s", "t", {"part": 0, "n": 1})
            if is_late:
                await alice.streams.erase("s", last.id)
            alice = await mesh.restart(alice, projections=loaded)
            expected = await folded_in_order(alice, "self")
            for name in ("stock", "whole", "latest"):
                assert await view(alice, name) == expected[name]
