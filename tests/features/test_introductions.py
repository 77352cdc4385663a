"""An introduction is a request, and gives nothing until its receiver accepts it."""

from contextlib import asynccontextmanager

import pytest

from kithmesh.api.testing import open_mesh
from kithmesh.features.core.contacts import CONTACTS
from kithmesh.features.network.connections import Network
from kithmesh.store import Channel, Post

from ..mesh import chat, texts
from ..publishing.helpers import comments, feed, notices, runs
from ..vault.helpers import found, lay


@asynccontextmanager
async def bob_between_alice_and_carol():
    async with open_mesh("alice", "bob") as mesh:
        bob, carol = mesh["bob"], await mesh.add("carol", contact=False)
        await carol.identity.rename("carol")
        await carol.contacts.add(bob.identity.get().card, "bob")
        await bob.contacts.add(carol.identity.get().card, "carol")
        await mesh.settle()
        yield mesh


def asking(node):
    return [(each.address, each.contact.introduced_by) for each in node.messages.requests().items]


async def test_one_who_is_introduced_is_a_stranger_until_accepted(tmp_path):
    async with bob_between_alice_and_carol() as mesh:
        alice, bob, carol = mesh.nodes
        await alice.vault.use(lay(tmp_path, {"club/a.md": "plums for friends"}))
        await alice.vault.mark("club", "friends")
        await alice.posts.publish("plums for few")
        public = await alice.posts.publish("for all", audience="public")
        await alice.presence.set("away")
        await bob.introductions.introduce("alice", "carol")
        await mesh.settle()
        await carol.contacts.accept(alice.address, "alice")
        await carol.follows.follow("alice")
        await mesh.settle()
        await carol.comments.add(public.id, "hello")
        for number in range(14):
            await chat(carol, "alice", str(number))
        await mesh.settle()

        assert (await feed(carol), runs(carol, alice)) == (["for all"], [])
        assert await found(carol, "plums", "alice") == []
        assert (await carol.explore.search("plums")).documents == []
        assert comments(carol, public) == [("hello", "pending")]
        assert "away" not in str(carol.presence.list())
        assert carol.address not in alice.services[Network].dialled()
        assert len(alice.messages.requests().items[0].messages) < 12
        assert (alice.approvals.list().items, asking(alice)) == ([], [(carol.address, bob.address)])

        assert (await alice.contacts.accept(carol.address)).alias == "carol"
        await mesh.settle()
        assert (await feed(carol), asking(alice)) == (["for all", "plums for few"], [])
        assert await found(carol, "plums", "alice") == ["club/a.md"]
        assert len(texts(await alice.messages.inbox())) == 14


@pytest.mark.parametrize("answer", ["public", "blocked", "referred"])
async def test_every_device_is_told_once_and_an_answer_stands(answer):
    async with bob_between_alice_and_carol() as mesh:
        alice, bob, carol = mesh.nodes
        phone = await mesh.add("alice/phone")
        await bob.introductions.introduce("alice", "carol")
        await mesh.settle()
        for node in (alice, phone):
            told = {n.data["contact"]["name"] for n in await notices(node) if n.kind == "request"}
            assert (told, asking(node)) == ({"carol"}, [(carol.address, bob.address)])
        await phone.contacts.update(carol.address, trust=answer)
        await bob.introductions.introduce("alice", "carol")
        await mesh.settle()
        assert (asking(alice), alice.contacts.get(carol.address).trust) == ([], answer)


async def test_a_referral_that_names_a_tier_is_a_request_too():
    async with bob_between_alice_and_carol() as mesh:
        alice, bob, carol = mesh.nodes
        await alice.posts.publish("for few")
        body = {"address": carol.address, "trust": "referred", "introduced_by": bob.address}
        await alice.store.write(Post(Channel.own(alice.address), CONTACTS, "referral", body))
        await alice.contacts.update(carol.address, alias="cee")
        await carol.follows.follow(alice.identity.get().card)
        await mesh.settle()
        assert (await feed(carol), asking(alice)) == ([], [(carol.address, bob.address)])


@pytest.mark.parametrize(("given", "shown"), [("", None), ("Dan Lee", "Dan Lee")])
async def test_one_with_no_name_is_introduced_by_the_given_name_and_never_the_alias(given, shown):
    async with open_mesh("alice", "bob") as mesh:
        alice, bob, dan = *mesh.nodes, await mesh.add("dan", contact=False)
        await dan.contacts.add(bob.identity.get().card, "bob")
        await bob.contacts.add(dan.identity.get().card, "bore")
        await mesh.settle()
        await bob.introductions.introduce("alice", "bore", names=("", given))
        await mesh.settle()
        assert [each.contact.name or None for each in alice.messages.requests().items] == [shown]
