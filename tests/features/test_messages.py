import copy
from functools import partial

import pytest
import trio
import trio.testing

from kithmesh.api import Conflict, Forbidden, Invalid, NotFound, Outgoing, TooLarge
from kithmesh.base.progress import Job
from kithmesh.features.contract import pages

from ..helpers import files_holding, until
from ..mesh import chat, level, texts


@pytest.fixture
async def pair(mesh):
    return await mesh.friends("alice", "bob")


ENVELOPES = [
    ("chat", {"text": "hello"}),
    ("tool.invoke", {"name": "add", "args": {"a": 1, "b": 2.5}}),
    ("tool.result", {"ok": False, "value": None, "error": "no"}),
    ("task.request", {"title": "Review", "description": "Chapter 2"}),
    ("task.result", {"status": "done", "payload": [1, 2]}),
    ("presence", {"status": "away", "capabilities": ["add"]}),
    ("ack", {}),
    ("天気.report", [None, True, 10**30, "🌧"]),
    ("x-nothing", None),
    ("chat", "not the usual shape"),
]


async def test_every_type_is_carried_and_only_acks_and_presence_are_left_out(pair):
    alice, bob = pair
    sent = [await bob.messages.send("alice", type, body) for type, body in ENVELOPES]
    await level(alice, bob)
    assert [(m.type, m.body) for m in (alice.messages.get(each.id) for each in sent)] == ENVELOPES
    shown = [pair for pair in ENVELOPES if pair[0] not in ("ack", "presence")]
    # Alice's node answers the call of a tool that she does not have.
    for page in (alice.messages.conversation("bob"), await alice.messages.inbox()):
        assert [(m.type, m.body) for m in page.items if m.author == bob.address] == shown
    assert alice.messages.conversation("bob") == bob.messages.conversation("alice")
    assert {(m.author, m.to) for m in sent} == {(bob.address, alice.address)}


async def test_a_refused_message_changes_nothing(pair):
    alice, _ = pair
    note = await chat(alice, "self", "a note")
    before = dict(alice.store.logs.heads)
    for error, arguments, options in [
        (Invalid, ("bob", "kith.contacts", {}), {}),
        (Invalid, ("bob", "", {}), {}),
        (Invalid, ("bob", "\x1b[2J", {}), {}),
        (NotFound, ("carol", "chat", {}), {}),
        (NotFound, ("bob", "chat", {}), {"in_reply_to": "f" * 64}),
        (Invalid, ("bob", "chat", {}), {"in_reply_to": note.id}),
        (TooLarge, ("bob", "chat", {"text": "x" * 2**20}), {}),
    ]:
        with pytest.raises(error):
            await alice.messages.send(*arguments, **options)
    with pytest.raises(NotFound, match="item 1"):
        await alice.messages.send_batch(
            [Outgoing(to=to, type="t", body=1) for to in ("bob", "carol")]
        )
    assert alice.store.logs.heads == before


async def test_a_retry_is_one_message(pair):
    alice, bob = pair
    batch = [Outgoing(to="bob", type="chat", body={"text": "same"})] * 2
    for _ in range(2):
        await chat(alice, "bob", "once", idempotency_key="k")
        await alice.messages.send_batch(batch, idempotency_key="k")
    with pytest.raises(Conflict):
        await chat(alice, "bob", "different", idempotency_key="k")
    await level(alice, bob)
    assert texts(await bob.messages.inbox()) == ["once", "same", "same"]


async def test_one_ack_covers_all_before_it_and_is_never_acked(pair):
    alice, bob = pair
    alice.network.pause()
    sent = [await chat(alice, "bob", str(n)) for n in range(50)]
    assert {alice.messages.get(m.id).state for m in sent} == {"queued"}
    sizes = [node.store.logs.checkpoint(node.store.logs.own).size for node in pair]
    alice.network.resume()
    await level(alice, bob)
    assert {alice.messages.get(m.id).state for m in sent} == {"delivered"}
    await bob.logs.rebuild()
    await level(alice, bob)
    assert [node.store.logs.checkpoint(node.store.logs.own).size for node in pair] == [
        sizes[0],
        sizes[1] + 1,
    ]


