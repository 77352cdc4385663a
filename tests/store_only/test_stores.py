"""What nodes that are only a store can do with each other, and with whole nodes."""

import io
import subprocess
import sys

import pytest

from kithmesh.api import Invalid, join_device, open_node, open_store, restore, tool
from kithmesh.api.testing import open_mesh

from ..fixtures.everything import eventually
from ..helpers import until
from ..mesh import chat, texts
from .helpers import befriend, inbox, settled_store, store_at


async def numbers(node, in_="self", count=0):
    page = await eventually(
        lambda: node.streams.read("n", in_=in_), lambda p: len(p.items) >= count
    )
    return [event.body for event in page.items]


async def test_two_stores_invite_each_other_sync_and_edit_a_rooms_document(tmp_path):
    async with store_at(tmp_path / "alice") as alice, store_at(tmp_path / "bob") as bob:
        await befriend(alice, bob)
        await alice.streams.append("n", "added", 1, in_="bob")
        assert await numbers(bob, "alice", 1) == [1]
        room = await alice.rooms.create("trip", ["bob"])
        async with alice.documents.edit(room) as doc:
            doc["todo"] = ["tent"]
        await until(lambda: bob.rooms.list().items)
        await eventually(lambda: bob.documents.get(room.id), lambda doc: doc.value)
        await bob.documents.patch(room.id, [{"op": "append", "path": ["todo"], "value": "map"}])
        await eventually(lambda: alice.documents.get(room), lambda doc: "map" in doc.value["todo"])
        assert alice.status().crashes == bob.status().crashes == []


@pytest.mark.slow
async def test_a_store_passes_on_the_messages_and_files_of_its_room():
    async with open_mesh("alice", "carol") as mesh:
        alice, carol, hub = *mesh.nodes, await mesh.add("hub", store=True)
        mesh.wire((alice, hub), (hub, carol))
        room = await hub.rooms.create("trip", ["alice", "carol"])
        await mesh.settle()
        file = await alice.files.add(b"a map", name="map.txt")
        await chat(alice, room.id, "here", attachments=[file])
        await mesh.settle()
        assert await inbox(carol) == ["here"]
        assert [piece async for piece in carol.files.read(file.id)] == [b"a map"]


@pytest.mark.slow
async def test_stores_that_are_never_online_together_use_a_store_as_their_mailbox(tmp_path):
    async with store_at(tmp_path / "box") as box:
        async with store_at(tmp_path / "alice") as alice:
            await alice.mailboxes.use((await box.mailboxes.serve()).link)
            await alice.mailboxes.sync()
            link = (await alice.contacts.invite()).link
        async with store_at(tmp_path / "bob") as bob:
            await bob.contacts.add(link, "alice")
            await bob.streams.append("n", "added", 1, in_="alice")
            await bob.mailboxes.sync()
        async with store_at(tmp_path / "alice") as alice:
            await until(lambda: alice.contacts.list().items)
            assert await numbers(alice, bob.address, 1) == [1]


async def test_a_store_links_a_device(tmp_path):
    async with store_at(tmp_path / "alice") as alice:
        await alice.streams.append("n", "added", 1)
        await join_device((await alice.devices.link()).link, tmp_path / "laptop", name="laptop")
        async with store_at(tmp_path / "laptop") as laptop:
            assert await numbers(laptop, count=1) == [1]


async def test_what_a_store_was_sent_is_in_the_inbox_of_its_restored_backup(tmp_path):
    async with (
        store_at(tmp_path / "alice", online=False) as alice,
        open_node(tmp_path / "bob", api=None, online=False) as bob,
    ):
        await alice.contacts.add(bob.identity.get().card, "bob")
        await bob.contacts.add(alice.identity.get().card, "alice")
        await alice.streams.append("n", "added", 1, in_="bob")
        await chat(bob, "alice", "hello")
        for sender, receiver in ((bob, alice), (alice, bob)):
            bundle = b"".join(await sender.bundles.export(receiver.address))
            await receiver.bundles.import_(io.BytesIO(bundle))
        assert await numbers(bob, "alice") == [1]
        backup, phrase = b"".join([piece async for piece in alice.back_up()]), alice.phrase()
    await restore(phrase, tmp_path / "again", file=io.BytesIO(backup))
    async with settled_store(tmp_path / "again") as alice:
        assert await numbers(alice, "bob") == [1]
    async with open_node(tmp_path / "again", api=None, online=False) as alice:
        assert await inbox(alice) == ["hello"]
        assert len(texts(alice.messages.conversation("bob"))) == 2, "the reply is not repeated"


def test_a_store_refuses_tools():
    with pytest.raises(Invalid, match="runs no tools"):
        open_store(tools=[tool(lambda: None, name="nothing")])


PROGRAM = """
import io, sys, trio
from kithmesh.api import Client, join_device, open_store, restore
from kithmesh.api.testing import open_mesh

def use(home):
    with Client(home) as client:
        client.streams.append("n", "added", 1, in_="bob")
        client.projections.declare("count", {"stream": "n", "kind": "count"})
        client.documents.get(client.rooms.create("trip", ["bob"]).id)
        assert client.logs.verify().ok and client.logs.compact().entries
        assert client.status().crashes == []

async def main():
    async with open_store("alice") as alice, open_store("bob") as bob:
        await alice.contacts.add((await bob.contacts.invite()).link, "bob")
        await trio.to_thread.run_sync(use, "alice")
        await join_device((await alice.devices.link()).link, "laptop")
        backup = io.BytesIO(b"".join([piece async for piece in alice.back_up()]))
        await restore(alice.phrase(), "again", file=backup, card=bob.identity.get().card)
    async with open_mesh() as mesh:
        await mesh.add("carol", store=True)
        await mesh.restart("carol")

trio.run(main)
print(*sys.modules)
"""


@pytest.mark.slow
def test_a_store_in_use_imports_nothing_of_the_later_groups(tmp_path):
    done = subprocess.run(
        [sys.executable, "-c", PROGRAM], cwd=tmp_path, capture_output=True, text=True, timeout=100
    )
    assert done.returncode == 0, done.stderr
    modules = done.stdout.split()
    groups = {name.split(".")[2] for name in modules if name.startswith("kithmesh.features.")}
    assert groups == {"contract", "core", "network", "data"} and "fastapi" in modules
