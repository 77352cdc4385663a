"""Publishing, editing, retracting, following and the feed."""

import shutil
import time
from datetime import UTC, datetime

import pytest

from kithmesh.api import Conflict, Forbidden, Invalid, NotFound, TooLarge
from kithmesh.api.testing import open_mesh
from kithmesh.features.social.publishing.events import CARDS, Site
from kithmesh.store import Channel, Kind, Post

from ..helpers import files_holding, until
from ..mesh import level
from .helpers import comments, feed, fetched, has_pages, notices

YEAR_NS = 365 * 86400 * 10**9


async def test_a_page_is_read_edited_and_retracted_over_sockets(mesh):
    alice, bob = await mesh.friends("alice", "bob")
    text = "Cut in *summer*. " + "So they heal. " * 20 + "The secret is seaweed."
    page = await alice.posts.publish(text, title="On Pruning!", topics=["#Garden"])
    assert (page.url, page.topics) == (f"kith://{alice.address}/on-pruning", ["garden"])
    await until(lambda: bob.profiles.get("alice").posts)
    assert not has_pages(bob, alice)
    opened = await bob.posts.open(page.url)
    assert (opened.author.name, opened.post.text) == ("alice", text)
    assert opened.post.html.startswith("<p>Cut in <em>summer</em>.")
    assert await feed(bob) == [], "to read an author is not to follow them"

    edited = await alice.posts.edit(page.url, text="Cut in winter, with loppers.", path="a/b")
    assert (edited.id, edited.published_at) == (page.id, page.published_at)
    with pytest.raises(Conflict, match="meanwhile"):
        await alice.posts.edit(page.id, text="stale", revision=page.revision)
    await until(lambda: (card := fetched(bob, page)) and card.edited_at)
    assert (await bob.posts.get("kith://alice/a/b")).text == "Cut in winter, with loppers."
    with pytest.raises(NotFound):
        await bob.posts.open(page.url)
    with pytest.raises(Forbidden):
        await bob.posts.retract(page.id)

    await alice.posts.retract(page.id[:8])
    await until(lambda: not bob.profiles.get("alice").posts)
    await level(alice, bob)
    assert [n.data for n in await notices(bob) if n.kind == "retracted"] == [{"id": page.id}]
    for node in (alice, bob):
        await node.logs.compact()
    for words in (b"seaweed", b"loppers", b"On Pruning", b"garden"):
        assert files_holding(mesh.directory, words) == []


async def test_the_feed_has_followed_authors_and_topics_and_reads_offline(mesh):
    bob, alice, carol = await mesh.friends("bob", "alice", "carol")
    await bob.follows.follow("alice")
    await bob.follows.follow_topic("Jam")
    await alice.posts.publish("first", audience="public")
    await carol.posts.publish("off topic")
    last = await carol.posts.publish("second", topics=["jam"])
    await until(lambda: fetched(bob, last) and has_pages(bob, alice))
    await level(alice, bob, carol)
    for node in (alice, bob, carol):
        await mesh.stop(node)

    bob = await mesh.start("bob", online=False)
    own = await bob.posts.publish("third")
    assert await feed(bob) == ["third", "second", "first"]
    first = await bob.posts.feed(limit=2)
    assert [post.text for post in (await bob.posts.feed(after=first.next)).items] == ["first"]
    assert (await bob.comments.add(last.id, "offline")).state == "pending"
    assert (await bob.comments.star(own.id)).stars == 1
    before = await bob.posts.feed()
    await bob.logs.rebuild()
    assert await bob.posts.feed() == before
    await bob.follows.unfollow("alice")
    await bob.follows.unfollow_topic("jam")
    assert (await feed(bob), bob.follows.list().items) == (["third"], [])


async def test_neither_a_clock_nor_an_edit_keeps_a_post_on_top():
    async with open_mesh("alice", "bob", "mallory") as mesh:
        alice, bob, mallory = mesh.nodes
        for name in ("alice", "mallory"):
            await bob.follows.follow(name)
        mallory.store.now_ns = lambda: time.time_ns() + 30 * YEAR_NS
        pinned = await mallory.posts.publish("from the future")
        await mesh.settle()
        await alice.posts.publish("honest")
        await mesh.settle()
        await mallory.posts.edit(pinned.id, text="bumped")
        await mesh.settle()
        assert await feed(bob) == ["honest", "bumped"]
        seen = await bob.posts.get(pinned.id)
        assert max(seen.published_at, seen.edited_at) <= datetime.now(UTC)


