"""Changes of members, devices and mailboxes are done whole or not at all."""

import pytest

from kithmesh.api.testing import open_mesh
from kithmesh.crypto import Link

from ..helpers import until
from ..rooms import ROOM
from .test_interruptions import interrupt

MISHAPS = pytest.mark.parametrize("mishap", ["cancelled", "failed"])


async def leave(mesh):
    alice, bob = mesh.nodes
    await bob.rooms.join((await alice.rooms.link(await alice.rooms.create(ROOM))).link)
    return (
        bob,
        lambda: bob.rooms.leave(ROOM),
        lambda: [bob.rooms.get(ROOM).state == "left", len(alice.rooms.get(ROOM).members) == 1],
    )


async def join(mesh):
    alice, carol = mesh["alice"], await mesh.add("carol", contact=False)
    link = (await alice.rooms.link(await alice.rooms.create(ROOM))).link

    def outcome():
        assert not carol.contacts.list().items
        return [bool(carol.rooms.list(state="all").items), len(alice.rooms.get(ROOM).members) == 2]

    return carol, lambda: carol.rooms.join(link), outcome


async def remove(mesh):
    alice, bob = mesh.nodes
    await alice.rooms.create(ROOM, ["bob"])
    return (
        alice,
        lambda: alice.rooms.remove(ROOM, "bob"),
        lambda: [bob.rooms.get(ROOM).state == "removed", len(alice.rooms.get(ROOM).members) == 1],
    )


async def revoke(mesh):
    alice, phone = mesh["alice"], await mesh.add("alice/phone")
    return (
        alice,
        lambda: alice.devices.revoke("phone"),
        lambda: [phone.status().revoked, any(each.revoked for each in alice.devices.list().items)],
    )


@MISHAPS
@pytest.mark.parametrize("prepare", [leave, join, remove, revoke])
async def test_a_change_of_members_or_devices(prepare, mishap):
    async with open_mesh("alice", "bob") as mesh:
        node, command, outcome = await prepare(mesh)
        await mesh.settle()
        for commits in range(5):
            await interrupt(node, command, mishap, after=commits)
            await mesh.settle()
            if any(effects := outcome()):
                break
        assert all(effects), (commits, effects)


@MISHAPS
async def test_a_mailbox_whose_dropping_was_cut_short_is_still_told_to_contacts(mesh, mishap):
    box, alice = await mesh.start("box"), await mesh.start("alice")
    mailbox = await alice.mailboxes.use((await box.mailboxes.serve()).link)
    assert not await interrupt(alice, lambda: alice.mailboxes.drop(mailbox.id), mishap, after=1)
    assert [each.id for each in alice.mailboxes.list().items] == [mailbox.id]
    await until(lambda: Link.parse(alice.identity.get().card).mailboxes)
