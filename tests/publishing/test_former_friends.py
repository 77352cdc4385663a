"""What is erased leaves those who may no longer read, and nothing new goes with it."""

import pytest

from kithmesh.api import NotFound
from kithmesh.api.testing import open_mesh
from kithmesh.features.core.news import News
from kithmesh.features.network.connections import Network
from kithmesh.store.channels import admission

from ..helpers import files_holding, until
from ..mailboxes.test_mailboxes import three
from ..mesh import chat, texts, wait_for
from .helpers import comments, feed, fetched, notices, runs


async def unfriend(node, how, peer="bob"):
    if how == "deny":
        await node.contacts.set_rule(peer, "friends", "deny")
    else:
        await node.contacts.update(peer, trust=how)


def held_of(node, author):
    heads = node.store.logs.heads
    return {run: head.count for run, head in heads.items() if run.log == author.store.logs.own}


def held(node, author):
    return [node.store.logs.head(run).count for run in runs(node, author)]


@pytest.mark.parametrize("how", ["deny", "public", "blocked"])
async def test_a_retraction_an_edit_and_an_erased_comment_reach_a_former_friend(how):
    async with open_mesh("alice", "bob", "carol", "alice/phone") as mesh:
        alice, bob, carol, phone = mesh.nodes
        await bob.follows.follow("alice")
        kept, edited, gone = [await alice.posts.publish(t) for t in ("kept", "hedge", "walnut")]
        public = await alice.posts.publish("quince", audience="public")
        await mesh.settle()
        said = await carol.comments.add(kept.id, "medlar")
        await mesh.settle()
        assert comments(bob, kept) == [("medlar", "shown")]
        await unfriend(alice, how)
        await mesh.settle()
        before, cursor = held(bob, alice), bob.services[News].cursor

        await alice.posts.retract(gone.id)
        await alice.posts.retract(public.id)
        await phone.posts.edit(edited.id, text="damson")
        await carol.comments.remove(said.id)
        await mesh.settle()
        assert (await feed(bob), comments(bob, kept), held(bob, alice)) == (["kept"], [], before)
        assert "void" in [each.kind for each in await notices(bob, cursor)]
        with pytest.raises(NotFound):
            await bob.posts.get(gone.url, wait=0)
        await bob.logs.compact()
        assert await feed(bob) == ["kept"]
        for words in (b"hedge", b"walnut", b"quince", b"damson"):
            assert files_holding(bob.store.directory, words) == []

        await mesh.settle()
        cursor = bob.services[News].cursor
        await alice.posts.retract((await alice.posts.publish("never theirs")).id)
        await mesh.settle()
        assert bob.services[News].cursor == cursor
        assert (bob.address in alice.services[Network].dialled()) == (how == "deny")
        assert (alice.address in bob.services[Network].online()) == (how != "blocked")

        await alice.contacts.set_rule("bob", "friends", None)
        await alice.contacts.accept("bob")
        await mesh.settle()
        assert await feed(bob) == ["damson", "kept"]


async def test_one_who_is_blocked_before_a_retraction_reached_them_gets_only_that():
    async with open_mesh("alice", "bob") as mesh:
        alice, bob = mesh.nodes
        room = await alice.rooms.create("club", ["bob"])
        await bob.follows.follow("alice")
        post = await alice.posts.publish("walnut")
        await mesh.settle()
        mesh.partition(bob)
        await chat(alice, "bob", "queued")
        await alice.presence.set("away")
        await alice.posts.retract(post.id)
        await unfriend(alice, "blocked")
        await alice.identity.rename("alicia")
        greetings, theirs = bob.services[Network].replicator.greetings, held_of(bob, alice)
        await alice.posts.publish("for all", audience="public")
        await chat(alice, room.id, "in the room")
        await chat(bob, "alice", "let me in")
        alice = await mesh.restart(alice)
        mesh.heal()
        await mesh.settle()
        assert (await feed(bob), texts(await bob.messages.inbox())) == ([], [])
        assert texts(alice.messages.conversation("bob")) == ["queued"]
        assert (bob.services[Network].replicator.greetings, held_of(bob, alice)) == (
            greetings,
            theirs,
        )


