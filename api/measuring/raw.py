import json
import os
import secrets
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import trio

from ...base.errors import StoreFailed
from ...base.tasks import background
from ...crypto import SigningKey
from ...store import Batch, Draft, Logs, Run, channel_named
from ...sync import Share, replicate

CHANNEL = channel_named("measured")
_PAGE = 1000
_PATIENCE_SECONDS = 600


class Workload(NamedTuple):
    """What a measurement appends: how many entries, how large, and by how many writers."""

    entries: int = 100_000
    size: int = 256
    batch: int = 1000
    writers: int = 1

    def payloads(self) -> list[bytes]:
        return [os.urandom(self.size) for _ in range(self.entries)]


class Synced(NamedTuple):
    """How long a peer took to fetch a log, and how much it received."""

    seconds: float  # from dialling until all is verified and on disk
    received: int  # bytes
    live_seconds: float  # from an append until the same, at the median


class Figures(NamedTuple):
    """The results of one measurement, as `kith bench` shows them."""

    append_per_s: float
    scan_per_s: float
    verify_per_s: float
    first_sync_per_s: float
    live_ms: float
    wire_overhead_bytes: float
    disk_bytes: float


async def append(logs: Logs, data: Sequence[bytes], batch: int, writers: int = 1) -> float:
    """Like the others here, it returns how many seconds it took."""

    async def write(share: Sequence[bytes]) -> None:
        for start in range(0, len(share), batch):
            await logs.append(Draft(CHANNEL, share[start : start + batch]))

    began = time.perf_counter()
    async with background(), trio.open_nursery() as nursery:
        for number in range(writers):
            nursery.start_soon(write, data[number::writers])
    return time.perf_counter() - began


def scan(logs: Logs) -> float:
    began, run = time.perf_counter(), Run(logs.own, CHANNEL)
    for start in range(0, logs.head(run).count, _PAGE):
        if None in [entry.payload for entry in logs.read(run, start, _PAGE)]:
            raise StoreFailed("a payload that was just written is missing: check the disk")
    return time.perf_counter() - began


def verify(logs: Logs) -> float:
    """From the bytes of batches to checked signatures, on one core."""
    seconds = 0.0
    for batch in logs.batches(Run(logs.own, CHANNEL)):
        received, began = batch.encode(), time.perf_counter()
        Batch.decode(received).verify()
        seconds += time.perf_counter() - began
    return seconds


async def disk_bytes(logs: Logs, path: Path) -> int:
    await logs.flush()  # or the latest entries would be only in the write-ahead log
    found = path.stat()
    return 512 * getattr(found, "st_blocks", found.st_size // 512)


async def sync(logs: Logs, path: Path, live: Sequence[bytes] = (), via: Any = None) -> Synced:
    """To a new log at `path` in another process. `via` may give an endpoint in front of ours."""
    seed, count = secrets.token_bytes(32), logs.head(Run(logs.own, CHANNEL)).count
    policy = Share({SigningKey(seed).public: [CHANNEL]})
    async with replicate(logs, policy, listen="127.0.0.1:0") as serving:
        endpoint = via(serving.endpoint) if via else serving.endpoint
        command = [sys.executable, "-P", "-m", __package__ or "", str(path), seed.hex()]
        command += [logs.own.hex(), CHANNEL.hex(), endpoint, str(count)]
        pipes: dict[str, Any] = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        process = await trio.lowlevel.open_process(command, **pipes)
        try:
            first, delays = await _report(process), list[float]()
            for payload in live:
                began = time.monotonic()
                await logs.append(Draft(CHANNEL, [payload]))
                delays.append((await _report(process))["at"] - began)
        finally:
            process.kill()
            with trio.CancelScope(shield=True):
                await process.wait()
    return Synced(first["at"] - first["began"], first["bytes"], statistics.median(delays or [0]))


async def _report(process: trio.Process) -> dict[str, Any]:
    with trio.move_on_after(_PATIENCE_SECONDS):
        if process.stdout and (line := await process.stdout.receive_some()):
            return json.loads(line)
    raise StoreFailed("the second process did not finish: check the disk's space")


async def measure(workload: Workload, directory: Path | None) -> Figures:
    data, count = workload.payloads(), workload.entries
    with (
        tempfile.TemporaryDirectory(prefix="kith-bench-", dir=directory) as folder,
        Logs(path := Path(folder, "writer.mdb")) as logs,
    ):
        appending = await append(logs, data, workload.batch, workload.writers)
        disk, scanning, verifying = await disk_bytes(logs, path), scan(logs), verify(logs)
        synced = await sync(logs, Path(folder, "reader.mdb"), data[:300])
    return Figures(
        *(count / seconds for seconds in (appending, scanning, verifying, synced.seconds)),
        live_ms=1000 * synced.live_seconds,
        wire_overhead_bytes=synced.received / count - workload.size,
        disk_bytes=disk / count,
    )
