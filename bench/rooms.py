"""The rows of a home that has many rooms."""

import statistics
import time

import trio
from processes import befriend, is_level, running, seconds, wait_for

from kithmesh.api import open_node

FULL = 100_000
# As many makings as this are timed, up to and with the one that is named.
_TIMED = 15


def _many(entries):
    return max(20, 1000 * entries // FULL)


async def making(folder, count):
    """The seconds that each room took, until all that follows from making it was done."""
    times = []
    async with open_node(folder, api=None, listen="127.0.0.1:0") as node:
        for number in range(count):
            began = time.perf_counter()
            await node.rooms.create(f"room {number}")
            await node.store.settle()
            times.append(time.perf_counter() - began)
    return times


def rooms_create(folder, entries):
    """Making the 1,000th room, beside the 30th."""
    times = trio.run(making, folder / "alice", _many(entries))
    late, early = (statistics.median(some[-_TIMED:]) for some in (times, times[:30]))
    return {"rooms_create": (1000 * late, 1000 * early)}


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
