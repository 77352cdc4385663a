"""No event, however malformed and from whomever, stops a node or breaks a read."""

import logging
import random
import shutil
from contextlib import suppress

import pytest
import trio

from kithmesh.api import StoreFailed
from kithmesh.api.http.data.metrics import exposition
from kithmesh.api.testing import open_mesh
from kithmesh.features.agents.agents import Agents
from kithmesh.features.chat.messages.conversations import Conversations
from kithmesh.features.data.queries import declared
from kithmesh.features.knowledge.vault import Vault
from kithmesh.store import Channel, Post
from kithmesh.store.channels import Erasure

from ..agents.helpers import mail
from ..helpers import until
from ..mesh import chat, level, texts
from .malformed import JUNK, extremes, household, live, own_streams, posts, read_everything, samples

# The largest body has about this many extremes. Each part tries a share of them.
TURNS, PARTS = 144, 8


def bad_contact(node, body=None):
    return Post(Channel.own(node.address), "kith.contacts", "contact", body or {"who": 1})


@pytest.mark.parametrize("body", [{"who": 1}, {"address": "zz"}, {"address": ""}, {"address": 1}])
async def test_a_malformed_event_of_an_own_device_is_ignored_counted_and_shown(body):
    async with open_mesh("alice", "bob", "alice/phone") as mesh:
        alice, bob, phone = mesh.nodes
        await phone.store.write(bad_contact(phone, body))
        await chat(bob, "alice", "after")
        await mesh.settle()
        for node in (await mesh.restart(alice), phone):
            assert texts(await node.messages.inbox()) == ["after"]
            assert [each.alias for each in node.contacts.list().items] == ["bob"]
            assert node.status().malformed == 1
            assert b"kithmesh_malformed_events 1.0" in exposition(node)
            details = [each.detail for each in (await node.doctor.check()).findings]
            assert any("1 malformed" in each for each in details)


async def test_a_home_that_stopped_on_such_an_event_opens(mesh):
    node = await mesh.start("node", online=False)
    await chat(node, "self", "before")
    await node.store.settle()
    commits = node.store.logs.commits
    async with trio.open_nursery() as nursery, node.store.engine.exclusive():
        nursery.start_soon(node.store.write, bad_contact(node))
        await until(lambda: node.store.logs.commits > commits)
        shutil.copytree(mesh.directory / "node", mesh.directory / "stopped")
    stopped = await mesh.start("stopped", online=False)
    assert texts(stopped.messages.conversation("self")) == ["before"]


async def test_code_that_raises_on_one_event_takes_no_other_with_it(monkeypatch):
    def refuse(events):
        if any(event.type == "poison" for event in events):
            raise KeyError

    def record(snapshot, arrived):
        for new in arrived:
            snapshot.records("seen").put_many((id, b"") for id in new.ids)
            refuse(snapshot.timeline.many(new.ids))

    fold = Conversations.fold
    monkeypatch.setattr(Conversations, "fold", lambda *given: (fold(*given), refuse(given[1]))[0])
    async with open_mesh("alice", "bob") as mesh:
        alice, bob = mesh.nodes
        alice.store.engine.recorders.append(record)
        alice.store.engine.listeners.add(lambda _: 1 / 0, first=True)
        mesh.partition(bob)
        await chat(bob, "alice", "one")
        await bob.store.write(Post(Channel.between(bob.address, alice.address), "", "poison", {}))
        await chat(bob, "alice", "two")
        mesh.heal()
        await mesh.settle()
        assert texts(alice.messages.conversation("bob")) == ["one", "two"]
        with alice.store.read() as snapshot:
            seen = snapshot.timeline.many(snapshot.records("seen").keys())
        assert sorted(e.type for e in seen if e.type in ("chat", "poison")) == ["chat", "chat"]
        assert alice.status().malformed


async def test_an_event_of_a_later_release_takes_effect_after_the_upgrade(mesh, monkeypatch):
    node = await mesh.start("node", online=False)
    later = {"name": "total", "declaration": {"stream": "costs", "kind": "tally"}}
    await node.store.write(
        Post(Channel.own(node.address), "kith.projections", "declaration", later)
    )
    await node.logs.compact()
    assert (node.status().malformed, node.projections.list().items) == (1, [])
    await mesh.stop(node)

    parse = declared.parse_declaration
    monkeypatch.setattr(declared, "parse_declaration", lambda n, d: parse(n, d | {"kind": "count"}))
    monkeypatch.setattr(declared.Declarations, "version", "later")
    node = await mesh.start("node", online=False)
    assert node.status().malformed == 0
    assert [each.name for each in node.projections.list().items] == ["total"]


