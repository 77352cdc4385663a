"""The rows of a home that has many rooms."""

import statistics
import time
from contextlib import AsyncExitStack

import trio
from processes import befriend, is_level, running, seconds, wait_for

from kithmesh.api import open_node

FULL = 100_000
# As many makings as this are timed, up to and with the one that is named.
_TIMED = 15


def _many(entries):
    return max(20, 1000 * entries // FULL)


async def make(node, name):
    """The seconds until all that follows from making a room is done."""
    began = time.perf_counter()
    await node.rooms.create(name)
    await node.store.settle()
    return time.perf_counter() - began


async def last_makings(folder, counts):
    """In a home of each size. They take turns, to meet the same moments of a shared machine."""
    async with AsyncExitStack() as stack:
        opening = (open_node(folder / str(n), api=None, listen="127.0.0.1:0") for n in range(2))
        nodes = [await stack.enter_async_context(each) for each in opening]
        for node, count in zip(nodes, counts, strict=True):
            for number in range(count - _TIMED):
                await make(node, f"room {number}")
        rounds = [[await make(node, f"timed {n}") for node in nodes] for n in range(_TIMED)]
    return tuple(1000 * statistics.median(times) for times in zip(*rounds, strict=True))


def rooms_create(folder, entries):
    """Making the 1,000th room, beside the 30th."""
    return {"rooms_create": trio.run(last_makings, folder, (_many(entries), 30))}


def first_sync(folder, count):
    """From going online until a contact is in every room, each with a message, and both rest."""
    with running(folder / "alice") as alice, running(folder / "bob") as bob:
        befriend(alice, bob)
        alice.client.network.pause()
        for number in range(count):
            room = alice.client.rooms.create(f"room {number}", [bob.client.address])
            alice.client.messages.send(room, "chat", {"text": "welcome"})
        wait_for(lambda: alice.client.status().settled)

        def sync():
            alice.client.network.resume()
            unread = {"after": None, "count": count}

            def has_read_all():
                page = bob.client.messages.inbox(after=unread["after"], limit=1000, wait=1)
                unread.update(after=page.next, count=unread["count"] - len(page.items))
                return not unread["count"]

            wait_for(has_read_all, 0.02)
            wait_for(lambda: is_level(bob) and is_level(alice), 0.02)

        took = seconds(sync)
        assert len(bob.client.rooms.list(limit=1000).items) == count
        return took


def rooms_sync(folder, entries):
    """The first sync of 1,000 rooms, beside that of 100."""
    many = _many(entries)
    return {"rooms_sync": tuple(first_sync(folder / str(n), n) for n in (many, many // 10))}
