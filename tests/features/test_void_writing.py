"""What a cut makes void counts nowhere, and is lost to nobody who wrote or saw it."""

import io

import pytest
import trio

from kithmesh.api import Forbidden, Invalid, NotFound
from kithmesh.api.testing import open_mesh
from kithmesh.crypto import to_did
from kithmesh.features.core.access import access
from kithmesh.features.core.news import News
from kithmesh.features.network.connections import Network
from kithmesh.store.log import Quota, Run

from ..helpers import copy, files_holding, new_key, until
from ..mesh import chat, texts
from ..rooms import ROOM, agreed, append, channels, hand_over, patch, room_of, said, value
from .apps import Ledger, batch, view


def marked(page):
    return [(each.body and each.body["text"], each.void) for each in page.items]


def listed(node, where=ROOM):
    return marked(node.messages.conversation(where))


async def history(node):
    return [change.void for change in (await node.documents.history(ROOM)).items]


def news(node, kind, after="0"):
    notices, _ = node.services[News]._read(int(after))
    return [notice.data for notice in notices if notice.kind == kind]


async def work(node):
    """A message with a file, an event and an edit."""
    file = await node.files.add(b"the route", name="route.txt")
    sent = await chat(node, ROOM, "unsynced", attachments=[file])
    await node.streams.append_batch("s", batch([("a", 1)]), in_=ROOM)
    await patch(node, append("list", "unsynced"))
    return sent


async def bytes_of(node, message):
    return b"".join([piece async for piece in node.files.read(message.attachments[0])])


async def removed_with_unsynced_work(mesh, *witnesses):
    """alice   kept -- removes bob
    bob     kept -- work             which the witnesses see
    """
    alice, bob = mesh["alice"], mesh["bob"]
    await chat(bob, ROOM, "kept")
    await patch(bob, append("list", "kept"))
    await mesh.settle()
    mesh.partition([bob, *witnesses])
    sent = await work(bob)
    await mesh.settle()
    await alice.rooms.remove(ROOM, bob.address)
    return sent


async def test_a_removed_member_still_reads_and_exports_their_unsynced_work():
    async with room_of("alice", "bob", "bob/phone", projections=[Ledger]) as mesh:
        sent = await removed_with_unsynced_work(mesh)
        mesh.partition("bob")
        await mesh.settle()
        mesh.heal()
        await mesh.settle()
        await mesh["bob"].logs.rebuild()
        for bob in (await mesh.restart("bob"), mesh["bob/phone"]):
            await mesh.settle()
            assert bob.rooms.get(ROOM).state == "removed"
            assert texts(bob.messages.conversation(ROOM)) == ["kept", "unsynced"]
            assert listed(bob) == [("kept", False), ("unsynced", True)]
            assert await bytes_of(bob, bob.messages.get(sent.id[:8])) == b"the route"
            assert [each.void for each in (await bob.streams.read("s", in_=ROOM)).items] == [True]
            assert await view(bob, "ledger", ROOM) == {}
            doc = await bob.documents.get(ROOM)
            assert (doc.value, doc.void) == ({"list": ["kept", "unsynced"]}, 1)
            assert await history(bob) == [False, True]
            assert await bob.documents.export(ROOM) != await mesh["alice"].documents.export(ROOM)
            assert [each.stream for each in bob.messages.void().items] == [None, "s"]


