"""A large file between two processes: killed halfway, resumed, with chat going on beside it."""

import hashlib
import os
import statistics
import sys
import time
from contextlib import ExitStack

import pytest
from processes import PATIENCE, befriend, running, wait_for

MIB = 1 << 20
MOST_ADDED_BYTES = 100_000_000

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="memory is read from /proc")


def random_pieces(count, digest):
    for _ in range(count):
        digest.update(piece := os.urandom(MIB))
        yield piece


@pytest.mark.timeout(900)
def test_file(benchmark, report, tmp_path):
    mebibytes, digest = 64 if benchmark.disabled else 1024, hashlib.sha256()
    added, delays = {"sender": 0, "receiver": 0}, []
    with ExitStack() as stack:
        sender, receiver = (stack.enter_context(running(tmp_path / name)) for name in "ab")
        befriend(sender, receiver)
        alice, bob = sender.client, receiver.client
        idle = {"sender": sender.private_bytes, "receiver": receiver.private_bytes}

        def watch():
            for name, process in (("sender", sender), ("receiver", receiver)):
                added[name] = max(added[name], process.private_bytes - idle[name])

        def fetch(size):
            while (status := bob.files.get(file)).state != "held" and status.received <= size:
                cursor, began = bob.status().cursor, time.perf_counter()
                alice.messages.send(bob.address, "chat", {"text": "still here"})
                assert bob.messages.inbox(after=cursor, wait=PATIENCE).items
                delays.append(time.perf_counter() - began)
                watch()
                time.sleep(0.05)
            return status

        file = alice.files.add(watch() or piece for piece in random_pieces(mebibytes, digest))
        alice.messages.send(bob.address, "chat", {"text": ""}, attachments=[file])
        wait_for(lambda: bob.messages.inbox().items)
        bob.files.fetch(file)
        before = fetch(file.size // 3).received
        receiver.process.kill()
        receiver.process.wait()

        served = alice.status().served
        receiver = stack.enter_context(running(tmp_path / "b"))
        bob = receiver.client
        benchmark.pedantic(fetch, (file.size,), rounds=1)
        # Each chunk travels with 16 bytes more.
        assert alice.status().served - served <= (file.size - before) * 1.001
        arrived = hashlib.sha256()
        for piece in bob.files.read(file):
            arrived.update(piece)
            watch()
    assert arrived.digest() == digest.digest()
    assert max(added.values()) < MOST_ADDED_BYTES
    memory = ", ".join(f"{name} +{size / 1e6:.0f} MB" for name, size in added.items())
    report(f"{mebibytes} MiB, killed at {before // MIB} MiB; private memory: {memory}")
    median, slowest = statistics.median(delays) * 1e3, max(delays) * 1e3
    report(f"{len(delays)} messages beside it: median {median:.0f} ms, slowest {slowest:.0f} ms")
