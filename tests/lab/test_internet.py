import os
import subprocess
import sys

import pytest

from kithmesh.base import cbor
from kithmesh.crypto import from_did
from kithmesh.features.network.reach.directory import DEVICES, LOCATOR

from ..helpers import ROOT
from ..mesh import wait_for
from .world import DHT, INTERNET, RELAY, hears, path_of, start_pairing

pytestmark = pytest.mark.lab


def online(world, name, ports=""):
    person = world.behind_nat(name, ports)
    person.says("network", *INTERNET)
    return person.up()


@pytest.mark.parametrize(("ports", "path"), [("", "punched"), ("fully-random", "relayed")])
def test_two_behind_nats_meet_by_address_alone_and_again_after_a_move(world, ports, path):
    world.start_internet()
    alice, bob = (online(world, name, ports) for name in ("alice", "bob"))
    alice.says("add", bob.address, "bob")
    bob.says("add", alice.address, "alice")
    hears(bob, alice, "hello")
    wait_for(lambda: path_of(alice, bob).startswith(path), 90)
    content = os.urandom(5 << 20)
    file = bob.http.post("/v1/files?name=f", content=content).json()["id"]
    bob.chat(alice, "a file", attachments=[file])
    wait_for(lambda: alice.http.get(f"/v1/files/{file}/content").content == content)
    assert path in alice.says("status") and f"in sync, by {path}" in alice.says("doctor")

    world.move(bob.host)
    hears(bob, alice, "where are you?")
    hears(alice, bob, "here")
    wait_for(lambda: path_of(alice, bob).startswith(path), 120)
    assert path == "relayed" or wait_for(lambda: bob.host.outside in path_of(alice, bob), 120)
    for each in (alice, bob):
        each.stop()
        assert "Traceback" not in each.output.read_text()


_GET = """
import sys, trio
from kithmesh.sync.dht import open_dht

async def main(bootstrap, key, salt):
    async with open_dht([bootstrap]) as dht:
        await dht.changed.until(lambda: dht.nodes)
        await dht.get(bytes.fromhex(key), salt, lambda value: print(value.hex()))

trio.run(main, *sys.argv[1:])
"""


def test_records_name_only_a_relay_and_lead_to_one_who_has_changed_it(world):
    world.start_internet()
    alice, bob = online(world, "alice"), world.behind_nat("bob")

    def record(did, salt):
        command = sys.executable, "-c", _GET, f"{DHT[0]}:6881", from_did(did).hex(), salt
        # A search that meets a silent node takes 15 seconds, whether it puts or gets.
        found = wait_for(lambda: bob.host.run(*command, capture_output=True).stdout.split(), 150)
        return cbor.decode(bytes.fromhex(found[-1]))

    device = alice.get("/identity")["device"]
    assert record(alice.address, DEVICES)[1:] == [from_did(device)]
    _, certificate, endpoint = record(device, LOCATOR)
    assert len(certificate) == 256 and endpoint.endswith(f"@http://{RELAY}:3340/")

    # One side is enough for a request, even with no node left running.
    bob.says("network", *INTERNET)
    assert "waits for them to accept" in bob.says("add", alice.address, "alice")
    alice.says("accept", bob.up().address)
    hears(bob, alice, "hello")

    bob.stop()
    alice.stop()
    world.relay.kill()
    world.start_relay(3341)
    assert "no relay has answered" in alice.up().says("doctor")
    wait_for(lambda: ":3340/: " in alice.says("doctor"), 60)
    for each in (alice, bob):
        each.says("network", "--relay", f"http://{RELAY}:3341")
    hears(bob.up(), alice, "found again")


def test_a_code_and_an_invite_cross_nats_with_no_dht(world):
    world.start_internet()
    alice, bob, carol = people = [world.behind_nat(name) for name in ("alice", "bob", "carol")]
    for each in people:
        # The first is down, so the invite names a relay that alice will not be at.
        each.says("network", "--relay", f"http://{RELAY}:3339", *INTERNET[:-1], f"{RELAY}:1")
    link = alice.says("invite").strip()
    process, _, code = start_pairing(alice.up())
    assert "Paired" in bob.up().says("pair", code) and process.wait(30) == 0
    hears(alice, bob, "paired")
    assert "You are contacts" in carol.says("add", link)

    alice.says("network", "direct")
    wait_for(lambda: not path_of(alice, bob))
    wait_for(lambda: "only after `kith network internet`" in alice.says("doctor"), 60)


def test_without_iroh_the_rest_works(world, tmp_path, monkeypatch):
    (tmp_path / "sitecustomize.py").write_text("import sys; sys.modules['iroh'] = None")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    alice, bob = (world.on_lan(name).up() for name in ("alice", "bob"))
    for one, other in ((alice, bob), (bob, alice)):
        one.says("network", *INTERNET)
        one.says("add", other.address)
    hears(alice, bob, "hello")
    assert "iroh is not installed" in alice.says("doctor")


def test_iroh_passes_the_carriers_suite(world):
    host = world.start_internet().behind_nat("suite").host
    command = sys.executable, "-m", "pytest", "-q", "tests/sync/test_carriers.py", "-k", "iroh"
    environment = os.environ | {"LAB_RELAY": f"http://{RELAY}:3340/"}
    done = host.run(*command, cwd=ROOT, env=environment, stdout=subprocess.PIPE)
    assert " passed" in done.stdout
