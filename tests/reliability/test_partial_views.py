"""Views that are made again from damaged logs lack events. No answer may pass for a whole one."""

import pytest

from kithmesh.api import StoreFailed

from ..mesh import chat, level, texts
from .healing import NAMED, healed, payload_in, run_between, send_many, spoil


async def test_messages_are_refused_by_name_and_then_come_once_each(mesh):
    bob, alice, carol = await mesh.friends("bob", "alice", "carol")
    said = await send_many(alice, "bob", 20)
    await level(alice, bob)
    await chat(carol, "bob", "hello")
    await level(alice, bob, carol)
    before = await bob.messages.inbox()
    last = before.items[-2]
    alice.network.pause()
    payload = payload_in(bob, run_between(alice, bob))
    await mesh.stop(bob)
    spoil(bob, payload)
    (bob.store.directory / "views.mdb").unlink()
    bob = await mesh.start("bob")
    messages = bob.messages

    for ask in (messages.recent, messages.conversations, messages.requests):
        with pytest.raises(StoreFailed, match=NAMED):
            ask()
    for find in (messages.get, messages.thread):
        with pytest.raises(StoreFailed, match=NAMED):
            find(last.id)
    with pytest.raises(StoreFailed, match=NAMED):
        await messages.search("m19")
    with pytest.raises(StoreFailed, match=NAMED):
        await messages.inbox()

    # What the damage does not touch goes on.
    await chat(carol, "bob", "again")
    assert texts(await messages.inbox(after=before.next, wait=30)) == ["again"]
    assert texts(await messages.search("hello", peer="carol")) == ["hello"]

    alice.network.resume()
    await healed(bob)
    await level(alice, bob, carol)
    assert texts(await messages.inbox()) == [*said, "hello", "again"]
    assert texts(await messages.inbox(after=before.next)) == ["again"]
    assert texts(await messages.search("m19")) == ["m19"]
