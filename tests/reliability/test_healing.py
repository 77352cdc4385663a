"""Whole nodes whose logs are damaged: what they refuse meanwhile, and how they heal."""

import io
import mmap
import os
import shutil
from base64 import b64decode

import pytest

from kithmesh.api import StoreFailed, open_node, restore
from kithmesh.base.backoff import Backoff
from kithmesh.features.core.contacts import Contacts
from kithmesh.features.network import forks
from kithmesh.features.network.forks import Forks

from ..damage import GARBLE, flip_at, flip_in, overwrite_from, places_of
from ..helpers import flip, until
from ..mesh import chat, level
from .healing import (
    NAMED,
    healed,
    linked,
    payload_in,
    run_between,
    said_in,
    send_many,
    spoil,
)
from .test_backups import backup_of, phrase_of

pytestmark = pytest.mark.slow


async def test_a_document_is_refused_by_name_until_a_member_has_healed_it(mesh):
    alice, bob = await mesh.friends("alice", "bob")
    room = (await alice.rooms.create("plans", ["bob"])).id
    for n in range(30):
        await alice.documents.patch(room, [{"op": "put", "path": [f"k{n}"], "value": n}])
    await until(lambda: bob.rooms.list().items)
    await level(alice, bob)
    logs = alice.store.logs
    edits = logs.read(max(logs.runs_of(logs.own), key=lambda run: logs.head(run).count))
    bob.network.pause()
    await mesh.stop(alice)
    spoil(alice, edits[-20].payload)

    alice = await mesh.start("alice")
    with pytest.raises(StoreFailed, match=NAMED):
        await alice.documents.get(room)
    with pytest.raises(StoreFailed, match=NAMED):
        alice.logs.entries(alice.identity.get().device, limit=1000)
    with pytest.raises(StoreFailed, match=NAMED):
        await alice.bundles.export("bob")
    with pytest.raises(StoreFailed, match=NAMED):
        await alice.logs.compact()
    assert f"entry {edits[-20].position}," in alice.status().damaged[0]
    assert not (await alice.doctor.check()).ok

    bob.network.resume()
    await until(lambda: not alice.status().damaged)
    assert len((await alice.documents.get(room)).value) == 30
    await healed(alice)


@pytest.mark.parametrize("whose", ["own", "another's"])
async def test_damage_that_nobody_reads_is_found_and_healed(mesh, whose):
    alice, bob = await mesh.friends("alice", "bob")
    await send_many(alice, "bob", 20)
    await level(alice, bob)
    name, victim = ("alice", alice) if whose == "own" else ("bob", bob)
    payload = payload_in(alice, run := run_between(alice, bob))
    await mesh.stop(victim)
    spoil(victim, payload)
    victim = await mesh.start(name)
    await until(lambda: payload in (victim.store.directory / "logs.mdb").read_bytes())
    await healed(victim)
    assert payload_in(victim, run) == payload


@pytest.mark.parametrize("count", [100, pytest.param(4000, marks=pytest.mark.slow)])
async def test_a_new_device_gets_every_message_if_a_contact_has_the_damaged_one(mesh, count):
    alice, bob = await mesh.friends("alice", "bob")
    said = await send_many(alice, "bob", count)
    await level(alice, bob)
    spoil(alice, payload_in(alice, run_between(alice, bob), 0.01))
    laptop = await linked(mesh, alice)
    await until(lambda: bob.address in laptop.services[Contacts].people.records)
    await until(lambda: said_in(laptop, bob.address) == said)
    await healed(alice)


@pytest.mark.parametrize("mask", [4, 0xFF], ids=["a bit", "a byte"])
async def test_a_new_device_gets_every_message_past_a_flip_in_the_only_copy(mesh, mask):
    alice = await mesh.start("alice")
    said = await send_many(alice, "self", 100)
    spoil(alice, payload_in(alice, run_between(alice, alice)), mask)
    laptop = await linked(mesh, alice)
    await until(lambda: said_in(laptop, "self") == said)
    await healed(alice)


async def test_with_no_copy_a_new_device_is_told_and_giving_up_loses_no_message(mesh):
    alice = await mesh.start("alice")
    said = await send_many(alice, "self", 100)
    spoil(alice, payload_in(alice, run_between(alice, alice)))
    laptop = await linked(mesh, alice)
    await until(lambda: laptop.store.logs.head(run_between(alice, alice)).count > 50)
    problems = [f.detail for f in (await laptop.doctor.check()).findings if f.level == "problem"]
    assert "entries cannot come" in problems[0]
    assert len((await alice.doctor.repair()).damaged) == 1

    done = await alice.doctor.repair(give_up=True)
    assert (done.lost, done.damaged) == (0, [])
    await chat(alice, "self", "after")
    kept = [*said, "after"]
    await until(lambda: said_in(laptop, "self") == said_in(alice, "self") == kept)
    file = io.BytesIO(await backup_of(alice))
    await restore(phrase_of(alice), mesh.directory / "restored", file=file)
    assert said_in(await mesh.start("restored", online=False), "self") == kept


