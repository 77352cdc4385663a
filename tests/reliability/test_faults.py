"""A fault in the code of one connection or transfer takes nothing else down."""

from kithmesh.base import tasks
from kithmesh.features.core.files.transfer import Transfer
from kithmesh.sync.driver import Driver

from ..helpers import until
from ..mesh import chat, level, texts


def failing_once(monkeypatch, owner, name):
    faults, sound = [KeyError()], getattr(owner, name)

    async def method(*given):
        if faults:
            raise faults.pop()
        return await sound(*given)

    monkeypatch.setattr(owner, name, method)
    return faults


async def test_a_connection_that_fails_is_made_again(mesh, monkeypatch):
    faults = failing_once(monkeypatch, Driver, "_keep_alive")
    alice, bob = await mesh.friends("alice", "bob")
    await chat(alice, "bob", "hello")
    await level(alice, bob)
    assert (faults, texts(await bob.messages.inbox())) == ([], ["hello"])


async def test_a_transfer_that_fails_is_begun_again(mesh, monkeypatch):
    monkeypatch.setattr(tasks, "_RESTART_SECONDS", 0)
    faults = failing_once(monkeypatch, Transfer, "_attempt")
    alice, bob = await mesh.friends("alice", "bob")
    file = await alice.files.add(b"contents", name="a.txt")
    await chat(alice, "bob", "hello", attachments=[file])
    await until(lambda: texts(bob.messages.conversation("alice")))
    await bob.files.fetch(file.id)
    assert (faults, [piece async for piece in bob.files.read(file.id)]) == ([], [b"contents"])
