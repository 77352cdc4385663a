"""The rows of rooms, files and many contacts."""

import gc
import gzip
import json
import os
import random
import secrets
import subprocess
import sys
import time
from collections import Counter
from contextlib import AsyncExitStack, ExitStack
from pathlib import Path

import trio
from automerge import core
from processes import befriend, is_level, running, seconds, wait_for

from kithmesh.api import open_node
from kithmesh.crypto import SigningKey
from kithmesh.features.core.contacts import Contacts
from kithmesh.features.network.connections import Network
from kithmesh.store.documents.replica import Replica
from kithmesh.sync import Endpoint, Session, bind, dial, noise

TRACE = Path(
    os.environ.get("KITH_TRACE") or Path(__file__).parents[2] / "shared/data/seph-blog1.json.gz"
)
MIB = 1 << 20
FULL = 100_000


def room_sync(folder, entries):
    """From an invitation until the newcomer reads the text, beside one call to the library."""
    if not TRACE.exists():
        print("room_sync is left out: set KITH_TRACE to seph-blog1.json.gz", file=sys.stderr)
        return {}
    txns = json.loads(gzip.decompress(TRACE.read_bytes()))["txns"]
    patches = [
        [
            {"op": "splice", "path": ["t"], "index": i, "delete": n, "text": t}
            for i, n, t in txn["patches"]
        ]
        for txn in txns[: len(txns) * entries // FULL]
    ]
    with running(folder / "alice") as alice:
        room = alice.client.rooms.create("trip")
        for start in range(0, len(patches), 5000):
            alice.client.documents.patch_batch(room, patches[start : start + 5000])
        written = alice.client.documents.get(room)
        changes = [
            c.raw_bytes
            for c in core.Document.load(alice.client.documents.export(room)).get_changes([])
        ]

        def newcomer(name):
            with running(folder / name) as bob:
                befriend_only(alice, bob)

                def join():
                    alice.client.rooms.invite(room, bob.client.address)
                    wait_for(lambda: bob.client.rooms.list().items)
                    wait_for(lambda: any(p.synced for p in bob.client.status().peers), 0.02)
                    wait_for(lambda: bob.client.documents.get(room) == written)

                return seconds(join)

        times = [(newcomer(name), seconds(lambda: Replica().apply(changes))) for name in "bcd"]
    return {"room_sync": tuple(sorted(column)[1] for column in zip(*times, strict=True))}


def befriend_only(host, guest):
    guest.client.contacts.add(host.client.contacts.invite().link)
    wait_for(lambda: guest.client.contacts.list().items[0].state == "accepted")


async def pour(mebibytes):
    key = SigningKey(secrets.token_bytes(32))
    with bind(Endpoint("127.0.0.1", 0)) as listening:
        print(key.public.hex(), Endpoint(*listening.getsockname()), flush=True)
        stream = await trio.SocketListener(trio.socket.from_stdlib_socket(listening)).accept()
        connection, frame = await noise.answer(stream, key), os.urandom(MIB // 4)
        for _ in range(4 * mebibytes):
            await connection.send(frame)


async def drink(device, endpoint, mebibytes):
    connection = await dial(SigningKey(secrets.token_bytes(32)), bytes.fromhex(device), endpoint)
    for _ in range(4 * mebibytes):
        await connection.receive()
    await connection.aclose()


def helper(*arguments):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    return subprocess.Popen([sys.executable, __file__, *map(str, arguments)], **pipes)


def blob(folder, entries):
    mebibytes = max(16, 1024 * entries // FULL)
    with helper("pour", mebibytes) as process:
        where = process.stdout.readline().split()
        bare = seconds(lambda: trio.run(drink, *where, mebibytes))
    with running(folder / "alice") as alice, running(folder / "bob") as bob:
        befriend(alice, bob)
        file = alice.client.files.add(os.urandom(MIB) for _ in range(mebibytes))
        alice.client.messages.send(bob.client.address, "chat", {"text": ""}, attachments=[file])
        wait_for(lambda: bob.client.messages.inbox().items)
        ours = seconds(lambda: wait_for(lambda: bob.client.files.fetch(file).state == "held", 0.05))
    return {"blob": (file.size / ours / 1e6, file.size / bare / 1e6)}


async def crowd(folder, count):
    """Nodes that each redeem one of the invites on stdin, and run until it closes."""
    async with AsyncExitStack() as stack:
        for number in range(count):
            link = await trio.to_thread.run_sync(sys.stdin.readline)
            opening = open_node(Path(folder, str(number)), api=None, listen="127.0.0.1:0")
            await (await stack.enter_async_context(opening)).contacts.add(link)
        await trio.to_thread.run_sync(sys.stdin.read)


def contacts(folder, entries):
    """The node's own CPU time: idle, and for a message to one contact of many and of one."""
    count, idle = max(4, 200 * entries // FULL), max(1, 30 * entries // FULL)
    with running(folder / "alice") as alice, running(folder / "bob") as bob, ExitStack() as stack:
        befriend(alice, bob)

        def sending():
            before = alice.cpu_seconds
            for _ in range(300):
                alice.client.messages.send(bob.client.address, "chat", {"text": "hello"})
                time.sleep(0.005)
            return 1000 * (alice.cpu_seconds - before) / 300

        alone = sending()
        # Each node maps half a terabyte, so one process cannot hold them all.
        for name, share in (("a", count // 2), ("b", count - 1 - count // 2)):
            process = stack.enter_context(helper("crowd", folder / name, share))
            process.stdin.writelines(
                f"{alice.client.contacts.invite().link}\n" for _ in range(share)
            )
            process.stdin.flush()
        wait_for(lambda: len(alice.client.contacts.list(limit=1000).items) == count, 1)
        wait_for(lambda: is_level(alice), 1)
        before = alice.cpu_seconds
        time.sleep(idle)
        share = 100 * (alice.cpu_seconds - before) / idle
        return {"idle": (share, 100), "send_among_many": (sending(), alone)}


async def gossip(folder, count):
    """Five of a room take turns to speak. Returns how often each entry arrived, and the links."""
    arrivals, receive = Counter(), Session.receive

    def counting(session, frame):
        if (batch := receive(session, frame)) and hasattr(batch, "span"):
            arrivals[batch.channel[0]] += batch.span.length - (batch.span.first > 0)
        return batch

    async def until(condition):
        with trio.fail_after(900):
            while not condition():  # noqa: ASYNC110
                await trio.sleep(0.1)

    async with AsyncExitStack() as stack:
        opening = (open_node(folder / str(n), api=None, listen="127.0.0.1:0") for n in range(count))
        nodes = host, *guests = [await stack.enter_async_context(each) for each in opening]
        for guest in guests:
            await guest.contacts.add((await host.contacts.invite()).link)
        await until(lambda: len(host.services[Contacts].people.records) == len(guests))
        # One process runs them all, so they join through the host and only then dial each other.
        for guest in guests:
            guest.services[Network].dialler.aim = lambda endpoints: None
        room = await host.rooms.create("all", [guest.address for guest in guests])

        def is_quiet():
            return all(
                n.store.settled and all(s.idle for s in n.services[Network].replicator.sessions)
                for n in nodes
            )

        await until(lambda: all(n.rooms.list().items for n in nodes) and is_quiet())
        for guest in guests:
            del guest.services[Network].dialler.aim
            guest.services[Network].aim()
            await trio.sleep(0.1)
            await until(is_quiet)
        speakers = random.Random(0).sample(guests, min(5, len(guests)))
        for turn in range(11):
            for node in speakers:
                await node.messages.send(room, "chat", {"text": str(turn)})
            said = (turn + 1) * len(speakers)
            await until(
                lambda said=said: (
                    all(len(n.messages.conversation(room).items) == said for n in nodes)
                    and is_quiet()
                )
            )
            # The first turn carries keys, and is left out.
            Session.receive = counting
        Session.receive = receive
        links = sum(len(node.services[Network].replicator.sessions) for node in nodes) / 2
    return arrivals[5] / (10 * len(speakers)), links


def large_room(folder, entries):
    gc.set_threshold(20_000)  # as `kith up` does
    return {"room_of_100": trio.run(gossip, folder, max(4, 100 * entries // FULL))}


if __name__ == "__main__":
    *given, number = sys.argv[2:]
    trio.run({"pour": pour, "crowd": crowd}[sys.argv[1]], *given, int(number))