async def test_giving_up_a_whole_sector_loses_no_message_that_the_views_hold(mesh):
    alice, bob = await mesh.friends("alice", "bob")
    bob.network.pause()
    said = await send_many(alice, "bob", 400)
    payload = payload_in(alice, run_between(alice, bob), 0.3)
    overwrite_from(alice.store.directory / "logs.mdb", payload, 512)
    assert (await alice.doctor.repair(give_up=True)).lost == 0
    bob.network.resume()
    await until(lambda: said_in(bob, "alice") == said_in(alice, "bob") == said)
    await alice.messages.erase(alice.messages.conversation("bob", limit=200).items[123].id)


async def test_giving_up_an_edit_leaves_the_document_and_the_room_working(mesh):
    alice, bob = await mesh.friends("alice", "bob")
    room = (await alice.rooms.create("plans", ["bob"])).id
    await until(lambda: bob.rooms.list().items)
    await level(alice, bob)
    alice.network.pause()
    for key in ("kept", "lost"):
        await alice.documents.patch(room, [{"op": "put", "path": [key], "value": 1}])
    *_, (_, edit) = alice.store.logs.scan(alice.store.logs.own)
    spoil(alice, edit.payload)
    assert (await alice.doctor.repair(give_up=True)).lost == 1
    await alice.documents.patch(room, [{"op": "put", "path": ["later"], "value": 1}])
    await chat(alice, room, "still here")
    alice.network.resume()
    await until(lambda: said_in(bob, room) == ["still here"])
    await level(alice, bob)
    for node in (alice, bob):
        assert (await node.documents.get(room)).value == {"kept": 1, "later": 1}


async def test_views_made_from_damaged_logs_refuse_what_they_lack_and_then_fill_in(mesh):
    alice, bob = await mesh.friends("alice", "bob")
    said = await send_many(alice, "bob", 20)
    await level(alice, bob)
    alice.network.pause()
    payload = payload_in(bob, run_between(alice, bob))
    await mesh.stop(bob)
    spoil(bob, payload)
    (bob.store.directory / "views.mdb").unlink()
    bob = await mesh.start("bob")
    with pytest.raises(StoreFailed, match=NAMED):
        said_in(bob, "alice")
    alice.network.resume()
    await healed(bob)
    await level(alice, bob)
    assert said_in(bob, "alice") == said


async def test_a_write_succeeds_on_a_damaged_tree(mesh):
    alice = await mesh.start("alice")
    await chat(alice, "self", "one")
    device = alice.identity.get().device
    leaf = b64decode(alice.logs.entries(device).items[-1].leaf)
    flip_in(alice.store.directory / "logs.mdb", leaf, 3, GARBLE)
    await chat(alice, "self", "two")
    assert said_in(alice, "self") == ["one", "two"]
    await healed(alice)


@pytest.mark.parametrize("mask", [1, GARBLE])
async def test_a_home_opens_with_no_views_and_a_damaged_own_log(mesh, mask):
    alice = await mesh.start("alice")
    laptop = await linked(mesh, alice)
    said = await send_many(alice, "self", 20)
    await until(lambda: said_in(laptop, "self") == said)
    payload = payload_in(alice, run_between(alice, alice))
    await mesh.stop(alice)
    spoil(alice, payload, mask)
    (alice.store.directory / "views.mdb").unlink()
    await healed(alice := await mesh.start("alice"))
    await level(alice, laptop)
    assert said_in(alice, "self") == said


async def test_a_flipped_bit_in_the_device_s_secrets_spoils_no_backup(mesh):
    alice = await mesh.start("alice")
    await chat(alice, "self", "kept")
    await mesh.stop(alice)
    path, key = alice.store.directory / "device.key", alice.store.device.nonce_key
    path.write_text(path.read_text().replace(key.hex(), flip(key, 5).hex()))
    file = io.BytesIO(await backup_of(await mesh.start("alice")))
    await restore(phrase_of(alice), mesh.directory / "restored", file=file)
    assert said_in(await mesh.start("restored", online=False), "self") == ["kept"]


