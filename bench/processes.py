"""Nodes as processes of their own, and the messages that the comparison sends between them."""

import os
import random
import statistics
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

import httpx

from kithmesh.api import Client
from kithmesh.api.home import Home

PATIENCE = 240
KITH = [sys.executable, "-m", "kithmesh.api.cli"]
# With its envelope, nonce and tag, a message of this many characters is an entry of 256 bytes.
CHARACTERS = 145


def texts(count):
    """Of 5,000 words, as common as Zipf's law has them. The last text is unique."""
    draw = random.Random(0)
    letters = "abcdefghijklmnopqrstuvwxyz"
    words = ["".join(draw.choices(letters, k=draw.randint(2, 9))) for _ in range(5000)]
    weights = [1 / rank for rank in range(1, len(words) + 1)]
    prose = " ".join(draw.choices(words, weights, k=1_000_000))
    starts = (draw.randrange(len(prose) - CHARACTERS) for _ in range(count - 1))
    return [*(prose[start : start + CHARACTERS] for start in starts), "zzzzzzzzzzzz"]


class Running:
    """`kith up`, with a client and plain HTTP."""

    def __init__(self, process, home, client):
        self.process, self.home, self.client = process, home, client
        info = Home(home).node_info()
        self.http = httpx.Client(
            base_url=f"{info.api}/v1",
            headers={"Authorization": f"Bearer {info.token}", "Content-Type": "application/json"},
            timeout=PATIENCE,
            trust_env=False,
        )

    @property
    def private_bytes(self):
        lines = Path(f"/proc/{self.process.pid}/status").read_text().splitlines()
        return 1024 * int(next(line for line in lines if line.startswith("RssAnon")).split()[1])

    @property
    def cpu_seconds(self):
        fields = Path(f"/proc/{self.process.pid}/stat").read_text().rpartition(")")[2].split()
        return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


@contextmanager
def running(home):
    command = [*KITH, "up", "--json", "--home", str(home), "--listen", "127.0.0.1:0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        try:
            process.stdout.readline()
            with Client(home) as client, (node := Running(process, home, client)).http:
                yield node
        finally:
            process.kill()


def wait_for(condition, pause=0.005):
    deadline = time.monotonic() + PATIENCE
    while not (value := condition()):
        assert time.monotonic() < deadline, "the condition never came true"
        time.sleep(pause)
    return value


def is_level(node):
    status = node.client.status()
    return status.settled and status.peers and all(peer.synced for peer in status.peers)


def befriend(one, other):
    other.client.contacts.add(one.client.contacts.invite().link)
    wait_for(lambda: one.client.contacts.list().items and is_level(one) and is_level(other))


def seconds(work):
    began = time.perf_counter()
    work()
    return time.perf_counter() - began


def median_seconds(work, rounds):
    return statistics.median(seconds(work) for _ in range(rounds))