def every_page(fetch, limit):
    items, after = [], None
    for _ in range(100):
        page = fetch(after=after, limit=limit)
        items += page.items
        if (after := page.next) is None:
            return items
    raise AssertionError("the pages never end")


async def test_pages_in_both_directions_lose_and_repeat_nothing(pair, monkeypatch):
    alice, _ = pair
    sent = [(await chat(alice, "bob", f"{n:0100}")).id for n in range(10)]
    for limit in (1, 3, 5, 10, 11):
        for order, expected in (("asc", sent), ("desc", sent[::-1])):
            items = every_page(partial(alice.messages.conversation, "bob", order=order), limit)
            assert [m.id for m in items] == expected
        assert [m.id for m in every_page(alice.messages.recent, limit)] == sent[::-1]
    assert alice.messages.conversation("bob", limit=10).next is None
    monkeypatch.setattr(pages, "MAX_PAGE_BYTES", 300)
    assert len(alice.messages.conversation("bob").items) == 3
    assert [m.id for m in every_page(partial(alice.messages.conversation, "bob"), 100)] == sent


async def test_a_thread_is_the_whole_tree_from_any_of_its_messages(pair):
    """root - a - aa
    \\- b"""
    alice, bob = pair
    root = await chat(alice, "bob", "root")
    await chat(alice, "bob", "unrelated")
    await level(alice, bob)
    a = await chat(bob, "alice", "a", in_reply_to=root.id[:9])
    b = await chat(bob, "alice", "b", in_reply_to=root.id)
    await chat(bob, "alice", "aa", in_reply_to=a.id)
    await bob.messages.erase(a.id)
    await level(alice, bob)
    thread = alice.messages.thread(b.id)
    assert (thread.root, thread) == (root.id, bob.messages.thread(root.id))
    assert [*zip(texts(thread), [m.depth for m in thread.items], strict=True)] == [
        ("root", 0),
        (None, 1),
        ("aa", 2),
        ("b", 1),
    ]
    assert every_page(partial(alice.messages.thread, root.id), 1) == thread.items


@pytest.mark.slow
async def test_a_long_chain_of_replies_is_still_a_thread(mesh):
    node = await mesh.start("node", online=False)
    last = await chat(node, "self", "0")
    for n in range(1100):
        last = await chat(node, "self", str(n), in_reply_to=last.id)
    assert every_page(partial(node.messages.thread, last.id), 1000)[-1].depth == 1100


async def test_a_message_that_comes_late_is_unread_though_it_sorts_early(pair):
    alice, bob = pair

    def unread():
        listed = alice.messages.conversation("bob", unread=True)
        newest_first = alice.messages.conversation("bob", unread=True, order="desc")
        assert newest_first.items == listed.items[::-1]
        assert alice.messages.conversations().items[0].unread == len(listed.items)
        return texts(listed)

    one, two, _ = [await chat(bob, "alice", text) for text in ("one", "two", "three")]
    await level(alice, bob)
    assert unread() == ["one", "two", "three"]
    assert await alice.messages.mark_read("bob", up_to=two.id) == 1
    await bob.messages.erase(one.id)
    await level(alice, bob)
    assert unread() == ["three"]

    bob.network.pause()
    late = await chat(bob, "alice", "late")
    await chat(alice, "bob", "mine")
    assert await alice.messages.mark_read("bob") == 0
    bob.network.resume()
    await level(alice, bob)
    assert texts(alice.messages.conversation("bob"))[-2:] == ["late", "mine"]
    assert unread() == ["late"]
    await bob.messages.erase(late.id)
    await level(alice, bob)
    assert unread() == []


