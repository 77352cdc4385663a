"""The rows of messages, which go through encryption, views and the search index."""

import http.client
import json
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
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
        total = 0
        for part in batches(lines):
            items = [Outgoing(to=to, type="chat", body={"text": line}) for line in part]
            began = time.perf_counter()
            await node.messages.send_batch(items)
            total += time.perf_counter() - began
        await node.store.settle()
    return total


def post(node, to, lines):
    parts = [[{"to": to, "type": "chat", "body": {"text": t}} for t in p] for p in batches(lines)]
    bodies = [json.dumps({"items": items}) for items in parts]
    return seconds(
        lambda: [node.http.post("/messages/batch", content=b).raise_for_status() for b in bodies]
    )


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


def getting(node, path):
    """The median seconds of a request, by a client that adds little of its own."""
    info = Home(node.home).node_info()
    connection = http.client.HTTPConnection(urlsplit(info.api).netloc)

    def get():
        connection.request("GET", path, headers={"Authorization": f"Bearer {info.token}"})
        response = connection.getresponse()
        assert response.read() is not None and response.status == 200

    try:
        return median_seconds(get, 500)
    finally:
        connection.close()


def reconnect(alice, bob):
    def apart():
        return not any(peer.connected for peer in bob.client.status().peers)

    times = []
    for _ in range(7):
        alice.client.network.pause()
        wait_for(apart)
        time.sleep(0.3)  # the dialler's shortest delay
        began = time.perf_counter()
        alice.client.network.resume()
        wait_for(lambda: is_level(alice), 0)
        times.append(time.perf_counter() - began)
    return sorted(times)[3]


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
            middle = bob.client.messages.conversation(alice.client.address, limit=1000).next
            page = f"/v1/conversations/{alice.client.address}/messages?limit=50&after={middle}"
            found["page"], found["empty"] = getting(bob, page), getting(bob, "/v1/ping")
            found["reconnect"] = reconnect(alice, bob)
    found["start"] = sorted(started(folder / "bob") for _ in range(3))[1]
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
            lambda: subprocess.run([sys.executable, "-c", "import kithmesh.api.http"], **quiet), 5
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
    few, many = conversation(folder / "few", count), conversation(folder / "many", 10 * count)
    units = {"append": 1e6, "sync": 1e6, "start": 1e3, "reconnect": 1e3, "page": 1e3}
    return {
        "query": (1000 * many["page"], 1000 * many["empty"]),
        **{f"growth_{name}": (unit * many[name], unit * few[name]) for name, unit in units.items()},
        "memory": (many["memory"] / 1e6, 200),
    }
