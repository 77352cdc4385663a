"""What of modes, codes and records needs no network. The rest is in tests/lab."""

import os
import pty
import subprocess
from functools import partial

import pytest
import trio
import trio.testing

from kithmesh.api import Forbidden, Invalid, NotFound
from kithmesh.base.errors import KithError
from kithmesh.base.signal import Signal
from kithmesh.crypto import Link, Owner, from_did
from kithmesh.crypto.codes import Code
from kithmesh.features.core.contacts import Contacts
from kithmesh.features.core.tickets import now_of
from kithmesh.features.network.reach.directory import (
    DEVICES,
    FRESH_SECONDS,
    LOCATOR,
    DeviceList,
    DhtDirectory,
    Locator,
)
from kithmesh.features.network.reach.lan import Lan
from kithmesh.sync import Endpoint, tcp
from kithmesh.sync.carrier import Relayed
from kithmesh.sync.meeting import Meeting

from ..helpers import until
from ..lab.world import start_pairing
from ..mesh import KITH, agree


@pytest.mark.slow
def test_direct_is_the_default_and_internet_is_offered_until_chosen(person):
    """No node runs, so none of it is put to use."""
    alice, (terminal, its_end) = person("alice"), pty.openpty()
    subprocess.run([KITH, "--home", alice.home, "id"], stderr=its_end, stdout=subprocess.PIPE)
    assert b"kith network internet" in os.read(terminal, 4096)
    now = alice.json("network")
    assert now["mode"] == "direct" and len(now["relays"]) == 4 and now["bootstrap"]
    assert "learn your IP address" in alice.run("invite").stderr

    alice.says("network", "internet", "--relay", "https://Relay.example")
    done = alice.run("invite")
    assert "network internet" not in done.stderr
    assert Relayed.parse(Link.parse(done.stdout).endpoints[-1]).relay == "https://relay.example/"
    assert "not a relay's URL" in alice.fails("network", "direct", "--relay", "relay.example")
    assert "HOST:PORT" in alice.fails("network", "--bootstrap", "dht.example")
    assert alice.json("network")["mode"] == "internet"
    assert alice.json("network", "direct", "--relay", "default") == now
    assert "iroh" not in str(Link.parse(alice.says("invite")).endpoints)
    assert "network.set" in alice.says("audit")
    assert "no fleet token" in alice.fails("fleet", "join", "hunter2")


@pytest.mark.slow
def test_a_code_as_it_is_read_aloud_pairs_and_a_wrong_guess_ends_it(person):
    alice, bob = person("alice").up(), person("bob").up()
    process, output, code = start_pairing(alice)
    *place, last = code.split("-")
    assert "spell it" in bob.fails("pair", *place, "xyzzy")
    assert "has 6" in bob.fails("pair", *place)
    assert "wrong" in bob.fails("pair", *place, "zoo" if last != "zoo" else "zero")
    assert process.wait(30) != 0 and "wrong code" in output.read_text()
    assert "nobody is waiting" in bob.fails("pair", code)
    assert alice.get("/contacts")["items"] == bob.get("/contacts")["items"] == []

    process, output, code = start_pairing(alice)
    assert "Paired with al" in bob.says("pair", code.upper().replace("-", ", "), "--alias", "al")
    assert process.wait(30) == 0 and "pairing.made" in alice.says("audit")
    alice.chat(bob, "hello")
    agree(alice, bob, 1)
    assert "network lan" in bob.fails("pair", "orbit-maple-dune-velvet-zoo")