async def test_one_who_was_shown_it_still_sees_it_marked_and_one_who_was_not_does_not():
    async with room_of("alice", "bob", "carol", "dave", projections=[Ledger]) as mesh:
        sent = await removed_with_unsynced_work(mesh, "carol")
        await mesh.settle()
        reply = await chat(mesh["carol"], ROOM, "good", in_reply_to=sent.id)
        cursor = mesh["dave"].services[News].cursor
        mesh.heal()
        await mesh.settle()
        carol = await mesh.restart("carol")
        for _ in range(2):
            assert texts(carol.messages.conversation(ROOM)) == ["kept", "unsynced", "good"]
            assert listed(carol) == [("kept", False), ("unsynced", True), ("good", False)]
            assert ("unsynced", True) in marked(carol.messages.recent())
            assert marked(carol.messages.thread(reply.id)) == [("unsynced", True), ("good", False)]
            assert marked(await carol.messages.search("unsynced")) == [("unsynced", True)]
            assert await bytes_of(carol, carol.messages.get(sent.id)) == b"the route"
            assert not (await carol.streams.read("s", in_=ROOM)).items
            assert "s" in [each.stream for each in carol.messages.void(ROOM).items]
            assert await history(carol) == [False, True]
            assert await view(carol, "ledger", ROOM) == {}
            assert texts(await carol.messages.inbox()) == ["kept"]
            await carol.logs.compact()
        head = (await carol.documents.history(ROOM)).items[-1].head
        assert (await carol.documents.get(ROOM, heads=[head])).value["list"][-1] == "unsynced"
        with pytest.raises(Invalid, match="void"):
            await chat(carol, ROOM, "late", in_reply_to=sent.id)

        dave = mesh["dave"]
        assert texts(dave.messages.conversation(ROOM)) == ["kept", "good"]
        assert (await history(dave), dave.messages.void().items) == ([False], [])
        assert [each["body"]["text"] for each in news(dave, "message", cursor)] == ["good"]
        with pytest.raises(NotFound):
            dave.messages.get(sent.id)
        assert (await agreed(mesh["alice"], carol, dave))["doc"].value == {"list": ["kept"]}


async def test_the_remover_is_told_as_it_turns_up_and_can_read_and_accept_it():
    async with room_of("alice", "bob", "carol", projections=[Ledger]) as mesh:
        alice, bob, carol = mesh.nodes
        sent = await removed_with_unsynced_work(mesh, carol)
        mesh.partition(bob)
        await chat(bob, ROOM, "later still")
        await mesh.settle()
        assert alice.rooms.get(ROOM).void == {bob.address: 3}
        mesh.heal()
        await mesh.settle()
        room = alice.rooms.get(ROOM)
        assert news(alice, "cut")[-1] == {"room": room.id, "writer": bob.address, "void": 4}
        assert 3 in [each["void"] for each in news(alice, "cut")]
        assert len(alice.messages.void(ROOM).items) == 3

        assert (await alice.rooms.remove(ROOM, "bob", keep_later=True)).void == {}
        await mesh.settle()
        for node in mesh.nodes:
            assert listed(node) == [("kept", False), ("unsynced", False), ("later still", False)]
            assert await value(node) == {"list": ["kept", "unsynced"]}
            assert await view(node, "ledger", ROOM)
        assert bob.rooms.get(ROOM).state == "removed"
        assert [each["id"] for each in news(carol, "restored")] == [sent.id]


@pytest.mark.parametrize(
    "steps",
    [
        "meet accept invite",
        "meet invite accept",
        "invite meet accept",
        "accept meet accept invite",
        "accept invite accept meet accept",
    ],
)
async def test_it_is_accepted_before_or_after_a_new_invitation_and_never_by_one(steps):
    async with room_of("alice", "bob", "carol", projections=[Ledger]) as mesh:
        alice, bob, carol = mesh.nodes
        sent, is_waiting = await removed_with_unsynced_work(mesh), False
        for step in steps.split():
            if step == "meet":
                alice, is_waiting = await mesh.restart(alice), True
                mesh.heal()
            elif step == "invite":
                await alice.rooms.invite(ROOM, "bob")
            else:
                await alice.rooms.remove(ROOM, "bob", keep_later=True)
                is_waiting = False
            await mesh.settle()
            assert alice.rooms.get(ROOM).void == ({bob.address: 3} if is_waiting else {})
            if is_waiting:
                assert news(alice, "cut")[-1]["void"] == 3 and said(carol) == ["kept"]
        assert listed(carol) == listed(bob) == [("kept", False), ("unsynced", False)]
        await patch(bob, append("list", "back"))
        await mesh.settle()
        assert (await agreed(alice, bob, carol))["doc"].value["list"] == [
            "kept",
            "unsynced",
            "back",
        ]
        assert await view(carol, "ledger", ROOM)
        assert await bytes_of(carol, sent) == b"the route"
        assert bob.address not in (await alice.rooms.remove(ROOM, "bob")).members