@pytest.mark.parametrize("delivered_first", [True, False])
async def test_erasing_removes_a_message_from_views_search_and_files_on_both_sides(
    pair, delivered_first
):
    alice, bob = pair
    if not delivered_first:
        alice.network.pause()
    secret = await chat(alice, "bob", "xylophone password")
    await chat(alice, "bob", "another password")
    ciphertext = next(
        e.payload for _, e in alice.store.logs.scan(alice.store.logs.own) if e.erasable
    )
    if delivered_first:
        await level(alice, bob)
        assert len((await bob.messages.search("password")).items) == 2
        with pytest.raises(Forbidden):
            await bob.messages.erase(secret.id)
    for _ in range(2):
        assert (await alice.messages.erase(secret.id)).erased
    alice.network.resume()
    await level(alice, bob)
    assert alice.messages.conversation("bob") == bob.messages.conversation("alice")
    assert texts(await bob.messages.inbox()) == ["another password"]
    for node, peer in ((alice, "bob"), (bob, "alice")):
        assert node.messages.get(secret.id).body is None
        assert texts(node.messages.conversation(peer)) == [None, "another password"]
        assert (
            texts(await node.messages.search("password"))
            == texts(node.messages.recent())
            == ["another password"]
        )
        assert (await node.logs.verify()).ok
        await node.logs.compact()
        assert files_holding(node.store.directory, b"xylophone") == []
        assert files_holding(node.store.directory, ciphertext) == []
        assert node.status().waiting == 0


async def test_following_sees_each_message_once_from_when_the_node_opened(pair):
    alice, bob = pair
    await chat(bob, "alice", "before")
    await level(alice, bob)
    seen = []
    async with trio.open_nursery() as nursery:
        nursery.start_soon(chat, bob, "alice", "after")
        async for message in alice.messages.follow():
            seen.append(message)
            if len(seen) == 2:
                break
    assert texts(seen) == ["before", "after"]


async def test_presence_reaches_direct_contacts_present_and_future(mesh):
    alice, bob = await mesh.friends("alice", "bob")
    await alice.presence.set("away", ["translate"])
    carol, stranger = await mesh.start("carol"), await mesh.start("stranger")
    await carol.contacts.add((await alice.contacts.invite()).link)
    await stranger.contacts.add(alice.identity.get().card)

    def seen(node):
        return [(p.online, p.status, p.capabilities) for p in node.presence.list().items]

    await until(lambda: seen(bob) == seen(carol) == [(True, "away", ["translate"])])
    await alice.messages.send("bob", "presence", {"status": 5})
    await level(alice, bob, carol, stranger)
    assert seen(stranger) == [(True, None, [])]
    await mesh.stop(alice)
    await until(lambda: seen(bob) == [(False, "away", ["translate"])])


async def test_a_message_that_a_rebuild_is_first_to_see_reaches_the_inbox(pair, monkeypatch):
    """With tiny steps it is admitted before the rebuild has learned who the contacts are."""
    alice, bob = pair
    sent = await alice.messages.send_batch([Outgoing(to="self", type="t", body=1)] * 50)
    assert [message.body for message in copy.copy(sent)] == [1] * 50
    monkeypatch.setattr("kithmesh.store.projections.engine.STEP_WORK", 2)
    async with trio.open_nursery() as nursery, alice.store.engine.exclusive():
        nursery.start_soon(alice.store.engine.rebuild, Job("rebuild", 0))
        await trio.testing.wait_all_tasks_blocked()
        await chat(bob, "alice", "meanwhile")
        await until(lambda: alice.status().lag)
    assert texts(await alice.messages.inbox()) == ["meanwhile"]


async def test_an_erased_messages_key_stays_used_after_a_rebuild(pair):
    alice, _ = pair
    await alice.messages.erase((await chat(alice, "bob", "one", idempotency_key="k")).id)
    await alice.logs.rebuild()
    with pytest.raises(Conflict):
        await chat(alice, "bob", "another", idempotency_key="k")
