"""The entries that the benchmarks use. Run as a program, it serves a log of them to one reader."""

import os
import sys
from pathlib import Path

import trio

from kithmesh.crypto import SigningKey
from kithmesh.store import Draft, Logs, Run
from kithmesh.sync import Endpoint, Replicator, Share, bind

ENTRIES = 100_000
ENTRY_BYTES = 256
BATCH = 1000
CHANNEL = bytes(32)
WRITER, READER = SigningKey(b"w" * 32), SigningKey(b"r" * 32)
RUN = Run(WRITER.public, CHANNEL)


def payloads(count):
    return [os.urandom(ENTRY_BYTES) for _ in range(count)]


async def append(logs, data, batch):
    for start in range(0, len(data), batch):
        await logs.append(Draft(CHANNEL, data[start : start + batch]))


async def serve(path):
    with Logs(Path(path), WRITER) as logs, bind(Endpoint("127.0.0.1", 0)) as listening:
        await append(logs, payloads(ENTRIES), BATCH)
        print(Endpoint(*listening.getsockname()), flush=True)
        await Replicator(logs, Share({READER.public: [CHANNEL]})).serve(listening)


if __name__ == "__main__":
    trio.run(serve, sys.argv[1])
