"""Homes that were copied, and put back."""

import shutil

import pytest

from kithmesh.api import Conflict, join_device
from kithmesh.features.core.contacts import Contacts
from kithmesh.features.core.rooms import Rooms
from kithmesh.features.network.connections import Network
from kithmesh.store import Run
from kithmesh.store.channels import Role
from kithmesh.store.log import Fork

from ..helpers import until
from ..mesh import agree, chat, level, texts, wait_for
from ..rooms import ROOM, agreed, append, channels, hand_over, patch, readable, said


async def copied(mesh, node, name):
    """Stops the node, copies its home to `copy`, and starts it again."""
    await mesh.stop(node)
    shutil.copytree(mesh.directory / name, mesh.directory / "copy")
    return await mesh.start(name)


async def apart(mesh, work):
    node = await mesh.start("copy", online=False)
    await work(node)
    await mesh.stop(node)


@pytest.mark.slow
def test_contacts_end_with_both_branches_once_also_one_who_was_away(person):
    """before -- lost to bob, and in the room
    \\- written by the restored disk, to bob, to carol and in the room
    """
    alice, bob, carol = (person(name).up() for name in ("alice", "bob", "carol"))
    bob.befriend(alice)
    carol.befriend(alice)
    room = alice.post("/rooms", {"name": ROOM, "members": [bob.address, carol.address]})["id"]

    def say(to, text):
        return alice.post("/messages", {"to": to, "type": "chat", "body": {"text": text}})["id"]

    def in_room(who):
        found = who.http.get(f"/v1/conversations/{room}/messages").json()
        return [message["id"] for message in found.get("items", ())]

    direct, shared = [say(bob.address, "before")], [say(room, "before")]
    wait_for(lambda: in_room(bob) == in_room(carol) == shared)
    bob.post(f"/conversations/{alice.address}/read")
    old = alice.get("/identity")["device"]
    carol.stop()
    alice.stop()
    disk = shutil.copytree(alice.home, alice.home.with_name("disk"))
    alice.up()
    direct.append(say(bob.address, "lost"))
    shared.append(say(room, "lost"))
    wait_for(lambda: len(bob.conversation(alice)) == len(in_room(bob)) == 2)
    alice.stop()
    bob.post("/sync/pause")

    shutil.rmtree(alice.home)
    disk.rename(alice.home)
    alice.up()
    direct.append(say(bob.address, "restored"))
    shared.append(say(room, "restored"))
    for_carol = say(carol.address, "restored")
    bob.post("/sync/resume")
    assert [message["id"] for message in agree(alice, bob, 3)] == direct
    assert {message["state"] for message in alice.conversation(bob)} == {"delivered"}
    unread = bob.get(f"/conversations/{alice.address}/messages", unread=True)["items"]
    assert [message["id"] for message in unread] == direct[1:]

    carol.up()
    wait_for(lambda: in_room(alice) == in_room(bob) == in_room(carol) == shared)
    assert [message["id"] for message in agree(alice, carol, 1)] == [for_carol]
    assert sorted(each["id"] for each in bob.get("/inbox")["items"]) == sorted(direct + shared)
    assert alice.get("/identity")["device"] != old and bob.get("/status")["forked"] == [old]
    assert "was copied or restored" in alice.output.read_text()
    assert "was copied or restored" in alice.says("status")


async def test_a_home_that_only_lacks_entries_gets_a_new_key_and_nothing_forks(mesh):
    """Rule 7."""
    alice, bob = await mesh.friends("alice", "bob")
    old = alice.identity.get()
    alice = await copied(mesh, alice, "alice")
    await chat(alice, "bob", "after the copy")
    await level(alice, bob)
    await mesh.stop(alice)

    alice = await mesh.start("copy")
    await until(lambda: texts(alice.messages.conversation("bob")) == ["after the copy"])
    assert alice.status().former == [old.device] and alice.identity.get().name == "alice"
    await chat(alice, "bob", "from the new device")
    await level(alice, bob)
    assert alice.messages.conversation("bob") == bob.messages.conversation("alice")
    assert bob.status().forked == alice.status().forked == []

    # A card that was handed out before still reaches it.
    carol = await mesh.start("carol")
    await carol.contacts.add(old.card, "alice")
    await until(lambda: alice.messages.requests().items)


