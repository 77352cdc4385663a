"""Who gets into a room, and what they find there."""

import itertools
import random
from io import BytesIO

import pytest

from kithmesh.api import Conflict, Forbidden, Invalid, NotFound, reactor
from kithmesh.api.testing import open_mesh
from kithmesh.features.network.connections import Network
from kithmesh.sync import session

from ..helpers import until
from ..mesh import chat, texts
from ..rooms import (
    ROOM,
    admit,
    agreed,
    append,
    channels,
    hand_over,
    patch,
    put,
    readable,
    room_of,
    said,
    splice,
    value,
)
from .apps import Ledger, batch, view


@pytest.mark.parametrize("seed", range(3))
async def test_five_nodes_in_a_line_converge_under_random_partitions(seed):
    """Only neighbours connect, and each was let in by the one before: none is a contact."""
    draw, names = random.Random(seed), "abcde"
    async with open_mesh("a") as mesh:
        await mesh["a"].rooms.create(ROOM)
        for host, name in itertools.pairwise(names):
            await mesh.add(name, contact=False)
            mesh.wire(*itertools.pairwise(names[: names.index(name) + 1]))
            await mesh[name].rooms.join((await mesh[host].rooms.link(ROOM)).link)
            await mesh.settle()
            await mesh["a"].rooms.appoint(ROOM, mesh[name].address)
            await mesh.settle()
        items, messages = [], []
        for turn in range(80):
            node, roll = draw.choice(mesh.nodes), draw.random()
            if roll < 0.15:
                sides = [draw.randrange(3) for _ in names]
                mesh.partition(
                    *(
                        [n for n, s in zip(names, sides, strict=True) if s == side]
                        for side in range(3)
                    )
                )
            elif roll < 0.3:
                await mesh.settle()
            elif roll < 0.5:
                seen = node.messages.conversation(ROOM).items
                parent = draw.choice(seen).id if seen and draw.random() < 0.5 else None
                messages.append((await chat(node, ROOM, str(turn), in_reply_to=parent)).id)
            elif roll < 0.75:
                items.append((draw.choice("xyz"), turn))
                await patch(node, append("lists", *items[-1]))
            else:
                length = len((await value(node)).get("text", ""))
                at = draw.randint(0, length)
                await patch(node, splice("text", at, min(draw.randrange(2), length - at), "é😀"))
        mesh.heal()
        await mesh.settle()
        end = await agreed(*mesh.nodes)
        assert end["members"][0] == sorted(node.address for node in mesh.nodes)
        assert sorted(id for id, _ in end["messages"]) == sorted(messages)
        lists = end["doc"].value["lists"]
        assert sorted((key, item) for key in lists for item in lists[key]) == sorted(items)
        assert [len(node.services[Network].replicator.sessions) for node in mesh.nodes] == [
            1,
            2,
            2,
            2,
            1,
        ]
        for node in mesh.nodes:
            assert node.contacts.list().items == node.messages.requests().items == []
            assert (node.status().waiting, node.status().skipped) == (0, 0)


async def test_a_contact_joins_at_once_and_anyone_else_is_asked():
    async with open_mesh("alice", "bob") as mesh:
        alice, bob = mesh.nodes
        carol, dave = [await mesh.add(name, contact=False) for name in ("carol", "dave")]
        for name in ("carol", "dave"):
            await alice.contacts.add(mesh[name].identity.get().card, name)
        mesh.partition(alice)
        room = await alice.rooms.create(ROOM, ["bob", "carol", "dave"])
        await chat(alice, ROOM, "written before anyone came")
        mesh.heal()
        await mesh.settle()
        assert bob.rooms.list().items == [room.model_copy(update={"invited_by": alice.address})]
        assert carol.rooms.list().items == []
        assert [each.state for each in carol.rooms.list(state="all").items] == ["invited"]
        assert not carol.store.logs.runs_in(channels(alice)[0])
        with pytest.raises(Conflict, match="accept"):
            await carol.documents.get(ROOM)
        await carol.rooms.accept(ROOM)
        await dave.rooms.leave(ROOM)
        await mesh.settle()
        assert said(carol) == said(bob) == ["written before anyone came"]
        assert dave.rooms.list(state="all").items == []


