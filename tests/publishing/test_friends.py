"""Who gets what is published for friends, and its keys."""

import pytest

from kithmesh.api import NotFound
from kithmesh.api.testing import open_mesh
from kithmesh.store.channels import FOR_FRIENDS, Keyring

from ..helpers import copy, files_holding
from .helpers import feed, notices, runs


def keys(node, author):
    with node.store.read() as snapshot:
        channels = {run.channel for run in runs(author, author)}
        return {key.id for each in channels for key in Keyring(snapshot.txn).held(each)}


async def leak(source, target, author):
    """As a friend or a mailbox could: all the ciphertext, with every grant."""
    for run in runs(source, author):
        await copy(source.store.logs, target.store.logs, run)
    await target.store.settle()


async def seen_by(node, author):
    """Every answer that could tell of a post."""
    return (
        await node.posts.feed(),
        await node.posts.list(author.address),
        await node.posts.atom(author.address, friends=True),
        node.explore.authors(),
        node.explore.topics(),
        node.explore.listings(),
        await node.explore.search("plums"),
        await notices(node),
    )


async def test_a_post_for_friends_changes_no_answer_of_anyone_else():
    async with open_mesh("alice", "bob", "denied", "demoted") as mesh:
        alice, bob, denied, demoted = mesh.nodes
        stranger = await mesh.add("stranger", contact=False)
        await alice.contacts.set_rule("denied", "friends", "deny")
        await alice.contacts.update("demoted", trust="public")
        outsiders = denied, demoted, stranger
        for node in (bob, *outsiders):
            await node.follows.follow(alice.identity.get().card)
        await alice.posts.publish("plums for all", audience="public", topics=["garden"])
        await mesh.settle()
        before, own = [await seen_by(n, alice) for n in outsiders], await alice.posts.atom()

        post = await alice.posts.publish("plums for few", title="Hidden", topics=["hush"])
        await alice.posts.publish("plums", title="Hidden jam", kind="offer")
        await mesh.settle()
        await bob.comments.add(post.id, "whispered")
        await bob.comments.star(post.id)
        await mesh.settle()
        assert (await alice.posts.get(post.id)).comments == 1
        assert len((await bob.explore.search("plums")).documents) == 3

        assert [await seen_by(node, alice) for node in outsiders] == before
        assert await alice.posts.atom() == own
        assert b"Hidden" in await alice.posts.atom(friends=True)
        for node in outsiders:
            errors = set()
            for asked in (post.url, post.id, f"kith://{alice.address}/never", "0" * 64):
                with pytest.raises(NotFound) as caught:
                    await node.posts.get(asked)
                errors.add(str(caught.value))
            assert (len(errors), runs(node, alice)) == (1, [])
        bundle = b"".join(await alice.bundles.export("denied"))
        assert not any(run.channel in bundle for run in runs(alice, alice))
        await leak(bob, denied, alice)
        assert await feed(denied) == ["plums for all"]
        for words in (b"Hidden", b"whispered", b"hush"):
            assert files_holding(denied.store.directory, words) == []


async def test_a_new_friend_reads_the_past_and_a_former_one_nothing_new():
    async with open_mesh("alice", "bob") as mesh:
        alice, bob = mesh.nodes
        await alice.posts.publish("before")
        carol = await mesh.add("carol", contact=False)
        await carol.contacts.add(bob.identity.get().card, "bob")
        await bob.contacts.add(carol.identity.get().card, "carol")
        await bob.introductions.introduce("alice", "carol")
        await mesh.settle()
        await alice.contacts.update(carol.address, trust="referred")
        for node in (bob, carol):
            await node.follows.follow(alice.address)
        await mesh.settle()
        assert (alice.contacts.get(carol.address).trust, await feed(carol)) == (
            "referred",
            ["before"],
        )

        # The friends are again those for whom the key was made, but carol has it too.
        await alice.contacts.set_rule(carol.address, "friends", "deny")
        await alice.posts.publish("after")
        await alice.posts.publish("later")
        await mesh.settle()
        assert len(keys(alice, alice)) == 2 * len(FOR_FRIENDS)
        assert await feed(bob) == ["later", "after", "before"]
        await leak(bob, carol, alice)
        assert await feed(carol) == ["before"]

        await alice.contacts.set_rule(carol.address, "friends", None)
        await mesh.settle()
        assert await feed(carol) == ["later", "after", "before"]


async def test_a_device_that_has_not_heard_of_a_removal_passes_no_new_key_on():
    async with open_mesh("alice", "bob", "alice/phone") as mesh:
        alice, bob, phone = mesh.nodes
        await bob.follows.follow("alice")
        await alice.posts.publish("before")
        await mesh.settle()
        mesh.partition(alice)
        await alice.contacts.set_rule("bob", "friends", "deny")
        await alice.posts.publish("after")
        await leak(alice, phone, alice)
        await mesh.settle()
        assert await feed(phone) == ["after", "before"]
        assert await feed(bob) == ["before"]
        assert keys(bob, alice) < keys(phone, alice)

        mesh.heal()
        await mesh.settle()
        mesh.partition(alice)
        carol = await mesh.add("carol", contact=False)
        await phone.contacts.add(carol.identity.get().card, "carol")
        await carol.follows.follow(phone.identity.get().card)
        await mesh.settle()
        assert await feed(carol) == ["after", "before"]


async def test_a_friends_revoked_device_gets_no_new_key_and_is_named_to_nobody():
    async with open_mesh("alice", "bob", "bob/phone") as mesh:
        alice, bob, phone = mesh.nodes
        await bob.follows.follow("alice")
        await alice.posts.publish("before")
        await mesh.settle()
        mesh.partition(phone)
        await bob.devices.revoke("phone")
        await mesh.settle()
        await alice.posts.publish("after")
        await mesh.settle()
        await leak(bob, phone, alice)
        assert (await feed(bob), await feed(phone)) == (["after", "before"], ["before"])
        entries = (entry for run in runs(bob, alice) for entry in bob.store.logs.read(run))
        assert not any(phone.store.logs.own in entry.payload for entry in entries)


async def test_a_bundle_carries_posts_to_a_friend(tmp_path):
    async with open_mesh("alice", "bob") as mesh:
        alice, bob = mesh.nodes
        mesh.partition(alice)
        await bob.follows.follow("alice")
        await alice.posts.publish("by hand")
        (tmp_path / "bundle").write_bytes(b"".join(await alice.bundles.export("bob")))
        with (tmp_path / "bundle").open("rb") as file:
            await bob.bundles.import_(file)
        assert await feed(bob) == ["by hand"]
