"""Explore: cards, trends, the Bazaar and the search."""

import json
import time

import trio

from kithmesh.api import Offer
from kithmesh.api.testing import open_mesh
from kithmesh.features.network.connections import Network
from kithmesh.features.social.explore import pages

from ..helpers import until
from ..vault.helpers import lay
from .helpers import has_pages


async def test_cards_show_before_any_text_is_fetched(mesh):
    bob, alice, carol = await mesh.friends("bob", "alice", "carol")
    await alice.profiles.update(about="Once a baker")
    await alice.profiles.update(about="Grows plums")
    alice.store.now_ns = lambda: time.time_ns() - 8 * 86400 * 10**9
    await alice.posts.publish("last week", topics=["stale"])
    alice.store.now_ns = time.time_ns
    for _ in range(3):
        await carol.posts.publish("again", topics=["spam"], audience="public")
    await carol.posts.publish("", title="A jam pan", kind="want", topics=["garden"])
    ladder = await alice.posts.publish(
        "Three metres. " * 20, title="A ladder", kind="offer", price="a jar", topics=["garden"]
    )
    await until(lambda: [each.posts for each in bob.explore.authors().items] == [2, 4])

    authors = [(a.alias, a.about, a.topics) for a in bob.explore.authors().items]
    assert authors == [
        ("alice", "Grows plums", ["garden", "stale"]),
        ("carol", "", ["spam", "garden"]),
    ]
    trends = [(each.topic, each.authors, each.posts) for each in bob.explore.topics().items]
    assert trends == [("garden", 2, 2), ("spam", 1, 3)]
    listed = [(c.kind, c.title, c.price, c.fetched) for c in bob.explore.listings().items]
    assert listed == [("offer", "A ladder", "a jar", False), ("want", "A jam pan", None, False)]
    assert [card.id for card in bob.explore.listings("METRES garden").items] == [ladder.id]
    assert len(bob.explore.listings(kind="want").items) == 1
    assert not has_pages(bob, alice) and not has_pages(bob, carol)
    assert carol.explore.listings("ladder").items == [], "bob passes nobody's cards on"

    assert (await bob.posts.get(ladder.id)).text == ladder.text
    await bob.contacts.update("carol", trust="blocked")
    assert [each.topic for each in bob.explore.topics().items] == ["garden"]
    assert len(bob.explore.listings().items) == len(bob.explore.authors().items) == 1


async def test_a_search_gives_what_those_who_allow_it_answer_in_time(mesh):
    bob, alice, shy, slow, away = await mesh.friends("bob", "alice", "shy", "slow", "away")
    for node in (alice, shy, slow):
        page = await node.posts.publish("Wait. " * 50 + "Then boil the PLUMS.", title="Jam")
    await alice.tools.offer("weigh", Offer(description="Weighs plums for jam"))
    await shy.contacts.set_rule("bob", "search", "deny")
    slow.services[Network].replicator.answerers[pages.TOPIC] = lambda *_: trio.Event().wait()
    await mesh.stop(away)

    notes = {"a.md": "---\npublished: true\n---\nplums", "own.md": "plums"}
    await alice.vault.use(lay(mesh.directory / "notes", notes), allow_published=True)
    await until(lambda: bob.presence.discover().items)
    found = await bob.explore.search("jam plums", timeout=0.5)
    assert [(each.source, each.alias, each.url) for each in found.documents] == [
        ("post", "alice", f"kith://{alice.address}/{page.path}"),
        ("vault", "alice", None),
    ]
    assert found.documents[0].snippet == "Wait. " * 4 + "Then boil the PLUMS."
    assert [each.name for each in found.capabilities] == ["weigh"]
    assert found.unanswered == sorted([slow.address, away.address])
    assert not has_pages(bob, alice)
    await alice.contacts.set_rule(bob.address, "search", "deny")
    assert (await bob.explore.search("jam plums", timeout=0.5)).documents == []


async def test_an_answer_that_is_not_in_bounds_is_no_answer():
    async with open_mesh("bob", "mallory") as mesh:
        bob, mallory = mesh.nodes
        hit = {"path": "a", "title": "", "snippet": ""}
        for items in ([hit] * 21, [hit | {"path": "../a"}], [hit | {"snippet": "x" * 161}], 1):

            async def answer(*_, items=items):
                return json.dumps({"items": items}).encode()

            mallory.services[Network].replicator.answerers[pages.TOPIC] = answer
            found = await bob.explore.search("a")
            assert (found.documents, found.unanswered) == ([], [mallory.address])
