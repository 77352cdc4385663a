"""A node that is only a store says so to one who chats to it."""

import pytest

from kithmesh.api.testing import open_mesh
from kithmesh.features.data.no_chat import ALONE, AMONG_OTHERS

from ..mesh import chat, texts
from .helpers import flip, inbox, replies


async def test_a_contact_is_told_once_in_each_period_and_never_of_older_messages():
    async with open_mesh("alice", "bob") as mesh:
        bob = mesh["bob"]
        await chat(bob, "alice", "before")
        await mesh.settle()
        await flip(mesh, "alice", store=True)
        await bob.presence.set("busy")
        await mesh.settle()
        assert replies(bob, "alice") == []

        first = await chat(bob, "alice", "one")
        await mesh.settle()
        await mesh.restart("alice")
        await chat(bob, "alice", "two")
        await mesh.settle()
        (reply,) = replies(bob, "alice")
        assert (reply.type, reply.body, reply.in_reply_to) == ("chat", {"text": ALONE}, first.id)
        assert bob.messages.get(first.id).state == "queued"

        assert await inbox(await flip(mesh, "alice", store=False)) == ["before", "one", "two"]
        assert bob.messages.get(first.id).state == "delivered"
        await flip(mesh, "alice", store=True)
        await bob.tasks.start("alice", "Proofread")
        await mesh.settle()
        assert len(replies(bob, "alice")) == 2


async def test_strangers_blocked_peers_and_rooms_are_told_nothing():
    async with open_mesh("bob") as mesh:
        bob, alice = mesh["bob"], await mesh.add("alice", store=True)
        carol = await mesh.add("carol", contact=False)
        await carol.contacts.add(alice.identity.get().card, "alice")
        await chat(carol, "alice", "may I?")
        room = await bob.rooms.create("trip", ["alice"])
        await chat(bob, room.id, "all here?")
        await mesh.settle()
        assert replies(carol, "alice") == replies(bob, "alice") == replies(bob, room.id) == []

        await alice.contacts.update("bob", trust="blocked")
        await chat(bob, "alice", "hello?")
        await alice.contacts.accept(carol.address)
        await mesh.settle()
        assert (len(replies(carol, "alice")), replies(bob, "alice")) == (1, [])


@pytest.mark.slow
async def test_a_store_does_not_answer_another_stores_reply():
    async with open_mesh("alice", "bob") as mesh:
        mesh.partition("alice")
        await chat(mesh["bob"], "alice", "hello")
        for name in ("alice", "bob"):
            await mesh.restart(name, store=True)
        mesh.heal()
        await mesh.settle()
        bob = await flip(mesh, "bob", store=False)
        assert texts(bob.messages.conversation("alice")) == ["hello", ALONE]


@pytest.mark.slow
async def test_a_store_is_silent_where_another_device_reads_chat_and_else_says_that_one_may():
    async with open_mesh("alice", "bob", "carol") as mesh:
        bob, carol = mesh["bob"], mesh["carol"]
        await chat(bob, "alice", "old")
        await mesh.settle()
        await mesh.add("alice/server", store=True)
        mesh.partition("alice")
        for node in (bob, carol):
            await chat(node, "alice", "new")
        await mesh.settle()
        assert (replies(bob, "alice"), texts(replies(carol, "alice"))) == ([], [AMONG_OTHERS])


@pytest.mark.slow
async def test_a_new_device_does_not_answer_the_history_that_it_is_sent():
    async with open_mesh("alice", "bob") as mesh:
        bob = mesh["bob"]
        mesh.partition("bob")
        await chat(bob, "alice", "old")
        await mesh.add("alice/server", store=True)
        await mesh.restart("alice", store=True)
        mesh.partition("alice")
        await mesh.settle()
        assert replies(bob, "alice") == []
