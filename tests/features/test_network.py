import shutil
from io import BytesIO

import pytest
import trio

from kithmesh.api import Conflict, Forbidden, Invalid
from kithmesh.store.log import Fork
from kithmesh.sync import Endpoint, bind

from ..helpers import flip, until
from ..mesh import chat, level, texts


async def test_a_peer_whose_port_changed_is_found_there_later(mesh):
    alice, bob = await mesh.friends("alice", "bob")
    old = bob.identity.endpoints[0]
    await mesh.stop(bob)
    with bind(Endpoint.parse(old)):
        bob = await mesh.start("bob")
    assert bob.identity.endpoints[0] != old
    await level(alice, bob)

    # Now alice moves too. Bob cannot find her, so she must have kept his new port.
    old = alice.identity.endpoints[0]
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
    session = alice.network.replicator.session(carol.store.logs.own)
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


async def with_backup(mesh):
    """Alice's home is copied, she writes on, and then she is stopped and the copy put back."""
    alice, bob = await mesh.friends("alice", "bob")
    await chat(alice, "bob", "before the copy")
    await level(alice, bob)
    await mesh.stop(alice)
    shutil.copytree(mesh.directory / "alice", mesh.directory / "restored")
    alice = await mesh.start("alice")
    await chat(alice, "bob", "after the copy")
    await level(alice, bob)
    await mesh.stop(alice)
    return bob


async def test_a_restored_home_retires_its_key_and_the_identity_lives_on(mesh):
    """Rule 7."""
    bob = await with_backup(mesh)
    alice = await mesh.start("restored")
    old = alice.identity.get()
    await until(lambda: alice.status().retired)
    with pytest.raises(Conflict, match="restart"):
        await chat(alice, "bob", "would fork")
    await mesh.stop(alice)

    alice = await mesh.start("restored")
    new = alice.identity.get()
    assert (new.address, new.name) == (old.address, "alice")
    assert new.device != old.device
    await until(lambda: len(alice.messages.conversation("bob").items) == 2)
    await chat(alice, "bob", "from the new device")
    await level(alice, bob)
    await chat(bob, "alice", "welcome back")
    await level(alice, bob)
    assert alice.messages.conversation("bob") == bob.messages.conversation("alice")
    assert len(bob.messages.conversation("alice").items) == 4
    assert bob.status().forked == alice.status().forked == []


async def test_a_fork_keeps_what_was_accepted_stops_the_log_and_tells_the_owner(mesh):
    """Rule 6."""
    bob = await with_backup(mesh)
    alice = await mesh.start("restored", online=False)
    device = alice.identity.get().device
    await chat(alice, "bob", "a second history")
    await mesh.stop(alice)
    alice = await mesh.start("restored")

    async for notice in bob.news.follow("0"):
        if notice.kind == "fork":
            assert notice.data == {"device": device, "owner": alice.address}
            break
    assert bob.status().forked == [device]
    assert [log.forked for log in bob.logs.list().items if log.device == device] == [True]
    Fork.decode(bob.logs.evidence(device)).check()
    assert texts(bob.messages.conversation("alice")) == ["before the copy", "after the copy"]
    await until(lambda: alice.status().retired)

    await mesh.stop(alice)
    alice = await mesh.start("restored")
    sent = await chat(alice, "bob", "going on")
    await until(lambda: alice.messages.get(sent.id).state == "delivered")
    assert texts(bob.messages.conversation("alice"))[-1] == "going on"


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
    alice = await mesh.start("alice")
    assert alice.address == old.address
    assert alice.identity.get().device != old.device
    await alice.logs.rebuild()
    await alice.contacts.add(bob.identity.get().card, "bob")
    await until(lambda: texts(alice.messages.conversation("bob")) == ["before"])
    assert texts(await alice.messages.search("before")) == ["before"]
    assert bob.status().forked == []


async def test_connections_that_end_right_after_the_hello_back_off(mesh, monkeypatch):
    alice, bob = await mesh.friends("alice", "bob")

    def refuse(*_):
        times.append(trio.current_time())
        raise Forbidden("no")

    times = []
    alice.network.dialler.aim({})
    monkeypatch.setattr(alice.network.replicator.policy, "vet", refuse)
    await chat(bob, "alice", "refused again and again")
    await until(lambda: len(times) >= 5)
    assert times[4] - times[3] >= 1