async def test_guesses_made_at_once_are_one_guess_and_a_scan_is_none(mesh):
    alice, bob = await mesh.start("alice"), await mesh.start("bob")
    code = Code.parse((await alice.pairings.start()).code)

    async def meet():
        stream = await tcp.connect(str(Endpoint(*code.address)))
        return stream, await Meeting.over(stream, dialled=True)

    (scan, scanning), (one, first), (other, second) = [await meet() for _ in range(3)]
    async with scan, one, other:
        assert await scanning.compare([b"another place"]) == []
        assert await first.compare([code.place]) == await second.compare([code.place]) != []
        assert (await alice.pairings.get()).state == "waiting"
        with pytest.raises(Forbidden):
            await first.prove(b"wrong", lambda: None)
        with pytest.raises(KithError):
            await second.prove(str(code).encode(), lambda: None)
    assert (await alice.pairings.get(wait=30)).state == "wrong"

    made = await alice.pairings.start()
    with pytest.raises(Invalid, match="your own"):
        await alice.pairings.join(made.code)
    made = await alice.pairings.start()
    assert (await alice.pairings.cancel()).state == "expired"
    with pytest.raises(NotFound):
        await bob.pairings.join(made.code)


async def test_changing_the_servers_ends_the_code(mesh):
    alice = await mesh.start("alice")
    await alice.pairings.start()
    await alice.reach.set(relays=["https://relay.example"])
    assert (await alice.pairings.get(wait=30)).state == "expired"


async def test_nodes_that_meet_become_contacts_only_with_one_fleet_token(mesh):
    alice, bob = await mesh.start("alice"), await mesh.start("bob")

    async def meet():
        (listener,) = await trio.open_tcp_listeners(0, host="127.0.0.1")
        async with listener, trio.open_nursery() as nursery:
            near = await trio.testing.open_stream_to_socket_listener(listener)
            far = await listener.accept()
            nursery.start_soon(partial(alice.services[Lan]._meet, near, dialled=True))
            nursery.start_soon(partial(bob.services[Lan]._meet, far, dialled=False))
        return alice.fleet.get().members, bob.fleet.get().members

    token = (await alice.fleet.new()).token
    assert await meet() == ([], [])
    await bob.fleet.join(token)
    assert await meet() == ([bob.address], [alice.address])


class Records:
    """In place of a DHT that has checked the signatures, and gives every value that it has seen."""

    nodes, changed = 1, Signal()

    def __init__(self, values):
        self.values = values

    async def get(self, key, salt, take):
        for value in self.values.get((key, salt), ()):
            take(value)


async def test_records_that_are_stale_older_foreign_or_damaged_are_ignored(mesh, nursery):
    alice, bob = await mesh.start("alice"), Owner.generate()
    await alice.contacts.add(bob.address)
    now = now_of(alice.store)
    good, stale, dropped, foreign, borrowed = (
        (bob if each != 3 else Owner.generate()).new_device().certificate for each in range(5)
    )

    def at(time, certificate, relay="new"):
        return Locator(time, certificate, Relayed(bytes(32), f"http://{relay}/")).encode()

    def listing(time, *certificates):
        return DeviceList(time, tuple(each.device for each in certificates)).encode()

    old = now - FRESH_SECONDS - 60
    values = {
        (from_did(bob.address), DEVICES): [
            listing(old, dropped),
            b"\xff",
            listing(now, good, stale, foreign, borrowed),
            listing(now - 1, dropped),
        ],
        (good.device, LOCATOR): [b"", at(now, good), at(now - 1, good, "older")],
        (stale.device, LOCATOR): [at(old, stale)],
        (dropped.device, LOCATOR): [at(now, dropped)],
        (foreign.device, LOCATOR): [at(now, foreign)],
        (borrowed.device, LOCATOR): [at(now, dropped)],
    }
    directory = alice.services[DhtDirectory]
    nursery.start_soon(directory.search, Records(values))
    await until(lambda: directory.searches.get(bob.address))
    assert alice.services[Contacts].people.devices.keys() == {good.device, alice.store.logs.own}
    (peer,) = alice.status().peers
    assert (peer.search, peer.searching) == ("the DHT has a record of theirs", False)
    assert [Relayed.parse(each).relay for each in peer.endpoints] == ["http://new/"]
    await until(lambda: "kith network internet" in str(alice.status().peers[0].errors))