async def test_a_room_has_threads_unread_counts_search_erasure_and_news():
    async with room_of("alice", "bob") as mesh:
        alice, bob = mesh.nodes
        carol = await admit(mesh, alice, "carol")
        mesh.partition(alice)
        root = await chat(alice, ROOM, "who has the tent")
        assert (root.to, root.state) == (alice.rooms.get(ROOM).id, "queued")
        mesh.heal()
        await mesh.settle()
        assert (await mesh.restart(alice)).messages.get(root.id).state == "delivered"
        reply = await chat(carol, root.to, "I have the tent", in_reply_to=root.id)
        oops = await chat(carol, ROOM, "my secret tent")
        await mesh.settle()
        await carol.messages.erase(oops.id)
        await mesh.settle()
        assert [(m.id, m.depth) for m in bob.messages.thread(root.id).items] == [
            (root.id, 0),
            (reply.id, 1),
        ]
        assert said(bob) == ["who has the tent", "I have the tent", None]
        assert texts(await bob.messages.search("tent")) == ["I have the tent", "who has the tent"]
        assert texts(await bob.messages.inbox()) == said(bob)[:2]
        (listed,) = bob.messages.conversations().items
        assert (listed.peer, listed.alias, listed.unread) == (root.to, ROOM, 2)
        assert await bob.messages.mark_read(ROOM) == 0
        kinds = set()
        async for notice in bob.news.follow("0"):
            kinds.add(notice.kind)
            if notice.kind == "erased":
                break
        assert {"room", "message"} <= kinds
        with pytest.raises(Forbidden):
            await bob.messages.erase(reply.id)


async def test_a_rooms_streams_have_projections_and_reactors():
    seen = []

    @reactor("note", stream="s")
    async def note(event, node):
        seen.append((node.address, event.peer, event.id))

    async with room_of("alice", "bob", projections=[Ledger], reactors=[note]) as mesh:
        alice, bob = mesh.nodes
        mesh.partition(alice)
        first = await alice.streams.append_batch("s", batch([("a", 1), ("b", 2)]), in_=ROOM)
        second = await bob.streams.append_batch("s", batch([("a", 3)]), in_=ROOM)
        mesh.heal()
        carol = await admit(mesh, alice, "carol")
        views = [await view(node, "ledger", ROOM) for node in mesh.nodes]
        assert views[0] and views == [views[0]] * 3
        assert await view(alice, "ledger", "bob") == {} and said(carol) == []
        room = alice.rooms.get(ROOM).id
        assert sorted(seen) == sorted(
            (n.address, room, e.id) for n in mesh.nodes for e in first + second
        )


async def test_a_newcomer_reads_what_those_wrote_who_never_come_back():
    async with room_of("alice", "bob") as mesh:
        alice, bob = mesh.nodes
        await alice.rooms.appoint(ROOM, "bob")
        await chat(alice, ROOM, "from alice")
        await patch(alice, put("by", "alice"))
        await mesh.settle()
        mesh.partition(alice)
        carol = await admit(mesh, bob, "carol")
        assert (said(carol), await value(carol)) == (["from alice"], {"by": "alice"})
        assert carol.rooms.get(ROOM).creator == alice.address


async def test_without_shared_history_a_newcomer_gets_the_document_and_no_old_chat():
    async with room_of("alice", "bob", history=False) as mesh:
        alice, bob = mesh.nodes
        await chat(bob, ROOM, "before carol")
        await patch(bob, put("kept", 1))
        await mesh.settle()
        carol = await admit(mesh, alice, "carol")
        phones = [await mesh.add(f"{name}/phone") for name in ("bob", "carol")]
        await chat(bob, ROOM, "after carol")
        await mesh.settle()
        await hand_over(bob, carol)
        assert said(carol) == said(phones[1]) == ["after carol"]
        assert not readable(carol, b"before carol") and readable(carol, b"after carol")
        assert said(phones[0]) == ["before carol", "after carol"]
        assert await value(carol) == {"kept": 1}


