"""The slowest unrelated write or read during long work, beside the slowest of as many at rest."""

import time

import trio
from events import Stock, store_in
from processes import running
from replays import PARTS, fill, timed

from kithmesh.api import open_store

UPKEEP = {
    "beside_replay": lambda node, oldest: node.streams.erase("parts", oldest),
    "beside_rebuild": lambda node, _: node.logs.rebuild(),
    "beside_compaction": lambda node, _: node.logs.compact(),
}
ROWS = (*UPKEEP, "beside_sync")


async def write_and_read(node):
    # The pause counts too, since a request may come while the loop is busy.
    due = time.perf_counter() + 0.001
    await trio.sleep(0.001)
    await node.streams.append("other", "noted", 1)
    writing = 1000 * (time.perf_counter() - due)
    return max(writing, await timed(node.streams.read("other", limit=1)))


async def slowest(node, disturb, *arguments):
    await write_and_read(node)
    await node.store.settle()
    during = []
    async with trio.open_nursery() as nursery:
        nursery.start_soon(disturb, node, *arguments)
        while nursery.child_tasks or not node.store.engine.idle:
            during.append(await write_and_read(node))
    return max(during), max([await write_and_read(node) for _ in during])


def beside_upkeep(folder, entries):
    async def measure():
        async with store_in(folder / "home", Stock) as node:
            oldest = await fill(node, "parts", 2 * entries, PARTS)
            return {name: await slowest(node, each, oldest[0]) for name, each in UPKEEP.items()}

    return trio.run(measure)


def beside_sync(folder, entries):
    """While a peer in another process sends its events, which are folded."""

    async def fetch(node):
        node.network.resume()
        while (await node.streams.read("parts", in_="bob", limit=1)).position < 2 * entries:  # noqa: ASYNC110
            await trio.sleep(0.05)

    async def measure():
        async with open_store(
            folder / "alice", api=None, listen="127.0.0.1:0", projections=[Stock]
        ) as node:
            node.network.pause()
            async with store_in(folder / "bob") as bob:
                await bob.contacts.add(node.identity.get().card, "alice")
                await node.contacts.add(bob.identity.get().card, "bob")
                await fill(bob, "parts", 2 * entries, PARTS, "alice")
            with running(folder / "bob"):
                return await slowest(node, fetch)

    return {"beside_sync": trio.run(measure)}