async def test_what_was_given_up_of_another_comes_back_with_them(mesh):
    alice, bob = await mesh.friends("alice", "bob")
    said = await send_many(alice, "bob", 20)
    await level(alice, bob)
    alice.network.pause()
    spoil(bob, payload_in(bob, run_between(alice, bob)))
    assert (await bob.doctor.repair(give_up=True)).lost >= 10
    assert said_in(bob, "alice") == said[:10]
    await healed(bob)
    alice.network.resume()
    await until(lambda: said_in(bob, "alice") == said)


async def test_a_bundle_heals_the_own_log(mesh):
    alice, bob = await mesh.friends("alice", "bob")
    await send_many(alice, "bob", 20)
    await level(alice, bob)
    alice.network.pause()
    spoil(alice, payload_in(alice, run_between(alice, bob)))
    await alice.bundles.import_(io.BytesIO(b"".join(await bob.bundles.export("alice"))))
    assert (await alice.logs.verify()).ok


async def test_healing_brings_back_no_erased_payload(mesh):
    alice, bob = await mesh.friends("alice", "bob")
    await send_many(alice, "bob", 5)
    secret = await chat(alice, "bob", "secret")
    await level(alice, bob)
    bundle = io.BytesIO(b"".join(await bob.bundles.export("alice")))
    alice.network.pause()
    payload = payload_in(alice, run := run_between(alice, bob), 0.99)
    await alice.messages.erase(secret.id)
    await alice.logs.compact()
    (erased,) = (entry for entry in alice.store.logs.read(run) if entry.payload is None)
    # Nothing of its hash is left to show that it was erased.
    for place in places_of(path := alice.store.directory / "logs.mdb", b"\x03" + erased.digest):
        flip_at(path, place + 2)
        flip_at(path, place + 20)
    await alice.bundles.import_(bundle)
    await healed(alice)
    assert payload not in path.read_bytes()


async def test_a_branch_that_was_damaged_when_it_was_asked_for_is_asked_for_again(
    mesh, monkeypatch
):
    monkeypatch.setattr(forks, "_RETRY", Backoff(0.2, 3600))
    alice, bob = await mesh.friends("alice", "bob")
    home, earlier, run = alice.store.directory, mesh.directory / "earlier", run_between(alice, bob)
    await mesh.stop(alice)
    shutil.copytree(home, earlier)
    alice = await mesh.start("alice")
    said = await send_many(alice, "bob", 10)
    await until(lambda: said_in(bob, "alice") == said)
    await mesh.stop(alice)
    shutil.rmtree(home)
    earlier.rename(home)
    bob.network.pause()
    spoil(bob, payload := payload_in(bob, run, 0.7))
    alice = await mesh.start("alice")
    await chat(alice, "bob", "apart")
    bob.network.resume()
    await until(lambda: alice.services[Forks]._mute)

    # The same change again puts the bytes right.
    flip_in(
        bob.store.directory / "logs.mdb", payload[: len(payload) // 2], len(payload) // 2, GARBLE
    )
    await until(lambda: sorted(said_in(alice, "bob")) == sorted([*said, "apart"]))


@pytest.mark.parametrize("share", [0, 0.3, 0.5, 0.6, 0.7, 0.8, 0.9])
async def test_logs_that_are_cut_short_give_every_message_or_a_refusal_at_each_start(mesh, share):
    node = await mesh.start("node", online=False)
    await node.rooms.create("trip")
    for number in range(40):
        await chat(node, "self", f"m{number}")
        await node.documents.patch("trip", [{"op": "put", "path": [f"k{number}"], "value": 1}])
    await mesh.stop(node)
    path = mesh.directory / "node/logs.mdb"
    os.truncate(path, int(share * path.stat().st_size))
    outcomes = []
    for _ in range(2):
        try:
            async with open_node(path.parent, online=False) as node:
                outcomes.append(bool(node.status().damaged))
                assert (len(said_in(node, "self")), len(node.rooms.list().items)) == (40, 1)
        except StoreFailed as error:
            outcomes.append("is damaged" in str(error) or error)
    assert len({*outcomes}) == 1
    assert isinstance(outcomes[0], bool)


async def test_logs_that_lose_their_last_pages_crash_no_command(mesh, person):
    node = await mesh.start("node", online=False)
    for number in range(150):
        await chat(node, "self", f"m{number}")
    await mesh.stop(node)
    for pages in (1, 2, 3):
        shutil.copytree(mesh.directory / "node", (alice := person(f"cut{pages}")).home)
        os.truncate(path := alice.home / "logs.mdb", path.stat().st_size - pages * mmap.PAGESIZE)
        done = alice.run("verify")
        assert done.returncode == 0 or (done.returncode, "damage" in done.stderr) == (1, True)
