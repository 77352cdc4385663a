"""The raw log on its default path: every commit synced to disk, every entry verified."""

import itertools
import subprocess
import sys
from contextlib import aclosing

import pytest
import trio
import workload
from workload import BATCH, CHANNEL, ENTRIES, READER, RUN, WRITER

from kithmesh import ext
from kithmesh.store import Batch, Logs
from kithmesh.sync import Dialler, Replicator, Share


@pytest.fixture
def fresh(tmp_path):
    numbers = itertools.count()
    return lambda key: (Logs(tmp_path / f"{next(numbers)}.mdb", key),)


@pytest.mark.parametrize(
    ("entries", "batch", "writers"),
    [
        pytest.param(ENTRIES, BATCH, 1, id="batch"),
        pytest.param(3000, 1, 1, id="single"),
        pytest.param(64 * 200, 1, 64, id="concurrent"),
    ],
)
def test_append(measure, fresh, entries, batch, writers):
    data = workload.payloads(entries)

    async def work(logs):
        with logs:
            async with trio.open_nursery() as nursery:
                for n in range(writers):
                    nursery.start_soon(workload.append, logs, data[n::writers], batch)
            return logs.head(RUN).count

    assert (
        measure(lambda logs: trio.run(work, logs), entries, setup=lambda: fresh(WRITER)) == entries
    )


@pytest.mark.parametrize("path", ext.sha_paths())
def test_verify(measure, fresh, path):
    """From the bytes of batches to checked signatures, on one core."""
    with fresh(WRITER)[0] as logs:
        trio.run(workload.append, logs, workload.payloads(ENTRIES), BATCH)
        received = [batch.encode() for batch in logs.batches(RUN)]
    ext.use_sha_path(path)
    try:
        assert (
            measure(lambda: max(Batch.decode(d).verify().end for d in received), ENTRIES) == ENTRIES
        )
    finally:
        ext.use_sha_path(ext.sha_paths()[-1])


def test_first_sync(measure, fresh, tmp_path):
    """From dialling another process until all of its log is verified and on disk here."""

    async def work(logs):
        with logs:
            replicator = Replicator(logs, Share({WRITER.public: [CHANNEL]}))
            dialler = Dialler(replicator)
            dialler.aim({WRITER.public: [endpoint]})
            async with trio.open_nursery() as nursery:
                nursery.start_soon(dialler.run)
                async with aclosing(logs.follow(RUN, ENTRIES - 1)) as last:
                    await anext(last)
                nursery.cancel_scope.cancel()
            return logs.checkpoint(WRITER.public).size

    command = [sys.executable, workload.__file__, tmp_path / "writer.mdb"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as writer:
        try:
            endpoint = writer.stdout.readline().strip()
            assert (
                measure(lambda logs: trio.run(work, logs), ENTRIES, setup=lambda: fresh(READER))
                == ENTRIES
            )
        finally:
            writer.kill()