async def test_a_link_lets_in_as_many_as_it_says_for_as_long_as_it_says():
    async with room_of("alice") as mesh:
        (alice,) = mesh.nodes
        guests = [await mesh.add(name, contact=False) for name in "bcde"]
        two, brief = (
            await alice.rooms.link(ROOM, uses=2),
            await alice.rooms.link(ROOM, expires_in=60),
        )
        mesh.partition(alice)
        for guest, made in zip(guests, (two, two, two, brief), strict=True):
            assert (await guest.rooms.join(made.link)).state == "pending"
        real = alice.store.now_ns
        alice.store.now_ns = lambda: real() + 120 * 10**9
        mesh.heal()
        await mesh.settle()
        rooms = [guest.rooms.get(ROOM) for guest in guests]
        assert sorted(str(room.refusal) for room in rooms) == ["None", "None", "expired", "used"]
        assert len(alice.rooms.get(ROOM).members) == 3
        for guest, room in zip(guests, rooms, strict=True):
            assert bool(guest.store.logs.runs_in(channels(alice)[0])) == (room.state == "joined")
        with pytest.raises(Invalid, match="kith room join"):
            await guests[0].contacts.add(two.link)


async def test_only_the_creator_appoints_and_only_admins_add_and_remove():
    async with room_of("alice", "bob", "carol", "dave") as mesh:
        alice, bob, carol, _ = mesh.nodes
        for name in ("bob", "dave"):
            await alice.rooms.appoint(ROOM, name)
        await mesh.settle()
        for refused in (
            lambda: carol.rooms.remove(ROOM, "dave"),
            lambda: carol.rooms.link(ROOM),
            lambda: bob.rooms.appoint(ROOM, "carol"),
            lambda: bob.rooms.remove(ROOM, "dave"),
            lambda: bob.rooms.remove(ROOM, "alice"),
        ):
            with pytest.raises(Forbidden):
                await refused()
        await bob.rooms.remove(ROOM, "carol")
        await alice.rooms.appoint(ROOM, "dave", admin=False)
        await mesh.settle()
        roles = {each.alias: each.role for each in alice.rooms.members(ROOM).items}
        assert roles == {None: "creator", "bob": "admin", "dave": "member"}
        assert carol.rooms.get(ROOM).state == "removed"


async def test_one_who_leaves_keeps_their_last_words_and_can_be_invited_again():
    async with room_of("alice", "bob") as mesh:
        alice, _ = mesh.nodes
        carol = await admit(mesh, alice, "carol")
        mesh.partition(carol)
        await chat(carol, ROOM, "goodbye")
        assert (await carol.rooms.leave(ROOM)).state == "left"
        with pytest.raises(Forbidden, match="you left"):
            await chat(carol, ROOM, "one more")
        mesh.heal()
        await mesh.settle()
        await chat(alice, ROOM, "while she was out")
        await mesh.settle()
        assert carol.address not in alice.rooms.get(ROOM).members
        assert said(carol) == ["goodbye"]
        await carol.rooms.join((await alice.rooms.link(ROOM)).link)
        await mesh.settle()
        await chat(carol, ROOM, "back")
        await mesh.settle()
        await agreed(*mesh.nodes)
        assert said(carol) == ["goodbye", "while she was out", "back"]


async def test_a_newcomer_finds_the_others_though_whoever_invited_them_has_left():
    async with room_of("alice", "bob") as mesh:
        alice, bob = mesh.nodes
        carol = await mesh.add("carol", contact=False)
        await carol.contacts.add((await alice.contacts.invite()).link)
        await chat(bob, ROOM, "before")
        await mesh.settle()
        mesh.wire((alice, bob))
        await alice.rooms.invite(ROOM, carol.address)
        await alice.rooms.leave(ROOM)
        await mesh.settle()
        mesh.wire((alice, bob), (alice, carol))
        await mesh.settle()
        assert said(carol) == ["before"]  # and with that, where he can be reached
        mesh.wire((alice, bob), (alice, carol), (bob, carol))
        await chat(bob, ROOM, "after")
        await mesh.settle()
        assert (said(carol), said(alice)) == (["before", "after"], ["before"])


