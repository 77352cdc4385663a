"""A backup that is tried and thrown away takes nothing with it, and undoes nothing."""

import io

from kithmesh.api import restore
from kithmesh.api.home import Home
from kithmesh.features.core.contacts import Contacts
from kithmesh.features.core.identity import Identity
from kithmesh.features.core.rooms import Rooms
from kithmesh.features.network.connections import Network

from ..helpers import PATIENCE, until
from ..mesh import chat, level
from ..rooms import said
from .test_backups import backup_of, phrase_of


async def tried(mesh, node, file, name="trial"):
    await restore(phrase_of(node), mesh.directory / name, file=io.BytesIO(file))
    return await mesh.start(name)


async def test_what_comes_while_a_trial_has_the_address_reaches_the_original_too(mesh):
    alice, bob = await mesh.friends("alice", "bob")
    await alice.tools.offer("echo")
    await until(lambda: bob.presence.discover().items)
    invite, address = await alice.contacts.invite(), alice.services[Identity].endpoints
    file, carol = await backup_of(alice), await mesh.start("carol")
    await mesh.stop(alice)

    trial = await tried(mesh, alice, file)
    assert trial.services[Identity].endpoints == address
    await carol.contacts.add(invite.link, "alice")
    await chat(carol, "alice", "from carol")
    sent = await chat(bob, "alice", "from bob")
    call = await bob.messages.send("alice", "tool.invoke", {"name": "echo", "args": {}})
    await until(
        lambda: trial.tasks.list().items and carol.address in trial.services[Network].online()
    )
    await level(trial, bob, carol)
    await mesh.stop(trial)

    alice = await mesh.start("alice")
    await until(lambda: carol.contacts.get("alice").state == "accepted")
    await until(lambda: said(alice, carol.address) == ["from carol"])
    await until(lambda: alice.tasks.list().items)
    assert alice.messages.get(sent.id).body == {"text": "from bob"}
    assert [(each.id, each.state) for each in alice.tasks.list().items] == [(call.id, "submitted")]
    assert not alice.status().former


async def test_a_trial_beside_the_original_takes_a_port_of_its_own(mesh, monkeypatch):
    await mesh.stop(alice := await mesh.start("alice"))
    alice = await mesh.start("alice", advertise=alice.services[Identity].endpoints)
    monkeypatch.delenv("KITH_LISTEN")
    trial = await tried(mesh, alice, await backup_of(alice))
    assert {*trial.services[Identity].endpoints}.isdisjoint(alice.services[Identity].endpoints)


async def test_no_task_is_given_to_a_trial(mesh):
    alice, bob = await mesh.friends("alice", "bob")
    file = await backup_of(bob)
    # Devices are listed by their keys, so one is needed that comes before the original.
    for number in range(30):
        await restore(phrase_of(bob), home := mesh.directory / f"{number}", file=io.BytesIO(file))
        if Home(home).device().key.public < bob.store.logs.own:
            break
    trial = await mesh.start(home.name)
    await until(lambda: trial.store.logs.own in alice.services[Contacts].people.devices)
    await mesh.stop(trial)
    call = await alice.tasks.invoke("bob", "no-such-tool", timeout=PATIENCE)
    assert (await alice.tasks.get(call.id)).state == "rejected"


async def test_a_trial_does_not_list_a_mailbox_that_was_dropped_since(mesh):
    (alice, bob), box = await mesh.friends("alice", "bob"), await mesh.start("box")
    await alice.mailboxes.use((await box.mailboxes.serve()).link)
    await until(lambda: bob.mailboxes.list().items)
    file = await backup_of(alice)
    await alice.mailboxes.drop(alice.mailboxes.list().items[0].id)
    await until(lambda: not bob.mailboxes.list().items)
    await mesh.stop(alice)
    trial = await tried(mesh, alice, file)
    await until(lambda: bob.address in trial.services[Network].online())
    await level(trial, bob)
    await trial.mailboxes.sync()
    await level(trial, bob)
    assert not bob.mailboxes.list().items


async def test_a_trial_does_not_rejoin_a_room_that_was_left_since(mesh):
    alice, bob = await mesh.friends("alice", "bob")
    file = await backup_of(alice)
    await bob.rooms.create("trip", ["alice"])
    await until(lambda: [each.state for each in alice.rooms.list().items] == ["joined"])
    await alice.rooms.leave("trip")
    await level(alice, bob)
    await mesh.stop(alice)
    trial = await tried(mesh, alice, file)
    await until(lambda: trial.services[Rooms].known.rooms)
    await level(trial, bob)
    alice = await mesh.start("alice")
    trial.services[Network].found(
        "lan", alice.store.logs.own, alice.services[Identity].endpoints[0]
    )
    await chat(trial, "self", "mark")
    await until(lambda: said(alice, "self"))
    await level(alice, trial, bob)
    assert not alice.rooms.list().items
    assert bob.rooms.get("trip").members == [bob.address]


async def test_a_trial_joins_no_room_of_one_who_was_blocked_since(mesh):
    alice, bob, carol = await mesh.friends("alice", "bob", "carol")
    file = await backup_of(alice)
    await alice.contacts.update("bob", trust="blocked")
    await mesh.stop(alice)
    trial = await tried(mesh, alice, file)
    await bob.rooms.create("unwanted", ["alice"])
    await carol.rooms.create("wanted", ["alice"])
    await until(lambda: len(trial.rooms.list(state="all").items) == 2)
    await level(trial, bob, carol)
    assert [room.state for room in trial.rooms.list(state="all").items] == ["invited"] * 2

    await trial.contacts.update("bob", trust="blocked")
    await trial.devices.take_over()
    await until(lambda: [room.name for room in trial.rooms.list().items] == ["wanted"])
