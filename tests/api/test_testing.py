import pytest

from kithmesh.api import Invalid
from kithmesh.api.testing import open_mesh

from ..mesh import chat, texts


async def test_partitions_hold_until_healed_and_no_socket_is_used(monkeypatch):
    monkeypatch.setattr("trio.open_tcp_stream", None)
    async with open_mesh("alice", "bob", "carol") as mesh:
        alice, bob, carol = mesh.nodes

        async def inboxes():
            await mesh.settle()
            return [texts(await node.messages.inbox()) for node in (bob, carol)]

        mesh.partition([alice, "bob"])
        for name in ("bob", "carol"):
            await chat(alice, name, "one")
        assert await inboxes() == [["one"], []]
        mesh.partition(alice, bob, carol)
        await chat(alice, "bob", "two")
        assert await inboxes() == [["one"], []]
        mesh.heal()
        assert await inboxes() == [["one", "two"], ["one"]]
        await carol.contacts.update("alice", trust="blocked")
        await chat(alice, "carol", "three")
        assert (await inboxes())[1] == ["one"]
        with pytest.raises(Invalid, match="not a running node"):
            mesh.partition("dave")
    assert not alice.store.directory.exists()
