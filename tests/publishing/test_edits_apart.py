"""Devices edit one post while they are apart."""

import random
import time
from contextlib import asynccontextmanager

import pytest

from kithmesh.api.testing import open_mesh
from kithmesh.features.social.publishing import Publications
from kithmesh.features.social.publishing.events import CARDS, TEXTS, Site
from kithmesh.store import Post

from ..helpers import files_holding
from .helpers import feed

TEXT = "Plums are ripe. Come on Monday.\n\nThe code is 4711."


@asynccontextmanager
async def apart(text=TEXT, **fields):
    async with open_mesh("alice", "bob", "alice/phone") as mesh:
        await mesh["bob"].follows.follow("alice")
        post = await mesh["alice"].posts.publish(text, **fields)
        await mesh.settle()
        mesh.partition("alice/phone")
        yield mesh, post.id


async def agreed(mesh, id):
    mesh.heal()
    await mesh.settle()
    seen = [await node.posts.get(id) for node in mesh.nodes]
    assert len({post.revision for post in seen}) == 1
    return seen[0]


@pytest.mark.parametrize("is_text_first", [True, False])
async def test_an_edit_writes_back_no_field_that_it_did_not_touch(is_text_first):
    async with apart(title="Plums", topics=["fruit", "old"], kind="offer") as (mesh, id):
        edits = [
            {"text": f"{TEXT}\n\nBring a basket.", "title": "Ripe plums"},
            {"topics": ["fruit", "garden"], "price": "a jar", "path": "plums"},
        ]
        for name, edit in zip(("alice", "alice/phone"), edits[:: is_text_first or -1], strict=True):
            await mesh[name].posts.edit(id, **edit)
        post = await agreed(mesh, id)
        assert post.model_dump(include={*edits[0], *edits[1]}) == edits[0] | edits[1]


async def test_two_edits_of_the_text_merge_and_what_one_deleted_is_gone():
    async with apart() as (mesh, id):
        alice, bob, phone = mesh.nodes
        await alice.posts.edit(id, text="Plums are ripe. Come on Friday.")
        await alice.posts.edit(id, text="Plums are ripe. Come on Friday.\n\nBring a basket.")
        await phone.posts.edit(id, text=TEXT.replace("Plums", "Pears").replace("Monday", "Sunday"))
        text = (await agreed(mesh, id)).text
        assert all(
            each in text for each in ("Pears are ripe.", "on Friday.", "on Sunday.", "basket")
        )
        for node in (alice, bob):
            await node.logs.compact()
            for words in (b"4711", b"Monday", b"Plums"):
                assert files_holding(node.store.directory, words) == []


async def test_texts_that_are_too_long_together_become_two_posts():
    async with apart("short") as (mesh, id):
        await mesh["alice"].posts.edit(id, text="a" * 3000)
        await mesh["alice/phone"].posts.edit(id, text="b" * 3000)
        await agreed(mesh, id)
        for node in mesh.nodes:
            assert sorted(await feed(node)) == ["a" * 3000, "b" * 3000]


async def test_an_edit_with_no_lineage_loses_nothing_to_one_with():
    async with apart(audience="public") as (mesh, id):
        alice, _, phone = mesh.nodes
        await alice.posts.edit(id, text=f"{TEXT}\n\nBring a basket.")
        publications, site = phone.services[Publications], Site(phone.address, "public")
        with publications.read() as views:
            held, earlier = views.find(id), views.revisions(site, bytes.fromhex(id))
        card = dict(held.card) | {"revision": "0" * 32, "topics": ["garden"], "edited": True}
        text = {"revision": "0" * 32, "text": TEXT}
        await phone.store.write(
            Post(
                publications.channel(site.pages), TEXTS.name, "text", text, held.id, erasable=True
            ),
            Post(publications.channel(site.cards), CARDS.name, "card", card, erasable=True),
            *publications.erasures(earlier),
        )
        post = await agreed(mesh, id)
        assert (post.text, post.topics) == (f"{TEXT}\n\nBring a basket.", ["garden"])


@pytest.mark.parametrize("seed", range(2))
async def test_three_devices_keep_just_the_sentences_that_none_deleted(seed):
    draw, kept, gone = random.Random(seed), {f"First {n}." for n in range(6)}, set()
    async with open_mesh("alice", "alice/phone", "alice/desk") as mesh:
        id = (await mesh["alice"].posts.publish(" ".join(sorted(kept)))).id
        await mesh.settle()
        for step in range(16):
            if step % 4 == 0:
                await mesh.settle()  # or a cut could part a card from its text
                mesh.partition(
                    *([[n] for n in mesh.nodes] if step % 8 == 0 else [draw.choice(mesh.nodes)])
                )
            await mesh.settle()
            node = draw.choice(mesh.nodes)
            sentences = sentences_of(await node.posts.get(id))
            if draw.random() < 0.6:
                gone.add(sentences.pop(draw.randrange(len(sentences))))
            sentences.insert(draw.randint(0, len(sentences)), new := f"Edit {step}.")
            kept.add(new)
            await node.posts.edit(
                id, text="".join(s + draw.choice([" ", "\n\n"]) for s in sentences)
            )
        assert sorted(sentences_of(await agreed(mesh, id))) == sorted(kept - gone)


def sentences_of(post):
    return [f"{each.strip()}." for each in post.text.split(".")[:-1]]


async def test_the_last_edit_wins_after_a_wrong_date():
    async with open_mesh("alice", "alice/phone") as mesh:
        laptop, phone = mesh.nodes
        laptop.store.now_ns = lambda: time.time_ns() + 86_400 * 10**9
        post = await laptop.posts.publish(TEXT)
        laptop.store.now_ns = time.time_ns
        await mesh.settle()
        mesh.partition(phone)
        for number in range(3):
            await laptop.posts.edit(post.id, title=f"early {number}")
        phone.store.now_ns = lambda: time.time_ns() + 10**9
        await phone.posts.edit(post.id, title="late")
        assert (await agreed(mesh, post.id)).title == "late"