async def test_accepting_after_a_new_invitation_leaves_out_an_admins_changes_of_members():
    async with room_of("alice", "bob", "carol") as mesh:
        alice, bob, carol = mesh.nodes
        await alice.rooms.appoint(ROOM, "bob")
        await removed_with_unsynced_work(mesh)
        await bob.rooms.remove(ROOM, "carol")
        await alice.rooms.invite(ROOM, "bob")
        mesh.heal()
        await mesh.settle()
        await alice.rooms.remove(ROOM, "bob", keep_later=True)
        await mesh.settle()
        assert said(carol) == ["kept", "unsynced"] and len(carol.rooms.get(ROOM).members) == 3


async def test_what_another_device_wrote_past_a_leaving_is_kept_and_can_be_accepted():
    async with room_of("alice", "bob", "bob/phone") as mesh:
        alice, bob, phone = mesh.nodes
        mesh.partition(phone)
        await chat(phone, ROOM, "unsynced")
        await bob.rooms.leave(ROOM)
        mesh.heal()
        await mesh.settle()
        assert texts(bob.messages.conversation(ROOM)) == ["unsynced"]
        assert listed(bob) == listed(phone) == [("unsynced", True)]
        await bob.rooms.join((await alice.rooms.link(ROOM)).link)
        await mesh.settle()
        await alice.rooms.remove(ROOM, "bob", keep_later=True)
        await mesh.settle()
        assert bob.rooms.get(ROOM).state == "joined"
        assert listed(alice) == listed(phone) == [("unsynced", False)]


async def test_one_who_was_removed_offers_their_work_until_a_quota_lets_it_be_taken(monkeypatch):
    """Rule 19. They are no longer contacts."""
    monkeypatch.setattr(access, "REMOVED_QUOTA", Quota(entries=10))
    async with room_of("alice", "bob") as mesh:
        alice, bob = mesh.nodes
        await alice.contacts.update("bob", trust="public")
        await bob.contacts.update("alice", trust="public")
        mesh.partition(bob)
        for number in range(20):
            await chat(bob, ROOM, str(number))
        await alice.rooms.remove(ROOM, bob.address)
        mesh.heal()
        await mesh.settle()
        assert 0 < alice.rooms.get(ROOM).void[bob.address] <= 10
        assert alice.address in bob.services[Network].dialled()
        monkeypatch.undo()
        bob = await mesh.restart(bob)
        await mesh.settle()
        assert alice.rooms.get(ROOM).void == {bob.address: 20}
        assert alice.address not in bob.services[Network].dialled()


async def test_a_bundle_brings_a_removed_members_work():
    async with room_of("alice", "bob") as mesh:
        alice, bob = mesh.nodes
        await removed_with_unsynced_work(mesh)
        for source, target in ((alice, bob), (bob, alice)):
            pieces = await source.bundles.export(target.address)
            await target.bundles.import_(io.BytesIO(b"".join(pieces)))
        assert bob.rooms.get(ROOM).state == "removed"
        assert alice.rooms.get(ROOM).void == {bob.address: 3}


async def test_revoking_a_lost_laptop_leaves_what_was_read_and_shows_no_thief():
    """phone   ------------ revokes the laptop
    laptop  honest (to bob) -- thief (which bob gets from the phone, after the revocation)
    """
    async with open_mesh("alice", "bob", "alice/laptop") as mesh:
        phone, bob, laptop = mesh.nodes
        mesh.partition(phone)
        for text in ("one", "two", "three"):
            await chat(laptop, "bob", text)
        await mesh.settle()
        await bob.messages.mark_read("alice")
        mesh.partition(laptop)
        await phone.devices.revoke("laptop")
        await mesh.settle()
        cursor = bob.services[News].cursor
        await chat(laptop, "bob", "thief")
        await hand_over(laptop, phone)
        await mesh.settle()
        await bob.logs.rebuild()
        bob.store.resources.callback((bob.store.directory / "views.mdb").unlink)
        bob = await mesh.restart(bob)
        await mesh.settle()

        assert texts(bob.messages.conversation("alice")) == ["one", "two", "three"]
        (conversation,) = bob.messages.conversations().items
        assert (conversation.last.void, conversation.unread) == (True, 0)
        assert news(bob, "message", cursor) == []
        assert await bob.messages.mark_read("alice", up_to=conversation.last.id) == 0
        for order, expected in (
            ("asc", ["one", "two", "three"]),
            ("desc", ["three", "two", "one"]),
        ):
            first = bob.messages.conversation("alice", order=order, limit=2)
            rest = bob.messages.conversation("alice", order=order, after=first.next)
            assert texts(first) + texts(rest) == expected

        assert listed(phone, "bob") == []
        assert texts(phone.messages.void("bob")) == ["one", "two", "three", "thief"]
        assert news(phone, "cut")[-1]["void"] == 4
        assert max(each.void_writing for each in phone.devices.list().items) == 4
        mesh.heal()
        await mesh.settle()
        assert laptop.status().revoked and listed(laptop, "bob")[-1] == ("thief", True)


