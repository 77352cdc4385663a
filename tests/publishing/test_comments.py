"""Comments and stars."""

from base64 import b64encode

import pytest

from kithmesh.api import Conflict, NotFound
from kithmesh.api.testing import open_mesh
from kithmesh.features.social.publishing import Publications
from kithmesh.features.social.publishing.events import Site
from kithmesh.features.social.publishing.remarks import RELAYS
from kithmesh.store import Post, Topic, disclosure

from ..helpers import files_holding, flip, until
from ..mesh import level
from .helpers import comments, fetched, notices


async def test_readers_who_never_met_see_each_others_comments_and_stars(mesh):
    alice, bob, carol = await mesh.friends("alice", "bob", "carol")
    post = await alice.posts.publish("plums")
    for node in (bob, carol):
        await node.follows.follow("alice")
        await until(lambda node=node: fetched(node, post))
    regretted = await bob.comments.add(post.url, "regretted words")
    await until(lambda: comments(carol, post))
    rude = await carol.comments.add(post.id, "rude")
    await until(lambda: len(comments(alice, post)) == 2 and fetched(bob, post).comments == 2)
    assert (await alice.comments.add(post.id, "thanks")).state == "shown"
    for node in (bob, bob, carol):
        assert (await node.comments.star(post.id)).starred
    await until(lambda: all((c := fetched(n, post)).stars + c.comments == 5 for n in (bob, carol)))
    seen = [(c.author, c.name, c.text) for c in carol.comments.list(post.id).items]
    assert seen == [
        (bob.address, "bob", "regretted words"),
        (carol.address, "carol", "rude"),
        (alice.address, "alice", "thanks"),
    ]
    told = [n.data["text"] for n in await notices(bob) if n.kind == "comment"]
    assert told == ["regretted words", "rude", "thanks"]

    with pytest.raises(NotFound):
        await carol.comments.remove(regretted.id)
    await bob.comments.remove(regretted.id[:8])
    await alice.comments.remove(rude.id)
    assert (await bob.comments.star(post.id, False)).stars == 1
    everyone = alice, bob, carol
    await until(lambda: all((c := fetched(n, post)).stars == c.comments == 1 for n in everyone))
    await level(*everyone)
    assert [comments(node, post) for node in everyone] == [[("thanks", "shown")]] * 3
    for node in everyone:
        await node.logs.compact()
    assert files_holding(mesh.directory, b"regretted") == []


async def test_an_author_cannot_make_up_move_or_repeat_a_remark():
    async with open_mesh("mallory", "bob", "carol") as mesh:
        mallory, bob, carol = mesh.nodes
        await carol.follows.follow("mallory")
        secret = await mallory.posts.publish("for friends")
        public = await mallory.posts.publish("for all", audience="public")
        await mesh.settle()
        said = await bob.comments.add(secret.id, "between us")
        message = await bob.messages.send("mallory", "comment", {"text": "chat", "name": None})
        await mesh.settle()
        with mallory.store.read() as snapshot:
            events = snapshot.timeline.many(bytes.fromhex(each.id) for each in (said, message))
        proof, of_message = (disclosure.disclose(mallory.store, event) for event in events)

        def relay(post, type, proof):
            pages = Site(mallory.address, post.audience).pages
            channel = mallory.services[Publications].channel(pages)
            return Post(
                channel, RELAYS.name, type, b64encode(proof).decode(), bytes.fromhex(post.id)
            )

        await mallory.store.write(
            relay(public, "comment", proof),
            relay(secret, "comment", proof),
            relay(secret, "star", proof),
            relay(secret, "comment", of_message),
            *(relay(secret, "comment", flip(proof, at)) for at in range(0, len(proof), 16)),
        )
        await mesh.settle()
        assert (comments(carol, secret), comments(carol, public)) == ([("between us", "shown")], [])
        assert fetched(carol, secret).stars == 0


async def test_policy_blocks_revocations_and_retraction_take_remarks_down():
    async with open_mesh("alice", "bob", "carol", "bob/phone") as mesh:
        alice, bob, carol, phone = mesh.nodes
        await carol.follows.follow("alice")
        post = await alice.posts.publish("plums")
        await mesh.settle()
        mesh.partition([bob])
        await bob.comments.add(post.id, "by bob")
        await phone.comments.add(post.id, "by a thief")
        await mesh.settle()
        assert comments(carol, post) == [("by a thief", "shown")]
        await bob.devices.revoke("phone")
        mesh.partition([phone])
        await mesh.settle()
        assert comments(carol, post) == [("by bob", "shown")]

        for rule, shown in (("deny", 0), (None, 1)):
            await alice.contacts.set_rule("bob", "comment", rule)
            await mesh.settle()
            assert len(comments(carol, post)) == len(comments(alice, post)) == shown
        await alice.contacts.set_rule("bob", "friends", "deny")
        await bob.comments.add(post.id, "no longer a friend")
        await mesh.settle()
        assert comments(carol, post) == comments(alice, post) == [("by bob", "shown")]
        await carol.contacts.update("bob", trust="blocked")
        assert comments(carol, post) == []

        await alice.posts.retract(post.id)
        await mesh.settle()
        topic = Topic(Site(alice.address, "friends").pages, RELAYS.name)
        with carol.store.read() as snapshot:
            relays = [*snapshot.timeline.scan(topic)]
        assert relays and all(each.erased for each in relays)


async def test_one_peer_makes_an_author_relay_only_so_much(monkeypatch):
    monkeypatch.setattr("kithmesh.features.social.publishing.remarks.MAX_REMARKS", 2)
    async with open_mesh("alice", "bob") as mesh:
        alice, bob = mesh.nodes
        post = await alice.posts.publish("plums")
        await mesh.settle()
        for number in range(4):
            await bob.comments.add(post.id, str(number))
        await mesh.settle()
        assert comments(alice, post) == [("0", "shown"), ("1", "shown")]
        monkeypatch.setattr("kithmesh.features.social.publishing.comments.MAX_REMARKS", 2)
        with pytest.raises(Conflict, match="at most 2"):
            await bob.comments.add(post.id, "more")
