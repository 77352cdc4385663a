"""Peers that take too much, against a node of our own on loopback."""

import socket
import sys
from contextlib import ExitStack, suppress
from pathlib import Path

import pytest
import trio

from kithmesh.api import KithError, Unavailable
from kithmesh.crypto import Link, Owner, from_did
from kithmesh.features.core.access import Credential
from kithmesh.features.network.connections import Network
from kithmesh.store import Channel, Run
from kithmesh.store.log import Holdings, Quota
from kithmesh.sync import Endpoint, dial, driver, frames

from ..helpers import until
from ..mesh import chat, level, texts

MIB = 1 << 20
NOTHING = Holdings(0, 0, bytes(32), ())


async def greeted(card, device):
    link = Link.parse(card)
    connection = await dial(device.key, link.certificate.device, link.endpoints[0])
    credential = Credential(device.certificate, (), None).encode()
    await connection.send(frames.encode(frames.Hello(bytes(16), credential)))
    await connection.receive()
    return connection


def stranger():
    return Owner.generate().new_device()


def private_bytes(process):
    lines = Path(f"/proc/{process.pid}/status").read_text().splitlines()
    return 1024 * int(next(line for line in lines if line.startswith("RssAnon")).split()[1])


@pytest.mark.skipif(sys.platform != "linux", reason="memory is read from /proc")
@pytest.mark.slow
async def test_no_crowd_starves_a_friend_or_grows_the_node(person, nursery):
    alice, bob, sloth = person("alice").up(), person("bob").up(), stranger()
    bob.befriend(alice)
    me = alice.get("/identity")
    alice.post("/contacts", {"link": str(Link(sloth.certificate, "sloth", ()))})
    for _ in range(60):
        alice.post(
            "/messages", {"to": sloth.certificate.address, "type": "t", "body": "x" * 999_999}
        )
    await until(lambda: alice.get("/status")["settled"])
    before, keys = private_bytes(alice.process), []

    async def reads_nothing():
        connection = await greeted(me["card"], sloth)
        channel = Channel.between(me["address"], sloth.certificate.address).id
        wish = frames.Statement(Run(from_did(me["device"]), channel), NOTHING, Quota())
        await connection.send(frames.encode(frames.Have((wish,))))
        await trio.sleep_forever()

    async def never_stops(frame):
        with suppress(KithError):
            connection = await greeted(me["card"], stranger())
            for _ in range(10**6):
                await connection.send(frame)

    async def brings_new_keys():
        for _ in range(10**6):
            with suppress(KithError):
                await (await greeted(me["card"], stranger())).aclose()
            keys.append(None)

    unknown = [
        frames.Statement(Run(bytes([n]) * 32, bytes(32)), NOTHING, Quota()) for n in range(128)
    ]
    with ExitStack() as silent:
        for _ in range(300):
            silent.enter_context(socket.create_connection(Endpoint.parse(alice.info()["listen"])))
        nursery.start_soon(reads_nothing)
        for frame in (frames.encode(frames.Have(tuple(unknown))), b"\x05", b"\xff" * MIB) * 5:
            nursery.start_soon(never_stops, frame)
        for _ in range(4):
            nursery.start_soon(brings_new_keys)
        for number in range(1, 6):
            await until(lambda number=number: len(keys) > 60 * number)
            if number == 3:
                await trio.to_thread.run_sync(bob.post, "/sync/pause")
                await trio.to_thread.run_sync(bob.post, "/sync/resume")
            cursor = (await trio.to_thread.run_sync(alice.get, "/status"))["cursor"]
            await trio.to_thread.run_sync(bob.chat, alice, str(number))
            news = await trio.to_thread.run_sync(
                lambda c=cursor: alice.get("/inbox", after=c, wait=20)
            )
            assert [each["body"]["text"] for each in news["items"]] == [str(number)]
        assert private_bytes(alice.process) - before < 50 * MIB
    assert "Traceback" not in alice.output.read_text()


async def test_a_guest_is_read_no_faster_than_its_rate(mesh, nursery):
    alice, began = await mesh.start("alice"), trio.current_time()
    connection = await greeted(alice.identity.get().card, stranger())

    async def pour():
        for _ in range(10_000):
            await connection.send(b"\xff" * 10_000)

    nursery.start_soon(pour)
    await until(lambda: alice.services[Network].replicator.received > driver.GUEST_BURST)
    for _ in range(500):
        await trio.lowlevel.checkpoint()
    allowed = driver.GUEST_BURST + driver.GUEST_RATE * (trio.current_time() - began)
    assert alice.services[Network].replicator.received < allowed + 300_000  # and one read


@pytest.mark.parametrize("is_greeted", [False, True])
async def test_a_frame_past_the_limit_is_refused_at_its_first_bytes(mesh, is_greeted):
    alice, device = await mesh.start("alice"), stranger()
    link = Link.parse(card := alice.identity.get().card)
    connection = await (
        greeted(card, device)
        if is_greeted
        else dial(device.key, link.certificate.device, *link.endpoints)
    )
    start = connection._noise.encrypt((frames.MAX_FRAME + 1 if is_greeted else 9000).to_bytes(4))
    await connection._stream.send_all(len(start).to_bytes(2) + start)
    with trio.fail_after(5), pytest.raises(Unavailable):
        for _ in range(10):
            await connection.receive()


async def test_one_owner_stores_only_their_share_in_all_channels_together(mesh, monkeypatch):
    monkeypatch.setattr("kithmesh.features.core.access.access.OWNER_BYTES", MIB)
    alice, bob, carol = await mesh.friends("alice", "bob", "carol")
    await bob.rooms.create("trip", ["alice"])
    for place in ("alice", "trip", "alice", "trip"):
        await chat(bob, place, "x" * 600_000)
        await level(alice, bob)
    await chat(carol, "alice", "still room for me")
    await level(alice, carol)
    assert [len(text) for text in texts(await alice.messages.inbox())] == [600_000, 600_000, 17]
    details = {each.peer: each.detail for each in (await alice.doctor.check()).findings}
    assert "all that one owner may" in details[bob.address]
