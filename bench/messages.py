"""The rows of messages, which go through encryption, views and the search index."""

import gc
import http.client
import json
import statistics
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from functools import partial
from urllib.parse import urlsplit

import trio
from processes import KITH, befriend, is_level, median_seconds, running, seconds, texts, wait_for

from kithmesh.api import Outgoing, open_node
from kithmesh.api.home import Home

BATCH = 10_000


def batches(lines):
    return [lines[start : start + BATCH] for start in range(0, len(lines), BATCH)]


async def write(home, to, lines):
    async with open_node(home, api=None, online=False, listen="127.0.0.1:0") as node:
        parts = batches([Outgoing(to=to, type="chat", body={"text": line}) for line in lines])
        gc.freeze()  # or each collection would visit the workload
        began = time.perf_counter()
        for items in parts:
            await node.messages.send_batch(items)
        await node.store.settle()
        gc.unfreeze()
        return time.perf_counter() - began


def post(node, to, lines):
    parts = [[{"to": to, "type": "chat", "body": {"text": t}} for t in p] for p in batches(lines)]
    bodies = [json.dumps({"items": items}) for items in parts]

    def work():
        for body in bodies:
            node.http.post("/messages/batch", content=body).raise_for_status()
        assert node.client.messages.search(lines[-1]).items

    return seconds(work)


def fetch(alice, bob, lines):
    """Seconds from connecting until the last message can be read and found, and the most memory."""
    newest = f"/conversations/{alice.client.address}/messages?order=desc&limit=1"
    memory = []

    def has_come():
        return any(m["body"]["text"] == lines[-1] for m in bob.http.get(newest).json()["items"])

    def work():
        alice.client.network.resume()
        wait_for(has_come, 0.05)
        assert bob.client.messages.search(lines[-1]).items

    with ThreadPoolExecutor() as pool:
        done = pool.submit(seconds, work)
        wait_for(lambda: memory.append(bob.private_bytes) or done.done(), 0.05)
    return done.result(), max(memory)


def in_turn(works, rounds):
    """Each one's median, taken so that all meet the same moments of a shared machine."""
    times = [[work() for work in works] for _ in range(rounds)]
    return [statistics.median(column) for column in zip(*times, strict=True)]


def getter(node, path, stack):
    """Times a request, by a client that adds little of its own.

    It is repeated, so that a quick one does not pay for what a slow one left in the caches.
    """
    info = Home(node.home).node_info()
    connection = stack.enter_context(closing(http.client.HTTPConnection(urlsplit(info.api).netloc)))

    def get():
        connection.request("GET", path, headers={"Authorization": f"Bearer {info.token}"})
        response = connection.getresponse()
        assert response.read() is not None and response.status == 200

    return partial(median_seconds, get, 25)


def reconnect(alice, bob):
    alice.client.network.pause()
    wait_for(lambda: not any(peer.connected for peer in bob.client.status().peers))
    time.sleep(0.3)  # the dialler's shortest delay
    began = time.perf_counter()
    alice.client.network.resume()
    wait_for(lambda: is_level(alice), 0)
    return time.perf_counter() - began


def started(home):
    began = time.perf_counter()
    with running(home):
        return time.perf_counter() - began


def conversation(folder, count):
    """Alice writes while apart from bob, who then fetches all of it."""
    lines = texts(count)
    with running(folder / "alice") as alice, running(folder / "bob") as bob:
        befriend(alice, bob)
        to = bob.client.address
    found = {"append": trio.run(write, folder / "alice", to, lines) / count}
    with running(folder / "alice") as alice:
        alice.client.network.pause()
        with running(folder / "bob") as bob:
            syncing, found["memory"] = fetch(alice, bob, lines)
            found["sync"] = syncing / count
            wait_for(lambda: is_level(bob) and is_level(alice))
    return found


def messages(folder, count):
    found = conversation(folder, count)
    with running(folder / "bob") as bob:
        rebuilding = seconds(bob.client.logs.rebuild)
        quiet = {"check": True, "stdout": subprocess.DEVNULL}
        listing = median_seconds(
            lambda: subprocess.run([*KITH, "list", "--home", bob.home], **quiet), 5
        )
        importing = median_seconds(
            lambda: subprocess.run([sys.executable, "-c", "import kithmesh.api.http.app"], **quiet),
            5,
        )
    with running(folder / "alice") as alice:
        posting = post(alice, alice.client.contacts.list().items[0].address, texts(count))
    rate = 1 / found["sync"]
    return {
        "messages_sync": (rate, "first_sync"),
        "messages_append": (1 / found["append"], rate),
        "messages_append_http": (count / posting, rate),
        "rebuild": (count / rebuilding, rate),
        "cli_list": (1000 * listing, 1000 * importing),
    }


def growth(folder, count):
    """Ten times the messages, beside the same figures for one time."""
    homes = folder / "many", folder / "few"
    many, few = conversation(homes[0], 10 * count), conversation(homes[1], count)
    starts = in_turn([partial(started, home / "bob") for home in homes], 3)
    with ExitStack() as stack:
        pairs = [[stack.enter_context(running(h / n)) for n in ("alice", "bob")] for h in homes]
        gets = [getter(pairs[0][1], "/v1/ping", stack)]
        for alice, bob in pairs:
            wait_for(partial(is_level, bob))
            after = bob.client.messages.conversation(alice.client.address, limit=1000).next
            page = f"/v1/conversations/{alice.client.address}/messages?limit=50&after={after}"
            gets.append(getter(bob, page, stack))
        empty, *pages = in_turn(gets, 20)
        reconnects = in_turn([partial(reconnect, *pair) for pair in pairs], 7)
    times = {"start": starts, "reconnect": reconnects, "page": pages}
    return {
        "query": (1000 * pages[0], 1000 * empty),
        **{f"growth_{name}": (1e6 * many[name], 1e6 * few[name]) for name in ("append", "sync")},
        **{f"growth_{name}": (1000 * ours, 1000 * tenth) for name, (ours, tenth) in times.items()},
        "memory": (many["memory"] / 1e6, 200),
    }