async def test_an_author_can_erase_what_is_void_and_still_shown():
    async with open_mesh("alice", "bob", "alice/laptop") as mesh:
        phone, bob, laptop = mesh.nodes
        mesh.partition(phone)
        sent = await chat(
            laptop, "bob", "send me money", attachments=[await laptop.files.add(b"x")]
        )
        await mesh.settle()
        mesh.partition(laptop)
        await phone.devices.revoke("laptop")
        await mesh.settle()
        await phone.messages.erase(sent.id)
        await mesh.settle()
        assert listed(bob, "alice") == [(None, False)] and bob.files.list().items == []
        await bob.logs.compact()
        assert files_holding(bob.store.directory, b"send me money") == []
        assert max(each.void_writing for each in phone.devices.list().items) == 0


async def test_a_file_is_not_served_on_a_thiefs_word():
    async with open_mesh("alice", "mallory", "alice/laptop") as mesh:
        phone, mallory, laptop = mesh.nodes
        file = await phone.files.add(b"private", name="diary.txt")
        await chat(phone, "self", "mine", attachments=[file])
        await mesh.settle()
        await laptop.files.fetch(file)
        await mesh.settle()
        mesh.partition(laptop, phone)
        await phone.devices.revoke("laptop")
        await chat(laptop, "mallory", "take it", attachments=[file])
        await hand_over(laptop, mallory)
        mesh.partition(laptop)
        await mesh.settle()
        assert listed(mallory, "alice") == [("take it", True)]
        assert mallory.files.get(file.id).state != "held"


async def overtaken(mesh, write):
    """Bob's removal is in his logs, and not yet in the views from which he composes."""
    alice, bob = mesh.nodes
    mesh.partition(bob)
    await alice.rooms.remove(ROOM, "bob")
    outcome = []

    async def attempt():
        try:
            outcome.append(await write())
        except Forbidden as error:
            outcome.append(error)

    async with trio.open_nursery() as nursery, bob.store.engine.exclusive():
        await copy(alice.store.logs, bob.store.logs, Run(alice.store.logs.own, channels(alice)[0]))
        commits = bob.store.logs.commits
        nursery.start_soon(attempt)
        await until(lambda: bob.store.logs.commits > commits)
    return outcome[0]


async def test_an_append_that_a_removal_overtakes_is_given_back_as_void_and_not_refused():
    async with room_of("alice", "bob") as mesh:
        streams = mesh["bob"].streams
        event = await overtaken(mesh, lambda: streams.append("moves", "took", 1, in_=ROOM))
        assert event.void
        assert [each.id for each in (await streams.read("moves", in_=ROOM)).items] == [event.id]


async def test_an_announcement_that_a_removal_overtakes_is_no_cause_for_a_warning(caplog):
    async def move():
        mesh["bob"].services[Network].move(("elsewhere.invalid:1",))

    async with room_of("alice", "bob") as mesh:
        await overtaken(mesh, move)
        await mesh.settle()
    assert caplog.messages == []


@pytest.mark.parametrize("command", ["erase", "invite"])
async def test_a_command_that_a_removal_overtakes_is_refused(command):
    async with room_of("alice", "bob") as mesh:
        alice, bob = mesh.nodes
        await alice.rooms.appoint(ROOM, "bob")
        await bob.contacts.add(to_did(new_key().public), "carol")
        sent = await chat(bob, ROOM, "hello")
        await mesh.settle()
        commands = {
            "erase": lambda: bob.messages.erase(sent.id),
            "invite": lambda: bob.rooms.invite(ROOM, "carol"),
        }
        assert isinstance(await overtaken(mesh, commands[command]), Forbidden)