async def test_a_fork_keeps_its_evidence_and_both_owners_are_told(mesh):
    """Rule 6."""
    alice, bob = await mesh.friends("alice", "bob")
    device, alice = alice.identity.get().device, await copied(mesh, alice, "alice")
    taken_back = await chat(alice, "bob", "one history")
    await alice.messages.erase(taken_back.id)
    await level(alice, bob)
    await mesh.stop(alice)
    await apart(mesh, lambda node: chat(node, "bob", "another"))
    alice = await mesh.start("copy")
    for node in (alice, bob):
        async for notice in node.news.follow("0"):
            if notice.kind == "fork":
                assert notice.data == {"device": device, "owner": alice.address}
                break
    Fork.decode(bob.logs.evidence(device)).check()
    await until(lambda: said(alice, "bob") == said(bob, "alice") == [None, "another"])


async def test_both_copies_may_run_on_and_edits_and_acts_of_both_count(mesh):
    alice, bob, carol, dave = await mesh.friends("alice", "bob", "carol", "dave")
    await alice.rooms.create(ROOM, ["bob"], shared_history=False)
    await chat(alice, ROOM, "not for newcomers")
    await level(alice, bob)
    alice = await copied(mesh, alice, "alice")
    await alice.rooms.invite(ROOM, "carol")
    await patch(alice, append("todo", "one"))
    await until(lambda: carol.rooms.list().items and carol.rooms.get(ROOM).state == "joined")
    await level(alice, bob, carol)

    async def diverge(node):
        await node.rooms.invite(ROOM, "dave")
        await patch(node, append("todo", "other"))

    await apart(mesh, diverge)
    nodes = alice, bob, carol, dave, await mesh.start("copy")
    await until(lambda: all([len(r.members) for r in n.rooms.list().items] == [4] for n in nodes))
    await patch(carol, append("todo", "later"))
    await chat(carol, ROOM, "hello")
    await until(lambda: all("hello" in said(node) for node in nodes))
    await level(*nodes)
    assert sorted((await agreed(carol, dave))["doc"].value["todo"]) == ["later", "one", "other"]
    assert said(dave) == ["hello"] and said(bob) == ["not for newcomers", "hello"]
    await agreed(alice, bob, nodes[-1])


async def test_without_the_owner_key_it_says_how_to_link_again_and_keeps_the_messages(mesh):
    alice, bob = await mesh.friends("alice", "bob")
    await join_device((await alice.devices.link()).link, mesh.directory / "phone", name="phone")
    phone = await mesh.start("phone")
    await until(lambda: phone.contacts.list().items)
    phone = await copied(mesh, phone, "phone")
    await chat(phone, "bob", "one")
    await until(lambda: said(bob, "alice"))
    await mesh.stop(phone)
    await apart(mesh, lambda node: chat(node, "bob", "other"))

    phone = await mesh.start("copy")
    await until(lambda: phone.status().retired)
    with pytest.raises(Conflict, match="kith device join"):
        await chat(phone, "bob", "refused")
    await mesh.stop(phone)
    phone = await mesh.start("copy")
    assert said(phone, "bob") == ["other"] and not (await phone.doctor.check()).ok
    await mesh.stop(phone)

    await join_device((await alice.devices.link()).link, mesh.directory / "copy", name="phone2")
    phone = await mesh.start("copy")
    await until(
        lambda: said(bob, "alice") == said(alice, "bob") == said(phone, "bob") == ["one", "other"]
    )


async def test_a_thiefs_branch_of_a_revoked_device_is_never_posted_again(mesh):
    alice, bob = await mesh.friends("alice", "bob")
    old, alice = alice.identity.get().device, await copied(mesh, alice, "alice")
    await chat(alice, "bob", "honest")
    await level(alice, bob)
    await mesh.stop(alice)
    shutil.copytree(mesh.directory / "copy", mesh.directory / "heir")
    heir = await mesh.start("heir")
    await until(lambda: said(heir, "bob") == ["honest"])
    await heir.devices.revoke(old)
    await level(heir, bob)

    async def forge(thief):
        await chat(thief, "bob", "forged")
        for run in thief.store.logs.runs_of(thief.store.logs.own):
            await bob.store.logs.accept(thief.store.logs.batch(run, 0).verify())

    await apart(mesh, forge)
    await until(lambda: heir.status().forked)
    size = heir.store.logs.latest[heir.store.logs.own].size
    await level(heir, bob)
    assert said(bob, "alice") == ["honest"]
    assert heir.store.logs.latest[heir.store.logs.own].size <= size + 2  # the notice, and its key


