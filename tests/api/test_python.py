import inspect
import json
import subprocess
import sys
from io import BytesIO

import pytest
import trio

from kithmesh.api import (
    Client,
    Invalid,
    NotFound,
    Outgoing,
    StoreFailed,
    TooLarge,
    Unavailable,
    open_node,
)
from kithmesh.base.errors import NewerFormat

from ..mesh import texts, wait_for


async def test_the_example_of_the_readme(tmp_path):
    async with open_node(tmp_path / "alice") as host, open_node(tmp_path / "bob") as node:
        link = (await host.contacts.invite()).link
        alice = await node.contacts.add(link, alias="alice")
        await node.messages.send(alice, "chat", {"text": "hello"})
        async for message in host.messages.follow():
            await host.messages.send(message.author, "chat", {"text": "hi"}, in_reply_to=message.id)
            break
        async for reply in node.messages.follow():
            assert (reply.body, reply.in_reply_to) == ({"text": "hi"}, message.id)
            break


async def test_an_error_leaves_the_block_as_itself_and_frees_the_home(tmp_path):
    for _ in range(2):
        with pytest.raises(NotFound):
            async with open_node(tmp_path) as node:
                with pytest.raises(Unavailable, match="already using"):
                    async with open_node(tmp_path):
                        pass
                await node.messages.send("nobody", "chat", {})


async def test_a_program_with_an_open_node_has_clients_beside_it(tmp_path):
    async with open_node(tmp_path) as node:
        with await trio.to_thread.run_sync(Client, tmp_path) as client:
            sent = await trio.to_thread.run_sync(client.messages.send, "self", "note", [1])
        assert node.messages.get(sent.id) == sent
        for part in (
            "identity",
            "contacts",
            "messages",
            "presence",
            "logs",
            "bundles",
            "network",
            "news",
            "streams",
            "projections",
            "reactors",
            "rooms",
            "documents",
            "devices",
            "files",
            *("tools", "tasks", "agents", "engines", "approvals", "introductions", "audit"),
        ):
            for name, method in inspect.getmembers(getattr(client, part), inspect.ismethod):
                if not name.startswith("_"):
                    twin = getattr(getattr(node, part), name)
                    assert [*inspect.signature(method).parameters] == [
                        *inspect.signature(twin).parameters
                    ]
    with pytest.raises(Unavailable, match="kith up"):
        Client(tmp_path)


def test_the_client_holds_a_conversation(person, monkeypatch):
    monkeypatch.setenv("ALL_PROXY", "http://127.0.0.1:1")
    with Client(person("alice").up().home) as alice, Client(person("bob").up().home) as bob:
        alice.identity.rename("alice")
        contact = bob.contacts.add(alice.contacts.invite().link)
        batch = [Outgoing(to="alice", type="chat", body={"text": text}) for text in ("one", "two")]
        one, _ = bob.messages.send_batch(batch, idempotency_key="k")
        stream = alice.messages.follow()
        assert texts([next(stream), next(stream)]) == ["one", "two"]
        reply = alice.messages.send(one.author, "chat", {"text": "three"}, in_reply_to=one.id)
        assert next(n for n in bob.news.follow("0") if n.kind == "message").data["id"] == reply.id
        assert texts(bob.messages.thread(one.id)) == ["one", "three"]
        assert texts(bob.messages.conversation(contact, order="desc", limit=1)) == ["three"]
        assert bob.messages.mark_read(contact) == 0
        wait_for(lambda: alice.messages.get(reply.id).state == "delivered")
        assert alice.bundles.import_(BytesIO(b"".join(bob.bundles.export(contact)))).new == 0
        device = bob.identity.get().device
        assert bob.logs.proof(device, old_size=1).checkpoint == bob.logs.checkpoint(device)
        assert bob.logs.entries(device, limit=1).items[0].index == 0
        for error, body, to in [
            (NotFound, 1, "carol"),
            (TooLarge, "x" * 2**20, "alice"),
            (Invalid, {1}, "alice"),
            (Invalid, {1: 2}, "alice"),
        ]:
            with pytest.raises(error):
                bob.messages.send(to, "t", body)


@pytest.mark.parametrize(
    ("name", "content", "error", "says"),
    [
        ("device.key", "{", StoreFailed, "device.key is damaged"),
        ("device.key", '{"version": 2}', NewerFormat, "upgrade"),
        ("settings.json", '{"listen": 5}', StoreFailed, "settings.json is damaged"),
        ("logs.mdb", "garbage" * 5000, StoreFailed, "logs.mdb"),
    ],
    ids=range(4),
)
async def test_a_damaged_file_is_named_and_left_alone(tmp_path, name, content, error, says):
    async with open_node(tmp_path, api=None):
        pass
    (tmp_path / name).write_text(content)
    with pytest.raises(error, match=says):
        async with open_node(tmp_path, api=None):
            pass
    assert (tmp_path / name).read_text() == content


WATCHED_NODES = """
import json, sys, trio
from kithmesh.api import open_node

reached = []
outward = ("socket.connect", "socket.sendto", "socket.sendmsg")
sys.addaudithook(lambda event, given: event in outward and reached.append("%s:%d" % given[1]))

async def main():
    async with open_node("alice") as alice, open_node("bob") as bob:
        await bob.contacts.add((await alice.contacts.invite()).link, "alice")
        await bob.messages.send("alice", "chat", {"text": "hello"})
        await alice.messages.inbox(wait=30)
        print(json.dumps([reached, [*alice.status().endpoints, *bob.status().endpoints]]))

trio.run(main)
"""


def test_a_node_reaches_out_to_its_contacts_and_nobody_else(tmp_path):
    """Rule 17."""
    reached, contacts = json.loads(
        subprocess.check_output([sys.executable, "-c", WATCHED_NODES], cwd=tmp_path)
    )
    assert reached and set(reached) <= set(contacts)
