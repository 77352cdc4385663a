"""What a node does while it is recorded. It marks each promise as soon as it has made it."""

import json
import os
import random
import sys
from contextlib import nullcontext
from functools import partial
from pathlib import Path
from unittest.mock import patch

import lmdb
import trio

from kithmesh.api import NewEvent, Projection, open_node
from kithmesh.store.database import Database
from kithmesh.store.wal import WriteAheadLog

from ...helpers import until

STREAM = "parts"


class History(Projection):
    """It depends on the order of the events, and on each coming just once."""

    name = "history"
    stream = STREAM

    def apply(self, event, view):
        view[event.body["part"]] = (3 * view.get(event.body["part"], 0) + event.body["n"]) % 99991


def opened(home, **options):
    return open_node(home, api=None, listen="127.0.0.1:0", projections=[History], **options)


async def introduce(home):
    async with opened(home) as alice, opened(home.with_name("bob")) as bob:
        await bob.contacts.add((await alice.contacts.invite()).link, "alice")
        await until(lambda: bob.contacts.get("alice").state == "accepted")


class Day:
    """Alice and bob write to one stream, so that her logs alone cannot say what came first."""

    def __init__(self, alice, bob, draw, mark):
        self.alice, self.bob, self.draw, self.mark = alice, bob, draw, mark
        self.own, self.cursor, self.inbox = [], None, None

    def body(self):
        return {"part": self.draw.choice("abc"), "n": self.draw.randrange(99)}

    async def append(self):
        event = await self.alice.streams.append(STREAM, "taken", self.body(), in_=self.bob.address)
        self.own.append(event.id)
        self.mark("written", event.id)

    async def append_together(self):
        async with trio.open_nursery() as nursery:
            for _ in range(5):
                nursery.start_soon(self.append)

    async def append_much(self):
        """More than the write-ahead log takes."""
        items = [NewEvent(type="taken", body=self.body() | {"pad": "x" * 200_000}) for _ in "123"]
        for event in await self.alice.streams.append_batch(STREAM, items, in_=self.bob.address):
            self.own.append(event.id)
            self.mark("written", event.id)

    async def erase(self):
        if self.own:
            self.mark("erasing", id := self.own.pop(self.draw.randrange(len(self.own))))
            await self.alice.streams.erase(STREAM, id)
            self.mark("erased", id)

    async def hear_from_bob(self):
        event = await self.bob.streams.append(STREAM, "taken", self.body(), in_="alice")
        await self.bob.messages.send("alice", "chat", {"text": "done"})
        await until(lambda: self.bob.streams.get(STREAM, event.id).state == "delivered")
        self.mark("written", event.id)

    async def read(self):
        page = await self.alice.streams.read(
            STREAM, in_=self.bob.address, after=self.cursor or "0", limit=1000
        )
        self.cursor = page.cursor
        self.mark("read", page.cursor, [event.id for event in page.items])

    async def live(self, turns):
        usual = [self.append] * 6 + [self.append_together, self.erase, *[self.read] * 3]
        rare = [self.append_much, self.alice.logs.rebuild, self.alice.logs.compact]
        plan = self.draw.choices([*usual, self.hear_from_bob, self.hear_from_bob], k=turns) + rare
        self.draw.shuffle(plan)
        # In threes, so that writes also fall within a rebuild and a compaction.
        for start in range(0, len(plan), 3):
            async with trio.open_nursery() as nursery:
                for action in dict.fromkeys(plan[start : start + 3]):
                    nursery.start_soon(action)


async def a_day(home, mark, seed):
    draw = random.Random(seed)
    with patch("kithmesh.store.database.RECENT_BYTES", draw.choice((8_000, 40_000, 1 << 20))):
        async with opened(home) as alice, opened(home.with_name("bob")) as bob:
            own = alice.store.logs.own

            def note_checkpoint(runs):
                if any(run.log == own for run in runs):
                    signed = bob.store.logs.latest[own]
                    mark("sent", signed.size, signed.root.hex())

            bob.store.logs.listeners.add(note_checkpoint)
            await Day(alice, bob, draw, mark).live(90)


async def an_upgrade(home, mark, _):
    async with open_node(home, api=None, online=False) as node:
        await node.store.settle()


def _syncing_only(name, sync=WriteAheadLog.sync):
    return lambda self: sync(self) if self.path.name == name else None


# Each takes away one kind of sync, to show that the test then fails.
FAULTS = {
    "none": nullcontext,
    "log": partial(patch.object, WriteAheadLog, "sync", _syncing_only("state.wal")),
    "arrivals": partial(patch.object, Database, "make_durable", lambda _: None),
    "lmdb": partial(patch, "lmdb.open", lambda *a, o=lmdb.open, **k: o(*a, **k | {"sync": False})),
}

if __name__ == "__main__":
    home, (work, seed, fault) = Path(sys.argv[1]), sys.argv[2:]
    marks = os.open(home.with_name("marks"), os.O_WRONLY | os.O_CREAT)
    with FAULTS[fault]():
        trio.run(globals()[work], home, lambda *m: os.write(marks, json.dumps(m).encode()), seed)