async def test_a_member_whose_seat_was_lost_with_the_disk_gives_it_back(mesh):
    alice, bob = await mesh.friends("alice", "bob")
    await alice.rooms.create(ROOM, ["bob"])
    await alice.rooms.remove(ROOM, "bob")
    await level(alice, bob)
    alice = await copied(mesh, alice, "alice")
    with alice.store.read() as snapshot:
        seat = alice.store.membership_writer(snapshot).add(
            alice.services[Rooms].roster(ROOM), [bob.address], Role.MEMBER
        )
    await alice.store.write(*seat)  # with no invitation, which would give the loss away
    await level(alice, bob)
    await mesh.stop(alice)
    alice = await mesh.start("copy")
    await until(lambda: len(alice.rooms.get(ROOM).members) == 2)


async def test_a_repost_waits_for_the_removal_that_its_original_knew_of(mesh):
    alice, bob, carol = await mesh.friends("alice", "bob", "carol")
    await carol.contacts.add((await bob.contacts.invite()).link, "bob")
    await until(lambda: carol.address in bob.services[Contacts].people.records)
    await bob.rooms.create(ROOM, [alice.address, carol.address])
    await until(lambda: all(node.rooms.list(state="joined").items for node in (alice, carol)))
    alice = await copied(mesh, alice, "alice")
    await bob.rooms.remove(ROOM, carol.address)
    await until(lambda: len(alice.rooms.get(ROOM).members) == 2)
    await chat(alice, ROOM, "secret")
    await level(alice, bob)
    await mesh.stop(alice)
    await apart(mesh, lambda node: chat(node, ROOM, "other"))

    # Bob gives her own branch back, and is slow with his removal.
    policy = bob.services[Network].replicator.policy
    shares, removal = policy.shares, Run(bob.store.logs.own, channels(bob)[0])
    policy.shares = lambda peer, run: run != removal and shares(peer, run)
    carol.network.pause()
    alice = await mesh.start("copy")
    await until(lambda: "other" in said(bob))
    await level(alice, bob)
    assert said(alice) == ["other"]
    policy.shares = shares
    bob.services[Network].replicator.reconsider()
    await until(lambda: said(alice) == said(bob) == ["secret", "other"])
    await hand_over(alice, carol)
    assert not readable(carol, b"secret")


async def test_an_erasure_spares_what_has_the_same_number_on_another_branch(mesh):
    laptop = await mesh.start("laptop")
    await join_device((await laptop.devices.link()).link, mesh.directory / "phone")
    phone = await mesh.start("phone")
    await chat(laptop, "self", "before")
    await level(laptop, phone)
    laptop = await copied(mesh, laptop, "laptop")
    erased = await chat(laptop, "self", "erased")
    await until(lambda: len(phone.messages.conversation("self").items) == 2)
    await mesh.stop(laptop)
    await phone.messages.erase(erased.id)
    await apart(mesh, lambda node: chat(node, "self", "kept"))

    # The erasure comes before anything has shown the fork.
    copy = await mesh.start("copy", online=False)
    await hand_over(phone, copy)
    assert set(texts(copy.messages.conversation("self"))) == {"before", "kept", None}


async def test_branches_that_end_in_erasures_of_one_number_are_told_apart(mesh):
    async def say_and_erase(node, text):
        await chat(node, bob.address, text)
        await node.messages.erase((await chat(node, bob.address, "oops")).id)

    alice, bob = await mesh.friends("alice", "bob")
    alice = await copied(mesh, alice, "alice")
    await say_and_erase(alice, "one")
    await level(alice, bob)
    await until(lambda: len(bob.messages.conversation("alice").items) == 2)
    await mesh.stop(alice)
    await apart(mesh, lambda node: say_and_erase(node, "two"))
    copy = await mesh.start("copy")
    await chat(copy, "self", "so that the logs differ in length")
    sides = (copy, bob.address), (bob, copy.address)
    both = {"one", "two", None}
    await until(lambda: all({*texts(n.messages.conversation(to))} == both for n, to in sides))


async def test_branches_that_end_in_the_very_same_erasure_are_told_apart(mesh):
    async def say_and_erase(node, text):
        await chat(node, bob.address, text)
        await node.messages.erase(oops.id)

    alice, bob = await mesh.friends("alice", "bob")
    oops = await chat(alice, bob.address, "oops")
    await level(alice, bob)
    alice = await copied(mesh, alice, "alice")
    await say_and_erase(alice, "one")
    await level(alice, bob)
    await mesh.stop(alice)
    await apart(mesh, lambda node: say_and_erase(node, "two"))
    copy = await mesh.start("copy")
    await chat(copy, bob.address, "three")
    sides = (copy, bob.address), (bob, copy.address)
    both = {"one", "two", "three", None}
    await until(lambda: all({*texts(n.messages.conversation(to))} == both for n, to in sides))
