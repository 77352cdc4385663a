"""Someone who was removed stays out, whatever they do and whatever comes first."""

import random
import shutil

import pytest

from kithmesh.api import Forbidden, open_node
from kithmesh.features.core.news import News
from kithmesh.features.core.rooms import Rooms
from kithmesh.store import Draft, Run
from kithmesh.store.channels import Role, acts

from ..helpers import copy
from ..mesh import chat, texts
from ..rooms import (
    ROOM,
    admit,
    agreed,
    append,
    channels,
    counting,
    hand_over,
    in_every_order,
    patch,
    put,
    readable,
    room_of,
    said,
    state,
    value,
)
from .apps import Ledger, batch, view


async def test_later_writes_are_void_in_every_order_and_an_edit_built_on_one_survives(tmp_path):
    """Rule 14.

    alice   kept -- removes mallory
    mallory kept -- m1 -- m2           and a message and an event beside m1
    bob                \\-- b1
    """
    names = "alice", "bob", "mallory", "olive"
    async with room_of(*names, projections=[Ledger]) as mesh:
        alice, bob, mallory, olive = mesh.nodes
        await chat(mallory, ROOM, "kept")
        await patch(mallory, append("list", "kept"))
        await mesh.settle()
        mesh.partition(alice, olive)
        await alice.rooms.remove(ROOM, "mallory")
        await patch(mallory, append("list", "m1"))
        await chat(mallory, ROOM, "void")
        await mallory.streams.append_batch("s", batch([("a", 1)]), in_=ROOM)
        await mesh.settle()
        await patch(bob, append("list", "b1"))
        await patch(mallory, put("m2", True))
        await mesh.settle()
        assert said(bob) == ["kept", "void"] and await view(bob, "ledger", ROOM)
        assert "m2" in await value(bob)

        mesh.partition(olive)
        await mesh.settle()
        end = await agreed(alice, bob)
        assert end["doc"].value == {"list": ["kept", "m1", "b1"]}
        assert said(bob) == texts(await bob.messages.inbox()) == ["kept"]
        assert await view(bob, "ledger", ROOM) == {}
        assert counting(await bob.messages.search("void")) == []
        assert mallory.rooms.get(ROOM).state == "removed"
        sources = alice, bob, mallory
        async for witness in in_every_order(olive, sources, tmp_path, random.Random(1)):
            assert await state(witness) == end

        cursor = bob.services[News].cursor
        await bob.logs.rebuild()
        assert (await state(bob), bob.services[News].cursor) == (end, cursor)


async def test_a_removed_member_cannot_decrypt_what_comes_after_even_with_every_entry():
    async with room_of("alice", "bob", "mallory") as mesh:
        alice, bob, mallory = mesh.nodes
        await chat(alice, ROOM, "before")
        await alice.rooms.remove(ROOM, "mallory")
        await mesh.settle()
        for node in (alice, bob):
            await chat(node, ROOM, "secret")
            await patch(node, put(node.address, "secret"))
            await node.streams.append("s", "t", "secret", in_=ROOM)
        await mesh.settle()
        assert not mallory.store.logs.head(Run(bob.store.logs.own, channels(bob)[1])).count
        assert all(peer.synced for peer in mallory.status().peers)
        await hand_over(bob, mallory)
        assert not readable(mallory, b"secret") and readable(bob, b"secret")
        assert await value(mallory) == {}
        with pytest.raises(Forbidden, match="removed"):
            await patch(mallory, put("a", 1))


async def test_one_who_has_the_new_key_and_not_the_removal_does_not_pass_it_on():
    async with room_of("alice", "bob", "mallory") as mesh:
        alice, bob, mallory = mesh.nodes
        mesh.partition(alice)
        await alice.rooms.remove(ROOM, "mallory")
        await chat(alice, ROOM, "secret")
        await copy(alice.store.logs, bob.store.logs, Run(alice.store.logs.own, channels(bob)[1]))
        await mesh.settle()
        assert said(bob) == ["secret"] and mallory.address in bob.rooms.get(ROOM).members
        await hand_over(bob, mallory)
        assert not readable(mallory, b"secret")


async def test_what_was_written_between_a_removal_and_a_new_seat_stays_void():
    async with room_of("alice", "bob", "mallory") as mesh:
        alice, _, mallory = mesh.nodes
        await chat(mallory, ROOM, "first seat")
        await mesh.settle()
        mesh.partition(alice)
        await alice.rooms.remove(ROOM, "mallory")
        await chat(mallory, ROOM, "void")
        await alice.rooms.invite(ROOM, "mallory")
        mesh.heal()
        await mesh.settle()
        await chat(mallory, ROOM, "second seat")
        await mesh.settle()
        await agreed(*mesh.nodes)
        assert said(alice) == ["first seat", "second seat"]


async def test_of_two_removals_the_longer_cut_wins():
    async with room_of("alice", "bob", "mallory") as mesh:
        alice, bob, mallory = mesh.nodes
        await alice.rooms.appoint(ROOM, "bob")
        await mesh.settle()
        mesh.partition(alice)
        await chat(mallory, ROOM, "only bob saw this")
        await mesh.settle()
        for node in (alice, bob):
            await node.rooms.remove(ROOM, "mallory")
        mesh.heal()
        await mesh.settle()
        assert said(alice) == said(bob) == ["only bob saw this"]


