from contextlib import suppress

import pytest
import trio

from kithmesh.api import Conflict, Forbidden, Invalid, NewEvent, NotFound
from kithmesh.api.testing import open_mesh


def bodies(page):
    return [event.body for event in page.items]


def batch(*values, type="t"):
    return [NewEvent(type=type, body=value) for value in values]


async def test_a_stream_belongs_to_its_channel_and_stays_out_of_messages():
    async with open_mesh("alice", "bob", "carol") as mesh:
        alice, bob, carol = mesh.nodes
        mesh.partition(alice)
        await alice.streams.append("notes", "t", "mine")
        shared = await alice.streams.append("notes", "chat", {"text": "needle"}, in_="bob")
        assert (shared.state, shared.stream, shared.to) == ("queued", "notes", bob.address)
        mesh.heal()
        await mesh.settle()
        assert (await alice.streams.read("notes", in_="bob")).items == (
            await bob.streams.read("notes", in_="alice")
        ).items
        assert alice.messages.get(shared.id).state == "delivered"
        assert bodies(await alice.streams.read("notes")) == ["mine"]
        assert (
            bodies(await bob.streams.read("notes"))
            == bodies(await carol.streams.read("notes", in_="alice"))
            == []
        )
        assert [(s.name, s.position) for s in bob.streams.list(in_="alice").items] == [("notes", 1)]
        pages = (
            await bob.messages.inbox(),
            bob.messages.conversation("alice"),
            bob.messages.recent(),
            await bob.messages.search("needle"),
        )
        assert [page.items for page in pages] == [[]] * 4


async def test_a_batch_is_all_or_nothing_and_a_key_makes_it_once():
    async with open_mesh("alice") as mesh:
        streams = mesh["alice"].streams
        for bad in (
            batch(1, float("nan")),
            batch(1) + batch(2, type="kith.x"),
            batch(1, "x" * 2**20),
        ):
            with pytest.raises(Invalid, match="item 1") as refused:
                await streams.append_batch("s", bad)
            assert refused.value.item == 1
        for name in ("", "kith.contacts", "a/b", "x" * 129, "\n"):
            with pytest.raises(Invalid):
                await streams.append(name, "t", 1)
        for _ in range(2):
            await streams.append_batch("s", batch(1, 1), idempotency_key="k")
            await streams.append("s", "t", 2, idempotency_key="k")
            await streams.append("other", "t", 3, idempotency_key="k")
        with pytest.raises(Conflict):
            await streams.append("s", "t", "different", idempotency_key="k")
        assert [bodies(await streams.read(name)) for name in ("s", "other")] == [[1, 1, 2], [3]]


async def test_of_those_who_expect_one_position_exactly_one_wins():
    async with open_mesh("alice", "bob") as mesh:
        alice, bob = mesh.nodes
        won = []

        async def attempt(n):
            try:
                won.append(
                    await alice.streams.append(
                        "s", "t", n, in_="bob", expected=0, idempotency_key=str(n)
                    )
                )
            except Conflict as error:
                assert "position 1, not 0" in str(error)

        async with trio.open_nursery() as nursery:
            for n in range(10):
                nursery.start_soon(attempt, n)
        (winner,) = won
        await attempt(winner.body)
        assert won[1].id == winner.id

        await bob.streams.append("s", "t", "bob's", in_="alice")
        await alice.streams.erase("s", winner.id)
        await mesh.settle()
        with pytest.raises(Conflict):
            await alice.streams.append_batch("s", batch(1), in_="bob", expected=1)
        await alice.logs.rebuild()
        await alice.streams.append_batch("s", batch(1), in_="bob", expected=2)


async def test_an_expected_position_is_exact_beside_plain_appends():
    async with open_mesh("alice") as mesh:
        streams = mesh["alice"].streams

        async def plain():
            for _ in range(20):
                await streams.append("s", "plain", None)
                await trio.sleep(0.001)

        async def careful():
            for _ in range(60):
                position = (await streams.read("s", limit=1)).position
                with suppress(Conflict):
                    await streams.append("s", "careful", position, expected=position)

        async with trio.open_nursery() as nursery:
            for task in (plain, plain, careful, careful):
                nursery.start_soon(task)
        events = (await streams.read("s", limit=1000)).items
        careful_ones = [
            (n, event.body) for n, event in enumerate(events) if event.type == "careful"
        ]
        assert careful_ones and all(n == expected for n, expected in careful_ones)


async def test_history_is_in_one_order_everywhere_and_a_cursor_misses_no_late_event():
    async with open_mesh("alice", "bob") as mesh:
        alice, bob = mesh.nodes
        mesh.partition(bob)
        await bob.streams.append("s", "odd", "late", in_="alice")
        for n in range(4):
            await alice.streams.append("s", "odd" if n % 2 else "even", n, in_="bob")
        first = await alice.streams.read("s", in_="bob", limit=2)
        mesh.heal()
        await mesh.settle()
        second = await alice.streams.read("s", in_="bob", after=first.next)
        assert (bodies(first), bodies(second), second.next) == ([0, 1], [2, 3], None)
        assert bodies(await alice.streams.read("s", in_="bob", after=second.cursor)) == ["late"]
        for node, peer in ((alice, "bob"), (bob, "alice")):
            assert bodies(await node.streams.read("s", in_=peer)) == ["late", 0, 1, 2, 3]
            assert bodies(await node.streams.read("s", in_=peer, type="odd", order="desc")) == [
                3,
                1,
                "late",
            ]
        for cursor in ("x", "1.zz", "999999", ".", ""):
            with pytest.raises(Invalid, match="cursor"):
                await alice.streams.read("s", after=cursor)


async def test_following_gives_history_news_and_erasures():
    async with open_mesh("alice", "bob") as mesh:
        alice, bob = mesh.nodes
        old = await bob.streams.append("s", "t", "old", in_="alice")
        await mesh.settle()
        stream = alice.streams.follow("s", in_="bob", type="t")
        assert (await anext(stream)).body == "old"
        await bob.streams.append_batch("s", batch("other", type="u") + batch("new"), in_="alice")
        assert (await anext(stream)).body == "new"
        with pytest.raises(Forbidden):
            await alice.streams.erase("s", old.id)
        with pytest.raises(NotFound):
            await bob.streams.erase("another", old.id)
        await bob.streams.erase("s", old.id[:8])
        erased = await anext(stream)
        assert (erased.id, erased.erased, erased.body) == (old.id, True, None)
        await stream.aclose()


async def test_an_event_that_moves_behind_the_cursor_is_not_missed():
    async with open_mesh("alice", "alice/phone") as mesh:
        laptop, phone = mesh.nodes
        mesh.partition(phone)
        await phone.streams.append("s", "t", "twice", idempotency_key="k")
        await laptop.streams.append("s", "t", "first")
        await laptop.streams.append("s", "t", "twice", idempotency_key="k")
        pages = [await laptop.streams.read("s", limit=1)]
        mesh.heal()
        await mesh.settle()
        for _ in range(2):
            pages.append(await laptop.streams.read("s", after=pages[-1].cursor))
        assert [body for page in pages for body in bodies(page)] == ["first", "twice"]
