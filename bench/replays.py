"""The rows of late events and live queries. Each reference is our own, at less load."""

import statistics
import time
from collections import defaultdict
from contextlib import aclosing
from itertools import product

import trio
from events import Stock, store_in

from kithmesh.api import NewEvent, Outgoing
from kithmesh.api.testing import open_mesh
from kithmesh.store import Channel, Run
from kithmesh.store.log import Quota

BATCH, ROUNDS, WATCHERS, PARTS = 10_000, 15, 200, 1000
# A partition is replayed whole, so a longer stream is given more of them, and not longer ones.
PARTITION_EVENTS = 10
STREAMS = ("parts", "declared", "")
DECLARED = {
    "latest": {"stream": "declared", "kind": "latest", "key": "part"},
    "by part": {"stream": "declared", "kind": "sum", "key": "part", "field": "count"},
    "total": {"stream": "declared", "kind": "sum", "field": "count"},
}


class PartitionedStock(Stock):
    partition = "part"


def body(number, parts):
    return {"part": f"p{number % parts}", "count": number % 9 + 1}


async def timed(work):
    began = time.perf_counter()
    await work
    return 1000 * (time.perf_counter() - began)


async def fill(node, stream, length, parts, in_="self"):
    """Returns the ids of the oldest events. The stream without a name is the chat."""
    oldest = []
    for start in range(0, length, BATCH):
        bodies = [body(number, parts) for number in range(start, min(length, start + BATCH))]
        if stream:
            events = [NewEvent(type="taken", body=each) for each in bodies]
            written = await node.streams.append_batch(stream, events, in_=in_)
        else:
            messages = [Outgoing(to=in_, type="taken", body=each) for each in bodies]
            written = await node.messages.send_batch(messages)
        oldest = oldest or [each.id for each in written[:ROUNDS]]
    return oldest


async def take_next(node, peer):
    """Milliseconds from a peer's next entry, verified and in hand, until it is in the views."""
    run = Run(peer.store.logs.own, Channel.between(node.address, peer.address).id)
    verified = peer.store.logs.batch(run, node.store.logs.head(run).count, Quota(1)).verify()

    async def take():
        await node.store.logs.accept(verified)
        await node.store.engine.reach([run])
        await node.store.engine.slices.finish(set(node.store.engine.slices.replaying.values()))

    return await timed(take())


async def prepare(mesh, length, rounds):
    """Bob's events, which Alice lacks, are older than all of hers. Returns her oldest."""
    alice, bob = mesh.nodes
    for name, declaration in DECLARED.items():
        await alice.projections.declare(name, declaration)
    await fill(bob, "first", 1, 1, "alice")  # so that his key has come
    await mesh.settle()
    mesh.partition(alice)
    for stream in STREAMS * rounds:
        await fill(bob, stream, 1, 1, "alice")
    parts = {"parts": max(1, length // PARTITION_EVENTS)}
    oldest = {s: await fill(alice, s, length, parts.get(s, PARTS), "bob") for s in STREAMS}
    await mesh.settle()
    return oldest


async def lateness(long, short, rounds):
    """By stream and kind of change, the median time in the long streams and in the short ones."""
    async with (
        open_mesh("alice", "bob", projections=[PartitionedStock]) as one,
        open_mesh("alice", "bob", projections=[PartitionedStock]) as other,
    ):
        oldest = {one: await prepare(one, long, rounds), other: await prepare(other, short, rounds)}
        times = defaultdict(lambda: {one: [], other: []})
        # In turn, so that the machine's moods touch both alike.
        for round, stream, mesh in product(range(rounds), STREAMS, oldest):
            erasing = mesh["alice"].messages.erase(oldest[mesh][stream][round])
            times[stream, "erased"][mesh].append(await timed(erasing))
            await mesh.settle()
            times[stream, "late"][mesh].append(await take_next(*mesh.nodes))
            await mesh.settle()
        return {key: tuple(map(statistics.median, each.values())) for key, each in times.items()}


def late_events(folder, entries):
    """The row is the worst of six: both kinds of change, for each kind of projection."""
    rounds = min(ROUNDS, 1 + entries // 2000)
    pairs = trio.run(lateness, 10 * entries, max(rounds, entries // 10), rounds).values()
    return {"late_partitioned": max(pairs, key=lambda pair: pair[0] / pair[1])}


async def catching_up(length, later):
    """Seconds for Alice to fold Bob's offline events, if she has written so many after them."""
    async with open_mesh("alice", "bob", projections=[PartitionedStock]) as mesh:
        alice, bob = mesh.nodes
        mesh.partition(alice)
        await fill(bob, "parts", length, PARTS, "alice")
        await fill(alice, "parts", later, PARTS, "bob")
        await mesh.settle()
        mesh.heal()
        return await timed(mesh.settle()) / 1000


def late_backlog(folder, entries):
    return {"late_backlog": tuple(trio.run(catching_up, entries, later) for later in (40, 0))}


def subscribers(folder, entries):
    """A write's time runs until each query that it changes has been given its new answer."""
    writes = max(10, entries // 1000)

    async def measure():
        async with store_in(folder / "home", Stock) as node:
            await fill(node, "parts", PARTS, PARTS)
            waiting, answered = 0, trio.Event()

            async def watch(query):
                nonlocal waiting
                async with aclosing(node.projections.watch("stock", **query)) as pages:
                    async for _ in pages:
                        if not (waiting := waiting - 1):
                            answered.set()

            async def write(woken):
                nonlocal waiting, answered
                waiting, answered = woken, trio.Event()
                await node.streams.append("parts", "taken", body(0, 1))
                if woken:
                    await answered.wait()

            async def beside(queries, woken):
                nonlocal waiting, answered
                waiting, answered = len(queries), trio.Event()
                async with trio.open_nursery() as nursery:
                    for query in queries:
                        nursery.start_soon(watch, query)
                    if queries:
                        await answered.wait()
                    times = [await timed(write(woken)) for _ in range(writes)]
                    nursery.cancel_scope.cancel()
                return times

            kinds = (
                lambda n: {"equals": f"p{n}"},
                lambda n: {"prefix": f"p{n}"},
                lambda n: {"start": f"p{n}", "end": f"p{n}5"},
                lambda n: {"index": "taken", "equals": -n},
            )
            others = [kinds[n % len(kinds)](n) for n in range(1, WATCHERS + 1)]
            lone, unchanged, changed = [], [], []
            for _ in range(5):
                lone += await beside([], 0)
                unchanged += await beside(others, 0)
                changed += await beside([{"equals": "p0"}] * WATCHERS, WATCHERS)
            return map(statistics.median, (lone, unchanged, changed))

    lone, unchanged, changed = trio.run(measure)
    return {"subscribers": (unchanged, lone), "subscribers_changed": (changed, lone)}