async def test_a_removed_member_cannot_raise_their_cut_by_leaving_or_return_by_a_link():
    async with room_of("alice", "bob", "mallory") as mesh:
        alice, bob, mallory = mesh.nodes
        link = (await alice.rooms.link(ROOM)).link
        mesh.partition(alice)
        await alice.rooms.remove(ROOM, "mallory")
        await chat(mallory, ROOM, "void")
        await mallory.rooms.leave(ROOM)
        await mesh.settle()
        mesh.heal()
        await mesh.settle()
        await mallory.rooms.join(link)
        await mesh.settle()
        assert said(alice) == said(bob) == []
        assert mallory.rooms.get(ROOM).refusal == "removed"


async def test_a_dismissed_admins_earlier_acts_stand_and_later_ones_fall(tmp_path):
    """alice   appoints bob -------------- dismisses bob
    bob                  \\-- adds carol -- removes dave, adds eve, says a word
    """
    async with room_of("alice", "bob", "dave", "olive") as mesh:
        alice, bob, dave, olive = mesh.nodes
        await alice.rooms.appoint(ROOM, "bob")
        await mesh.settle()
        mesh.partition(olive)
        carol = await admit(mesh, bob, "carol")
        await chat(carol, ROOM, "from carol")
        await mesh.settle()
        mesh.partition(alice, olive, dave)
        await alice.rooms.appoint(ROOM, "bob", admin=False)
        await chat(dave, ROOM, "from dave")
        await bob.rooms.remove(ROOM, "dave")
        eve = await admit(mesh, bob, "eve")
        await chat(eve, ROOM, "from eve")
        await chat(bob, ROOM, "from bob")
        await mesh.settle()
        mesh.partition(olive)
        await mesh.settle()
        end = await agreed(alice, bob, carol, dave)
        assert end["members"] == (
            sorted(node.address for node in (alice, bob, carol, dave, olive)),
            [alice.address],
        )
        assert said(alice) == ["from carol", "from dave", "from bob"]
        assert eve.rooms.get(ROOM).state == "removed"
        async for witness in in_every_order(olive, [alice, eve], tmp_path, random.Random(2), 4):
            assert await state(witness) == end


async def test_acts_without_the_right_change_nothing():
    async with room_of("alice", "bob", "mallory", "dave") as mesh:
        alice, bob, mallory, dave = mesh.nodes
        await alice.rooms.appoint(ROOM, "mallory")
        await alice.rooms.appoint(ROOM, "bob")
        await mesh.settle()
        before, roster = await agreed(*mesh.nodes), alice.services[Rooms].roster(ROOM)
        outsider = (await mesh.add("eve", contact=False)).address

        def closing(node, under):
            seats = [seat.id for seat in roster.members[node.address]][-1:]
            return acts.Close(under, node.address, seats, b"", {})

        admin, member = (roster.members[node.address][-1].id for node in (mallory, dave))
        for node, forged in [
            (mallory, closing(alice, admin)),
            (mallory, closing(bob, admin)),
            (mallory, closing(dave, None)),
            (mallory, acts.Add(admin, dave.address, Role.ADMIN, bytes(16))),
            (mallory, acts.Add(acts.FOUNDER, outsider, Role.MEMBER, bytes(16))),
            (mallory, acts.Create(bytes(16), False)),
            (dave, acts.Add(member, outsider, Role.MEMBER, bytes(16))),
            (dave, acts.Add(admin, outsider, Role.MEMBER, bytes(16))),
        ]:
            await node.store.logs.append(Draft(roster.room, [acts.encode(forged)], False))
        await mesh.settle()
        assert await agreed(alice, bob, mallory, dave) == before


async def test_a_removed_member_cannot_write_other_entries_beneath_the_cut(tmp_path):
    async with room_of("alice", "bob", "mallory") as mesh:
        alice, bob, mallory = mesh.nodes
        await chat(mallory, ROOM, "common")
        await mesh.settle()
        home = shutil.copytree(mallory.store.directory, tmp_path / "twin")
        mesh.partition(bob)
        await chat(mallory, ROOM, "true")
        await mesh.settle()
        await alice.rooms.remove(ROOM, "mallory")
        async with open_node(home, api=None, online=False) as twin:
            await chat(twin, ROOM, "swapped")
            await copy(twin.store.logs, bob.store.logs, Run(twin.store.logs.own, channels(bob)[1]))
        await bob.store.settle()
        assert said(bob) == ["common", "swapped"]
        mesh.heal()
        await mesh.settle()
        assert (said(alice), said(bob)) == (["common", "true"], ["common"])


async def test_a_void_erasure_gives_the_message_back():
    async with room_of("alice", "bob", "mallory") as mesh:
        alice, bob, mallory = mesh.nodes
        sent = await chat(mallory, ROOM, "evidence")
        await mesh.settle()
        mesh.partition(alice)
        await alice.rooms.remove(ROOM, "mallory")
        await mallory.messages.erase(sent.id)
        await mesh.settle()
        assert said(bob) == [None]
        mesh.heal()
        await mesh.settle()
        assert said(alice) == said(bob) == texts(await bob.messages.search("evidence"))
        assert said(bob) == ["evidence"]


async def test_a_cut_made_too_early_can_be_raised():
    async with room_of("alice", "bob", "carol") as mesh:
        alice, bob, carol = mesh.nodes
        mesh.partition(alice)
        await chat(carol, ROOM, "honest")
        await mesh.settle()
        await alice.rooms.remove(ROOM, "carol")
        mesh.heal()
        await mesh.settle()
        assert said(bob) == []
        await alice.rooms.remove(ROOM, "carol", keep_later=True)
        await mesh.settle()
        assert said(alice) == said(bob) == ["honest"]