async def test_a_retraction_beats_an_edit_made_at_once_on_another_device():
    async with open_mesh("alice", "bob", "alice/phone") as mesh:
        alice, bob, phone = mesh.nodes
        await bob.follows.follow("alice")
        post = await alice.posts.publish("one")
        await mesh.settle()
        mesh.partition(phone)
        await alice.posts.retract(post.id)
        await phone.posts.edit(post.id, text="resurrected")
        mesh.heal()
        await mesh.settle()
        assert [await feed(node) for node in mesh.nodes] == [[], [], []]
        await bob.logs.compact()
        assert files_holding(bob.store.directory, b"resurrected") == []


async def test_posts_outlive_a_home_that_was_put_back(mesh):
    alice, bob = await mesh.friends("alice", "bob")
    await bob.follows.follow("alice")
    gone = await alice.posts.publish("retracted", audience="public")
    await alice.posts.retract(gone.id)
    await mesh.stop(alice)
    shutil.copytree(mesh.directory / "alice", mesh.directory / "copy")
    alice = await mesh.start("alice")
    for audience in ("public", "friends"):
        post = await alice.posts.publish(f"lost {audience}", audience=audience)
        await until(lambda post=post: fetched(bob, post))
    await mesh.stop(alice)
    copy = await mesh.start("copy", online=False)
    for audience in ("public", "friends"):
        post = await copy.posts.publish(f"new {audience}", audience=audience)
    await mesh.stop(copy)
    copy = await mesh.start("copy")
    await until(lambda: fetched(bob, post) and copy.profiles.get().posts == 4)
    await level(copy, bob)
    everything = ["new friends", "new public", "lost friends", "lost public"]
    assert await feed(bob) == await feed(copy) == everything


async def test_bad_input_is_refused_and_untidy_input_is_as_good_as_tidy():
    async with open_mesh("alice") as mesh:
        (alice,) = mesh.nodes
        publish = alice.posts.publish
        page = await publish(
            "\ufeffone\r\n\r\ntwo\r\n", title=" Grüße,  世界 ", idempotency_key="k"
        )
        assert (page.text, page.path, page.audience) == ("one\n\ntwo", "grüße-世界", "friends")
        assert await publish("one\n\ntwo", title="Grüße, 世界", idempotency_key="k") == page
        assert (await alice.posts.get("kith://self/Gr%C3%BC%C3%9Fe-世界/?x#y")).id == page.id
        for error, text, options in [
            (Invalid, " \n", {}),
            (Invalid, "\ud800", {}),
            (TooLarge, "x" * 5001, {}),
            (Invalid, "x", {"path": "../up"}),
            (Invalid, "x", {"topics": ["two words"]}),
            (Invalid, "x", {"topics": "a b"}),
            (Invalid, "x", {"price": "1"}),
            (Invalid, "x", {"kind": "offer"}),
            (Invalid, "x", {"audience": "all"}),
            (Conflict, "x", {"path": page.path, "audience": "public"}),
            (Conflict, "x", {"idempotency_key": "k"}),
        ]:
            with pytest.raises(error):
                await publish(text, **options)
        with pytest.raises(Invalid, match="cursor"):
            await alice.posts.feed(after="00")
        assert await feed(alice) == [page.title]
        assert len((await publish("😀" * 200_000, title="Longest")).text) == 200_000


async def test_what_is_not_a_post_in_a_peers_channels_has_no_effect():
    async with open_mesh("alice", "mallory") as mesh:
        alice, mallory = mesh.nodes
        await alice.follows.follow("mallory")
        own = await alice.posts.publish("mine", audience="public")
        await mesh.settle()
        cards = Channel(Site(mallory.address, "public").cards)
        await mallory.store.write(
            Post(cards, CARDS.name, "card", {"path": 1}),
            Post(cards, CARDS.name, "card", None),
            Post(cards, CARDS.name, "profile", ["x"]),
            Post(cards, CARDS.name, "retraction", {}, bytes.fromhex(own.id)),
        )
        with pytest.raises(Exception, match="does not show"):
            await mallory.store.write(Post(cards, "", "chat", {"text": "a message"}))
        with pytest.raises(Exception, match="does not show"):
            theirs = Channel.published(Kind.CARDS, alice.address)
            await mallory.store.write(Post(theirs, CARDS.name, "profile", {"about": "forged"}))
        await mallory.posts.publish("proper")
        await mesh.settle()
        assert await feed(alice) == ["proper", "mine"]
        assert (alice.profiles.get().about, alice.messages.recent().items) == ("", [])
        assert "retracted" not in [notice.kind for notice in await notices(alice)]
        assert comments(alice, own) == []


async def test_half_a_surrogate_pair_is_no_path():
    async with open_mesh("alice") as mesh:
        posts = mesh["alice"].posts
        with pytest.raises(Invalid, match="a path is"):
            await posts.publish("text", path="\ud800")
        with pytest.raises(Invalid, match="a path is"):
            await posts.preview("[a](#b)", "\ud800")
