"""A removed member's unsynced work, when peers meet only through a mailbox."""

from ..helpers import until
from ..mesh import chat
from .test_mailboxes import apart, said, three  # noqa: F401  (a fixture)


async def test_their_own_mailbox_brings_it_to_the_remover(mesh):
    _, alice, bob = await three(mesh)
    room = await bob.rooms.create("garden", [alice.address])
    await until(lambda: alice.rooms.list().items)
    await chat(alice, room.id, "kept")
    await until(lambda: said(bob, room) == ["kept"])
    bob.network.pause()
    await chat(alice, room.id, "unsynced")
    await bob.rooms.remove(room, alice.address)
    bob.network.resume()
    await until(lambda: bob.rooms.get(room).void == {alice.address: 1})
    await bob.rooms.remove(room, alice.address, keep_later=True)
    assert said(bob, room) == ["kept", "unsynced"]