async def test_a_contact_who_is_no_member_is_sent_nothing_of_a_room():
    """Rule 4."""
    async with open_mesh("alice", "bob") as mesh:
        alice, bob = mesh.nodes
        await alice.rooms.create(ROOM)
        carol = await admit(mesh, alice, "carol")
        await chat(carol, ROOM, "private")
        await mesh.settle()
        assert {run.log for run in bob.store.logs.heads} == {n.store.logs.own for n in (alice, bob)}
        assert not any(map(bob.store.logs.runs_in, channels(alice)))


async def test_a_rooms_name_never_catches_a_message_meant_for_a_peer():
    async with open_mesh("alice", "bob", "carol") as mesh:
        alice, bob, carol = mesh.nodes
        for name in ("carol", "car", "self", "twice", "twice"):
            await bob.rooms.create(name, ["alice"])
        await mesh.settle()
        assert (await chat(alice, "carol", "hi")).to == carol.address
        assert (await chat(alice, "self", "hi")).to == alice.address
        for name in ("car", "twice"):
            with pytest.raises(Invalid):
                await chat(alice, name, "hi")
        with pytest.raises(NotFound):
            await chat(alice, "twi", "hi")


async def test_a_room_travels_in_bundles():
    async def carry(source, target):
        file = BytesIO(b"".join(await source.bundles.export(target.address)))
        await target.bundles.import_(file)

    async with open_mesh("alice", "bob") as mesh:
        alice, bob = mesh.nodes
        await alice.rooms.create(ROOM)
        await chat(await admit(mesh, alice, "carol"), ROOM, "from carol")
        await mesh.settle()
        mesh.partition(bob)
        await alice.rooms.invite(ROOM, "bob")
        await carry(alice, bob)
        sent = await chat(bob, ROOM, "from bob")
        await carry(bob, alice)
        await carry(alice, bob)
        assert said(alice) == said(bob) == ["from carol", "from bob"]
        assert bob.messages.get(sent.id).state == "delivered"
        await alice.rooms.remove(ROOM, "bob")
        await chat(alice, ROOM, "without bob")
        await carry(alice, bob)
        assert (bob.rooms.get(ROOM).state, len(said(bob))) == ("removed", 2)


async def test_a_newcomer_is_offered_more_runs_than_it_can_keep_in_mind(monkeypatch):
    monkeypatch.setattr(session, "MAX_UNSHARED", 1)
    async with room_of("alice", "bob", "carol") as mesh:
        for node in mesh.nodes:
            await chat(node, ROOM, node.address)
        await mesh.add("dave", contact=False)
        mesh.wire(*(("alice", name) for name in ("bob", "carol", "dave")))
        await mesh["dave"].rooms.join((await mesh["alice"].rooms.link(ROOM)).link)
        await mesh.settle()
        assert len((await agreed(*mesh.nodes))["messages"]) == 3


async def test_members_who_are_not_contacts_find_each_other_over_sockets(mesh):
    alice, bob, carol = await mesh.friends("alice", "bob", "carol")
    await alice.rooms.create(ROOM, ["bob", "carol"])
    await until(
        lambda: carol.address in bob.services[Network].online() and carol.rooms.list().items
    )
    await until(lambda: bob.rooms.list().items)
    await mesh.stop(alice)
    await chat(bob, ROOM, "alice is off")
    await until(lambda: said(carol) == ["alice is off"])
    assert [contact.alias for contact in carol.contacts.list().items] == ["alice"]


async def test_two_who_have_both_left_are_in_sync_and_have_nothing_to_accept():
    async with room_of("alice", "bob") as mesh:
        for node in mesh.nodes:
            await node.rooms.leave(ROOM)
            await mesh.settle()
        assert [peer.synced for node in mesh.nodes for peer in node.status().peers] == [True] * 2
        with pytest.raises(Conflict, match="ask an admin"):
            await mesh["bob"].rooms.accept(ROOM)
