"""The row of a live event, from one process's append to another process's projection."""

import os
import statistics
import subprocess
import sys
import time
from contextlib import suppress

import trio
from processes import PATIENCE

from kithmesh.api import NotFound, Projection, open_store

FULL, ROUNDS = 100_000, 300
# The first appends carry keys, and are left out.
_WARMING = 10


class Tasks(Projection):
    name = "tasks"
    stream = "todo"
    version = 1
    indexes = ["status"]  # noqa: RUF012

    def apply(self, event, view):
        view[event.body["id"]] = event.body


def opening(home):
    return open_store(home, api=None, listen="127.0.0.1:0", projections=[Tasks])


async def follow(home, link):
    """Says when each row can be read, as the machine's one monotonic clock has it."""
    async with opening(home) as node:
        writer = await node.contacts.add(link)
        os.write(sys.stdout.fileno(), node.address.encode())
        for number in range(sys.maxsize):
            while not await has_row(node, writer, str(number)):
                await node.store.engine.stepped.wait()
            os.write(sys.stdout.fileno(), str(time.monotonic()).encode())


async def has_row(node, writer, key):
    with suppress(NotFound):
        return await node.projections.get("tasks", key, in_=writer)


async def lead(folder, rounds):
    async with opening(folder / "alice") as node:
        command = [
            sys.executable,
            __file__,
            str(folder / "bob"),
            (await node.contacts.invite()).link,
        ]
        process = await trio.lowlevel.open_process(command, stdout=subprocess.PIPE)
        try:
            with trio.fail_after(PATIENCE):
                reader = (await process.stdout.receive_some()).decode()
                await node.store.engine.stepped.until(lambda: node.contacts.list().items)
                delays = []
                for number in range(_WARMING + rounds):
                    body = {"id": str(number), "status": "open", "title": "x" * 100}
                    began = time.monotonic()
                    await node.streams.append("todo", "set", body, in_=reader)
                    delays.append(float(await process.stdout.receive_some()) - began)
        finally:
            process.kill()
            with trio.CancelScope(shield=True):
                await process.wait()
    return statistics.median(delays[_WARMING:])


def event_live(folder, entries):
    rounds = max(20, ROUNDS * entries // FULL)
    return {"event_live": (1000 * trio.run(lead, folder, rounds), "live")}


if __name__ == "__main__":
    trio.run(follow, *sys.argv[1:])
