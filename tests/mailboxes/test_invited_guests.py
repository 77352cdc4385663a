"""A guest who came by a tenant's invite, and whom the tenant has yet to name to the mailbox."""

from ..helpers import until
from ..mesh import chat
from .test_mailboxes import adopt, apart, said  # noqa: F401


async def test_their_new_room_is_held_for_the_tenant(mesh):
    box, alice, bob = [await mesh.start(name) for name in ("box", "alice", "bob")]
    await adopt(alice, box)
    invite = await alice.contacts.invite()
    await alice.mailboxes.sync()
    await mesh.stop(alice)
    await bob.contacts.add(invite.link)
    room = await bob.rooms.create("garden", [alice.address])
    sent = await chat(bob, room.id, "while you slept")
    await until(lambda: bob.messages.get(sent.id).state == "held")
    await mesh.stop(bob)
    alice = await mesh.start("alice")
    await until(lambda: alice.rooms.list().items and said(alice, room) == ["while you slept"])