async def deliver(rng, writer, alice, items):
    """Some of those that can be erased then are."""
    items, every = [], list(items)
    for post in every:
        if post.stream == "kith.recalls":
            with suppress(StoreFailed):  # a spoiled one is sent on, but is never an event
                await writer.store.write(post)
        else:
            items.append(post)
    events = await writer.store.write(*items)
    written = zip(items, events, strict=True)
    erased = [Erasure(p.channel, e) for p, e in written if p.erasable and rng.random() < 0.3]
    await writer.store.write(*erased)
    await level(writer, alice)


async def follow_news(node):
    notices = aiter(node.news.follow("0"))
    last = await chat(node, "self", "the end")
    while (await anext(notices)).data.get("id") != last.id:
        pass


async def lived_in(mesh, monkeypatch):
    """A household that has used every feature. A spoiled path stays within its folder."""
    monkeypatch.chdir(mesh.directory)
    alice, phone, bob, carol = await household(mesh)
    await live(alice, bob, carol, mesh.directory)
    await level(alice, phone)
    return alice, phone, bob, carol


async def broken(node, before):
    """The routes that fail, and did not before."""
    now = await read_everything(node)
    return {
        path: said
        for path, said in now.items()
        if said[0] >= 500 > before.get(path, (0,))[0]
        or (said[0] == 400 != before.get(path, (0,))[0])
    }


def errors(caplog):
    return [each.message for each in caplog.records if each.levelno >= logging.ERROR]


@pytest.mark.parametrize("id", ["é\0\n", "x" * 5000, "../x"], ids=["nul", "long", "path"])
async def test_a_vault_or_agent_whose_id_could_not_be_stored_is_ignored(mesh, id, caplog):
    alice, bob = await mesh.friends("alice", "bob")
    await alice.vault.use(mesh.directory / "notes")
    helper = alice.services[Agents].acting((await alice.agents.add("helper", chat=["bob"])).token)
    for register in (alice.services[Vault].settings.vaults, alice.services[Agents].roster.agents):
        ((name, value),) = register.all.items()
        body = [name, value.model_dump(mode="json") | {"id": id}]
        await alice.store.write(Post(Channel.own(alice.address), register.stream, "set", body))
    await chat(bob, "alice", "hello")
    await level(alice, bob)
    assert (await alice.vault.scan()).state == "ready"
    assert len(await mail(helper)) == 1
    assert (alice.status().malformed, errors(caplog)) == (2, [])


@pytest.mark.slow
@pytest.mark.parametrize("part", range(PARTS))
async def test_an_extreme_value_in_any_field_breaks_nothing(mesh, part, caplog, monkeypatch):
    rng = random.Random(part)
    alice, phone, bob, _ = await lived_in(mesh, monkeypatch)
    sound, before = samples(alice), await read_everything(alice)
    for turn in range(part, TURNS, PARTS):

        def spoil(_, body, turn=turn):
            every = [*extremes(body)] or [body]
            return every[turn % len(every)]

        for writer in (phone, bob):
            await deliver(rng, writer, alice, posts(rng, writer, alice, sound, spoil))
        assert await broken(alice, before) == {}
    await follow_news(alice)
    assert errors(caplog) == []


@pytest.mark.parametrize(
    ("seed", "rounds"),
    [(0, 1), *(pytest.param(n, 12, marks=pytest.mark.slow) for n in range(1, 4))],
)
async def test_spoiled_events_in_every_stream_break_nothing(
    mesh, seed, rounds, caplog, monkeypatch
):
    rng = random.Random(seed)
    alice, phone, bob, carol = await lived_in(mesh, monkeypatch)
    sound, before = samples(alice), await read_everything(alice)
    assert own_streams(alice) - {stream for stream, *_ in sound} == set(), "give it a sample"
    was_malformed = dict(alice.status()).get("malformed")

    await deliver(rng, phone, alice, posts(rng, phone, alice, sound, lambda _, body: body))
    for writer in (phone, bob, carol):
        junk = [
            p
            for _ in range(4)
            for p in posts(rng, writer, alice, sound, lambda *_: rng.choice(JUNK))
        ]
        await deliver(rng, writer, alice, junk)
    for _ in range(rounds):
        for writer in (phone, bob, carol):
            await deliver(rng, writer, alice, posts(rng, writer, alice, sound))
        assert await broken(alice, before) == {}
    await follow_news(alice)
    count = alice.status().malformed
    assert (was_malformed, count > 100) == (0, True)

    await mesh.stop(alice)
    alice = await mesh.start("alice", api="127.0.0.1:0")
    await alice.store.settle()
    assert await broken(alice, before) == {}
    assert alice.status().malformed >= count
    assert (await alice.logs.verify()).ok
    assert errors(caplog) == []