@pytest.mark.parametrize("tenant", ["alice", pytest.param("bob", marks=pytest.mark.slow)])
async def test_a_retraction_reaches_a_former_friend_by_mailbox(mesh, tenant):
    _, host, guest = await three(mesh)
    author, reader = (host, guest) if tenant == "alice" else (guest, host)
    names = ("alice", "bob") if tenant == "alice" else ("bob", "alice")
    await reader.follows.follow(author.address)
    post = await author.posts.publish("walnut")
    await until(lambda: fetched(reader, post))
    await mesh.stop(reader)
    await unfriend(author, "public", reader.address)
    await author.posts.retract(post.id)
    await author.store.settle()
    await author.mailboxes.sync()
    await mesh.stop(author)
    reader = await mesh.start(names[1])
    await until(lambda: not fetched(reader, post))
    assert await feed(reader) == []


async def test_a_recall_that_was_admitted_to_no_effect_is_obeyed_by_a_rebuild(monkeypatch):
    """As on the upgrade from a release that knew no recalls."""
    async with open_mesh("alice", "bob") as mesh:
        alice, bob = mesh.nodes
        await bob.follows.follow("alice")
        post = await alice.posts.publish("walnut")
        await mesh.settle()
        await unfriend(alice, "deny")
        with monkeypatch.context() as older:
            older.setattr(admission, "RECALLS", "unknown")
            await alice.posts.retract(post.id)
            await mesh.settle()
        assert await feed(bob) == ["walnut"]
        await bob.logs.rebuild()
        await mesh.settle()
        assert await feed(bob) == []


@pytest.mark.slow
@pytest.mark.parametrize("tier", ["public", "blocked"])
def test_kith_retract_reaches_a_former_friend(person, tier):
    alice, bob = person("alice").up(), person("bob").up()
    alice.befriend(bob, "bob")
    bob.post("/follows/authors", {"author": alice.address})
    post = alice.post("/posts", {"text": "walnut"})
    wait_for(lambda: bob.get("/feed")["items"])
    if tier == "public":
        alice.stop()  # so that the command itself has to dial
    alice.says("trust", "bob", tier)
    alice.says("retract", post["id"])
    wait_for(lambda: not bob.get("/feed")["items"])


async def test_a_message_that_is_erased_after_a_block_is_erased_there():
    async with open_mesh("alice", "bob") as mesh:
        alice, bob = mesh.nodes
        sent = await chat(alice, "bob", "walnut")
        await mesh.settle()
        await unfriend(alice, "blocked")
        await alice.messages.erase(sent.id)
        await mesh.settle()
        assert (texts(await bob.messages.inbox()), bob.messages.conversation("alice").items) == (
            [],
            [],
        )
        assert "walnut" not in str(bob.messages.conversations())
        await alice.contacts.accept("bob")
        await mesh.settle()
        assert bob.messages.get(sent.id).erased


async def test_a_retraction_reaches_a_reader_who_takes_no_more_from_its_author():
    async with open_mesh("alice", "bob", "bob/phone") as mesh:
        alice, bob, phone = mesh.nodes
        await bob.follows.follow("alice")
        post = await alice.posts.publish("walnut")
        for number in range(12):
            await chat(alice, "bob", str(number))
        await mesh.settle()
        await unfriend(alice, "public")
        await unfriend(bob, "public", "alice")
        await mesh.settle()
        mesh.wire((alice, bob), (bob, phone))
        await alice.posts.retract(post.id)
        await mesh.settle()
        await phone.store.rebuild()
        assert (await feed(bob), await feed(phone)) == ([], [])
        assert bob.address not in alice.services[Network].dialled()
        assert bob.store.engine.malformed() == 0
