"""kill -9 at random moments."""

import multiprocessing
import os
import random
import signal
import time
from collections import defaultdict
from contextlib import contextmanager

import pytest

from ..helpers import until
from ..mesh import level
from . import workers

# Real processes, which need not each spend seconds importing.
processes = multiprocessing.get_context("forkserver")
processes.set_forkserver_preload([workers.__name__])
# How long each goes on at most, in seconds: about two of its rounds.
LENGTHS = {workers.sync: 0.06, workers.rebuild: 0.7, workers.compaction: 0.9}


@contextmanager
def killed_after(home, phase, reports):
    ours, theirs = processes.Pipe(duplex=False)
    process = processes.Process(target=workers.work, args=(home, phase, theirs))
    process.start()
    theirs.close()
    with ours, os.fdopen(os.dup(ours.fileno())) as lines:

        def read(until):
            for line in lines:
                word, rest = line.rstrip("\n").split(" ", 1)
                reports[word].append(rest)
                if word == until:
                    return

        try:
            read("began")
            yield
        finally:
            process.kill()
            read(None)
            process.join()
    assert process.exitcode == -signal.SIGKILL


@pytest.mark.parametrize("kills", [5, pytest.param(200, marks=pytest.mark.slow)])
async def test_every_acknowledged_write_survives_and_nothing_forks(mesh, kills):
    alice, bob = await mesh.friends("alice", "bob")
    await alice.contacts.update("bob", alias="peer")
    await bob.contacts.update("alice", alias="peer")
    await alice.rooms.create(workers.ROOM)
    devices = {node.identity.get().device for node in (alice, bob)}
    await mesh.stop(alice)
    await mesh.stop(bob)

    draw, reports = random.Random(kills), defaultdict(list)
    for _ in range(kills // len(workers.PHASES)):
        with killed_after(mesh.directory / "bob", workers.talk, reports):
            for phase in draw.sample(workers.PHASES, len(workers.PHASES)):
                with killed_after(mesh.directory / "alice", phase, reports):
                    time.sleep(draw.uniform(0, LENGTHS.get(phase, 0.15)))
    assert len(reports["began"]) > kills and reports["kept"]
    assert set(reports["began"]) == devices and not reports["warned"]

    alice, bob = await mesh.start("alice"), await mesh.start("bob")
    await alice.rooms.invite(workers.ROOM, "peer")
    await until(lambda: bob.rooms.list().items and bob.rooms.get(workers.ROOM).state == "joined")
    await level(alice, bob)
    await until(lambda: not bob.status().waiting)
    for node in (alice, bob):
        assert all(node.messages.get(id) for id in reports["kept"])
        assert all(node.messages.get(id).erased for id in reports["erased"])
        audit = await node.logs.verify()
        assert audit.ok and not audit.forked
    found = [await node.messages.search("key", limit=1000) for node in (alice, bob)]
    assert [each.id for each in found[0].items] == [each.id for each in found[1].items]
