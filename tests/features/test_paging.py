"""A list that changes between two of its pages."""

import pytest

from kithmesh.api import Invalid
from kithmesh.api.testing import open_mesh

from ..mesh import chat, texts

ROOMS = [f"room {n}" for n in range(5)]


@pytest.mark.parametrize("moved", ROOMS)
async def test_conversations_come_once_each_whichever_gets_a_message(moved):
    async with open_mesh("alice") as mesh:
        alice = mesh["alice"]
        for name in reversed(ROOMS):
            await alice.rooms.create(name)
            await chat(alice, name, "first")
        first = alice.messages.conversations(limit=2)
        await chat(alice, moved, "second")
        alice = await mesh.restart(alice)
        rest = alice.messages.conversations(after=first.next)
        assert [each.alias for each in first.items + rest.items] == ROOMS
        assert texts([each.last for each in rest.items]) == [
            "second" if name == moved else "first" for name in ROOMS[2:]
        ]
        assert alice.messages.conversations().items[0].alias == moved


async def test_a_list_goes_on_after_the_items_of_a_page_are_removed():
    async with open_mesh("alice") as mesh:
        projections = mesh["alice"].projections
        names = ["a", "b,c", "d%2Ce", "f", "g"]
        for name in names:
            await projections.declare(name, {"stream": "s", "kind": "count"})
        dropped, after = [], None
        for _ in range(3):
            page = projections.list(after=after, limit=2)
            dropped += [(await projections.drop(each.name)).name for each in page.items]
            after = page.next
        assert (dropped, after) == (names, None)


async def test_a_ranking_keeps_its_order_from_page_to_page():
    async with open_mesh("alice", "bob") as mesh:
        alice, bob = mesh.nodes
        await bob.posts.publish("One", topics=["a", "b", "c", "d"])
        await mesh.settle()
        first = alice.explore.topics(limit=2)
        await bob.posts.publish("Two", topics=["d"])
        await mesh.settle()
        rest = alice.explore.topics(after=first.next)
        assert [each.topic for each in first.items + rest.items] == ["a", "b", "c", "d"]
        assert alice.explore.topics().items[0].topic == "d"
        with pytest.raises(Invalid, match="cursor"):
            alice.explore.topics(after="nonsense.2")
