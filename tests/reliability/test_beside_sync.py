"""Writes beside a long history that a peer has sent. Who goes first is tested, and no time."""

import threading

import pytest
import trio

from kithmesh.api import NewEvent, Projection
from kithmesh.api.testing import open_mesh
from kithmesh.store import Channel, Run
from kithmesh.store.projections import pace

from ..features.apps import view
from ..helpers import PATIENCE, copy, until

HISTORY = 6000


class Total(Projection):
    """It holds up a step on a thread until it is let go."""

    name = stream = "sums"
    met = let_go = None

    def apply(self, event, view):
        if self.met and threading.current_thread() is not threading.main_thread():
            self.met.set()
            assert self.let_go.wait(PATIENCE)
        view["total"] = view.get("total", 0) + event.body


async def send_history(mesh):
    """All of it is in Alice's logs before her engine takes any."""
    alice, bob = mesh.nodes
    mesh.partition(alice)
    events = [NewEvent(type="added", body=number) for number in range(HISTORY)]
    await bob.streams.append_batch("sums", events, in_="alice")
    run = Run(bob.store.logs.own, Channel.between(alice.address, bob.address).id)
    async with alice.store.engine.exclusive():
        await copy(bob.store.logs, alice.store.logs, run)


async def check_whole(mesh):
    await mesh.settle()
    assert await view(mesh["alice"], "sums", "bob") == {"total": sum(range(HISTORY))}
    assert (await mesh["alice"].logs.verify()).ok


async def test_a_write_interrupts_a_long_step_and_takes_none_of_the_history_along(monkeypatch):
    async with open_mesh("alice", "bob", projections=[Total]) as mesh:
        alice, lags = mesh["alice"], []
        alice.store.engine.pace = pace.Pace()  # as if she had not just written
        await send_history(mesh)
        monkeypatch.setattr(Total, "let_go", threading.Event())
        monkeypatch.setattr(Total, "met", threading.Event())
        await until(Total.met.is_set)

        async def write():
            for number in range(3):
                await alice.streams.append("other", "noted", number)
                lags.append(alice.store.engine.lag)

        async with trio.open_nursery() as nursery:
            nursery.start_soon(write)
            await until(lambda: alice.store.engine.pace.writes)
            Total.let_go.set()
        assert lags[0] > HISTORY - 1000 and lags[-1] > 0
        await check_whole(mesh)


@pytest.mark.parametrize("is_writing", [False, True])
async def test_a_peers_history_pauses_for_a_rebuild_while_writes_go_on(monkeypatch, is_writing):
    monkeypatch.setattr("kithmesh.store.projections.engine.STEP_WORK", 1000)
    monkeypatch.setattr(pace, "_QUIET_SECONDS", PATIENCE if is_writing else 0)
    async with open_mesh("alice", "bob", projections=[Total]) as mesh:
        engine = mesh["alice"].store.engine
        with engine.brake.applied():
            for _ in range(12):
                engine.brake.tighten()  # to a quarter of a second for each event
            await send_history(mesh)
            lag = await until(lambda: engine.lag < HISTORY and engine.lag)
            await mesh["alice"].streams.append("other", "noted", 1)
            assert engine.lag == lag
        await check_whole(mesh)
