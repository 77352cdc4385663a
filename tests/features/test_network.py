from io import BytesIO

import pytest
import trio

from kithmesh.api import Forbidden, Invalid, StoreFailed
from kithmesh.api.http.data.metrics import exposition
from kithmesh.features.core.identity import Identity
from kithmesh.features.network.connections import Network
from kithmesh.features.network.connections.directions import Directions
from kithmesh.sync import Endpoint, bind

from ..helpers import flip, until
from ..mesh import chat, level, texts


async def test_a_peer_whose_port_changed_is_found_there_later(mesh):
    alice, bob = await mesh.friends("alice", "bob")
    old = bob.services[Identity].endpoints[0]
    await mesh.stop(bob)
    with bind(Endpoint.parse(old)):
        bob = await mesh.start("bob")
    assert bob.services[Identity].endpoints[0] != old
    await level(alice, bob)

    # Now alice moves too. Bob cannot find her, so she must have kept his new port.
    old = alice.services[Identity].endpoints[0]
    await mesh.stop(alice)
    with bind(Endpoint.parse(old)):
        alice = await mesh.start("alice")
    await chat(alice, "bob", "found you")
    assert texts(await bob.messages.inbox(wait=30)) == ["found you"]


async def test_a_write_wakes_only_its_recipients_session(mesh, monkeypatch):
    alice, bob, carol = nodes = await mesh.friends("alice", "bob", "carol")
    await chat(alice, "bob", "the first, which finds out who is interested")
    await level(*nodes)
    asked = []
    session = alice.services[Network].replicator.session(carol.store.logs.own)
    monkeypatch.setattr(session, "changed", asked.append)
    await chat(alice, "bob", "second")
    await level(*nodes)
    assert (asked, len((await bob.messages.inbox()).items)) == ([], 2)


async def test_a_bundle_that_is_damaged_or_for_another_changes_nothing(mesh):
    alice, bob, carol = await mesh.friends("alice", "bob", "carol")
    alice.network.pause()
    await chat(alice, "bob", "by hand")
    data = b"".join(await alice.bundles.export("bob"))
    for node, given, says in [
        (bob, flip(data, len(data) - 1), "damaged"),
        (bob, data[:-80], "damaged"),
        (carol, data, "someone else"),
    ]:
        before = dict(node.store.logs.heads)
        with pytest.raises(Invalid, match=says):
            await node.bundles.import_(BytesIO(given))
        assert node.store.logs.heads == before
    assert [(await bob.bundles.import_(BytesIO(data))).new for _ in range(2)] == [1, 0]
    assert texts(await bob.messages.inbox()) == ["by hand"]


@pytest.mark.parametrize("lost", ["logs.mdb", "empty logs.mdb", "device.key"])
async def test_a_home_that_lost_its_log_or_its_key_never_signs_the_old_log_again(mesh, lost):
    alice, bob = await mesh.friends("alice", "bob")
    await chat(alice, "bob", "before")
    await level(alice, bob)
    old = alice.identity.get()
    await mesh.stop(alice)
    (path := mesh.directory / "alice" / lost.split()[-1]).unlink()
    if lost.startswith("empty"):
        path.touch()
        with pytest.raises(StoreFailed, match="remove it"):
            await mesh.start("alice")
        path.unlink()
    alice = await mesh.start("alice")
    assert alice.address == old.address
    assert alice.identity.get().device != old.device
    await alice.logs.rebuild()
    await alice.contacts.add(bob.identity.get().card, "bob")
    await until(lambda: texts(alice.messages.conversation("bob")) == ["before"])
    assert texts(await alice.messages.search("before")) == ["before"]
    assert bob.status().forked == []


@pytest.mark.slow
async def test_connections_that_end_right_after_the_hello_back_off(mesh, monkeypatch):
    alice, bob = await mesh.friends("alice", "bob")

    def refuse(*_):
        times.append(trio.current_time())
        raise Forbidden("no")

    times = []
    alice.services[Network].dialler.aim({})
    monkeypatch.setattr(alice.services[Network].replicator.policy, "vet", refuse)
    await chat(bob, "alice", "refused again and again")
    await until(lambda: len(times) >= 5)
    assert times[4] - times[3] >= 1


async def test_a_crash_is_a_warning_of_the_doctor_and_is_in_the_metrics(mesh, monkeypatch):
    alice = await mesh.start("alice")
    assert b"kithmesh_crashes_total 0.0" in exposition(alice)

    async def fail():
        raise ZeroDivisionError

    network = alice.services[Network]
    monkeypatch.setattr(network._endpoints, "save", fail)
    network._save.wake()
    await until(lambda: alice.status().crashes)
    health = await alice.doctor.check()
    (finding,) = (each for each in health.findings if each.check == "device")
    assert finding.level == "warning"
    assert finding.detail.startswith("connections crashed")
    assert "Network._save (ZeroDivisionError)" in finding.detail
    (crash,) = alice.status().crashes
    assert f"kithmesh_crashes_total {crash.count}.0".encode() in exposition(alice)


async def test_after_a_crash_a_node_dials_and_takes_calls_again(mesh, monkeypatch):
    monkeypatch.setattr("kithmesh.base.tasks._RESTART_SECONDS", 0.01)
    run, crash = Directions.run, trio.Event()

    async def crashing(directions, on_told):
        if not crash.is_set():
            await crash.wait()
            raise RuntimeError
        await run(directions, on_told)

    monkeypatch.setattr(Directions, "run", crashing)
    alice, bob = await mesh.friends("alice", "bob")
    crash.set()
    await until(lambda: alice.status().crashes and bob.status().crashes)
    sent = await alice.messages.send("bob", "chat", {"text": "still there?"})
    await until(lambda: alice.messages.get(sent.id).state == "delivered")
    assert [(each.feature, each.count) for each in bob.status().crashes] == [("connections", 1)]
