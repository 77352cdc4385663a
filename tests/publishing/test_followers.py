"""Following an author who is no contact."""

import pytest

from kithmesh.api import NotFound
from kithmesh.api.testing import open_mesh
from kithmesh.features.core.access import access, interest
from kithmesh.features.core.contacts import Contacts
from kithmesh.features.network.connections import Network
from kithmesh.store.log import Quota

from ..helpers import until
from ..mesh import level
from .helpers import comments, feed, fetched, notices


async def test_a_stranger_follows_stays_current_and_is_no_request(mesh, monkeypatch):
    monkeypatch.setattr(access, "MAX_STRANGER_LOGS", 0)
    monkeypatch.setattr("kithmesh.sync.dialler.FIRST_DELAY", 0.02)
    alice, bob = await mesh.start("alice"), await mesh.start("bob")
    for number in range(20):
        await alice.identity.rename(f"alice {number}")
        post = await alice.posts.publish(f"post {number}", audience="public")
    with pytest.raises(NotFound, match="kith follow"):
        await bob.posts.open(post.url)
    await bob.follows.follow(alice.identity.get().card, "al")
    assert (await bob.posts.open(post.url)).post.text == "post 19"
    await mesh.stop(bob)
    post = await alice.posts.publish("while away", audience="public")
    bob = await mesh.start("bob")
    await until(lambda: fetched(bob, post))
    assert (len(await feed(bob)), bob.profiles.get("al").name) == (21, "alice 19")
    for node in (alice, bob):
        assert (node.messages.requests().items, node.contacts.list().items) == ([], [])
    assert bob.store.logs.own not in alice.store.logs.latest

    monkeypatch.setattr(access, "MAX_STRANGER_LOGS", 100)
    await bob.comments.add(post.id, "from a stranger")
    await until(lambda: comments(alice, post))
    await level(alice, bob)
    assert comments(alice, post) == comments(bob, post) == [("from a stranger", "pending")]
    assert [n.data["state"] for n in await notices(alice) if n.kind == "comment"] == ["pending"]
    await alice.contacts.set_rule(bob.address, "comment", "allow")
    await until(lambda: comments(bob, post) == [("from a stranger", "shown")])

    await bob.follows.unfollow("al")
    assert (await feed(bob), bob.messages.requests().items) == ([], [])
    assert alice.address not in bob.services[Network].dialled()


async def test_two_strangers_follow_each_other():
    async with open_mesh("alice") as mesh:
        alice, bob = mesh["alice"], await mesh.add("bob", contact=False)
        for one, other in ((alice, bob), (bob, alice)):
            await one.posts.publish(one.address, audience="public")
            await one.follows.follow(other.identity.get().card)
            await mesh.settle()
        assert await feed(alice) == await feed(bob) == [bob.address, alice.address]


async def test_posts_past_every_quota_do_not_hold_a_revocation_up(monkeypatch):
    for name in ("CARDS_QUOTA", "PAGES_QUOTA"):
        monkeypatch.setattr(interest, name, Quota(15, 1 << 20))
    async with open_mesh("alice", "alice/phone") as mesh:
        alice, phone = mesh.nodes
        follower, stranger = [await mesh.add(name, contact=False) for name in ("bob", "carol")]
        await follower.follows.follow(alice.identity.get().card)
        await alice.contacts.add(stranger.identity.get().card)
        for number in range(20):
            await alice.posts.publish(str(number), audience="public")
        await mesh.settle()
        assert len(await feed(follower)) == 15
        await alice.devices.revoke("phone")
        await mesh.settle()
        for node in (follower, stranger):
            assert (alice.address, phone.store.logs.own) in node.services[Contacts].people.revoked
        assert not [run for run in stranger.store.logs.heads if run.channel[0] > 5]
