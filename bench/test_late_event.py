"""What an event that is 100 places late costs, in a short stream and in a long one."""

import statistics
import time

import pytest
import trio

from kithmesh.api import NewEvent, Projection
from kithmesh.api.testing import open_mesh
from kithmesh.store import Channel, Run

LATE_BY = 100
SHORT, LONG = 10_000, 1_000_000
ROUNDS = 40
ACCOUNTS = 1000


class Balances(Projection):
    name = "balances"
    stream = "expenses"

    def apply(self, event, view):
        account = str(event.body["account"])
        view[account] = view.get(account, 0) + event.body["cents"]


def expenses(count):
    return [
        NewEvent(type="spent", body={"account": n % ACCOUNTS, "cents": 1}) for n in range(count)
    ]


async def fill(mesh, length):
    alice, bob = mesh.nodes
    mesh.partition(alice)
    for _ in range(length // SHORT):
        await alice.streams.append_batch("expenses", expenses(SHORT), in_=bob.address)
    await mesh.settle()


async def one_late_event(mesh):
    """Seconds from a verified batch in hand until it is on disk and the view has been replayed."""
    alice, bob = mesh.nodes
    late = await bob.streams.append("expenses", "spent", {"account": 0, "cents": 1}, in_="alice")
    await alice.streams.append_batch("expenses", expenses(LATE_BY), in_="bob")
    await mesh.settle()
    run = Run(bob.store.logs.own, Channel.between(alice.address, bob.address).id)
    verified = bob.store.logs.batch(run, alice.store.logs.head(run).count).verify()

    began = time.perf_counter()
    await alice.store.logs.accept(verified)
    await alice.store.engine.reach([run])
    seconds = time.perf_counter() - began

    newest = await alice.streams.read("expenses", in_="bob", order="desc", limit=LATE_BY + 1)
    assert newest.items[LATE_BY].id == late.id
    await mesh.settle()
    return seconds


@pytest.mark.timeout(1800)
def test_late_event(pytestconfig, report):
    """The two streams take turns, so that the machine's moods touch both alike."""
    is_trial = pytestconfig.getoption("benchmark_disable")
    long, rounds = (2 * SHORT, 2) if is_trial else (LONG, ROUNDS)

    async def run():
        async with (
            open_mesh("alice", "bob", projections=[Balances]) as one,
            open_mesh("alice", "bob", projections=[Balances]) as other,
        ):
            meshes = {SHORT: one, long: other}
            for length, mesh in meshes.items():
                await fill(mesh, length)
            times = [
                [await one_late_event(mesh) for mesh in meshes.values()] for _ in range(rounds)
            ]
            for length, mesh in meshes.items():
                rows = await mesh["alice"].projections.query("balances", in_="bob", limit=ACCOUNTS)
                assert sum(row.value for row in rows.items) == length + rounds * (LATE_BY + 1)
            return map(statistics.median, zip(*times, strict=True))

    short_time, long_time = trio.run(run)
    both = f"{short_time * 1e3:.2f} ms in {SHORT:,}, {long_time * 1e3:.2f} ms in {long:,}"
    report(f"{both}: {long_time / short_time:.2f}x")
    assert is_trial or long_time <= 1.5 * short_time
