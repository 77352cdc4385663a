"""What a member can do with entries that no honest node would write."""

import os
import random
from contextlib import suppress

import pytest
import trio

from kithmesh.api import KithError
from kithmesh.api.testing import open_mesh
from kithmesh.base import cbor
from kithmesh.features.core.rooms import Rooms, events, name_of_room
from kithmesh.features.data.documents.documents import Documents
from kithmesh.store import Draft, Run
from kithmesh.store.channels import Edit, Role, acts, payloads
from kithmesh.store.channels.carrying import carry
from kithmesh.store.channels.cuts import rungs_of
from kithmesh.store.channels.keyring import Basis, ChannelKey
from kithmesh.store.channels.payloads import Form
from kithmesh.store.documents import changes, ledger
from kithmesh.store.documents.changes import START, Action, Operation

from ..helpers import PATIENCE, copy
from ..mesh import chat
from ..rooms import (
    ROOM,
    admit,
    agreed,
    append,
    channels,
    patch,
    put,
    room_of,
    said,
    splice,
    state,
    value,
)


async def forge(node, *entries):
    await node.store.logs.append(Draft(channels(node)[0], entries, False))
    await node.store.settle()


def setting(node, key, actor=b"a", times=1):
    operations = [Operation(START, key, False, Action.SET)] * times
    return changes.encode([], node.store.logs.own + actor * 8, 1, 1, operations)


def under_a_new_key(node, reader, change, revoked=()):
    with node.store.read() as snapshot:
        boxes = snapshot.directory.boxes([node.address, reader.address])
    basis = Basis.of(boxes, {}, [*revoked]).encode()
    key = ChannelKey.generate(channels(node)[0], node.store.logs.own, basis)
    return *key.grants(boxes), *key.encrypt_many(Form.EDIT, [cbor.encode([0, [change]])])


async def test_one_who_left_came_back_and_was_removed_is_out_under_every_seat():
    async with room_of("alice", "mallory") as mesh:
        alice, mallory = mesh.nodes
        link = await alice.rooms.link(ROOM)
        for step in (mallory.rooms.leave, lambda room: alice.rooms.invite(room, "mallory")):
            await step(ROOM)
            await mesh.settle()
        await alice.rooms.remove(ROOM, "mallory")
        await mesh.settle()
        assert mallory.rooms.get(ROOM).state == "removed"
        await mallory.rooms.join(link.link)
        await mesh.settle()
        assert mallory.rooms.get(ROOM).refusal == "removed"


async def test_one_who_left_cannot_write_on_by_leaving_again_or_choose_what_they_are_served():
    async with room_of("alice", "mallory") as mesh:
        alice, mallory = mesh.nodes
        (seat,), room = (
            alice.services[Rooms].roster(ROOM).members[mallory.address],
            channels(alice)[0],
        )
        theirs, ours = Run(mallory.store.logs.own, room), Run(alice.store.logs.own, room)

        def leaving():
            cut = b"".join(rungs_of(mallory.store.logs, theirs))
            return acts.encode(acts.Close(None, mallory.address, [seat.id], cut, {ours.log: 2**60}))

        await forge(mallory, leaving())
        await mesh.settle()
        citation = payloads.header(Form.CITATION) + seat.id
        await forge(
            mallory, citation, *under_a_new_key(mallory, alice, setting(mallory, "defaced"))
        )
        await forge(mallory, leaving())
        before = mallory.store.logs.head(ours).count
        await admit(mesh, alice, "carol")
        assert alice.store.logs.head(theirs).count == mallory.store.logs.head(theirs).count
        assert (await value(alice), mallory.store.logs.head(ours).count) == ({}, before)


async def test_an_admin_cannot_void_what_the_creator_or_another_admin_wrote():
    async with room_of("alice", "bob", "mallory") as mesh:
        alice, bob, mallory = mesh.nodes
        for name in ("bob", "mallory"):
            await alice.rooms.appoint(ROOM, name)
        await mesh.settle()
        under = mallory.services[Rooms].roster(ROOM).members[mallory.address][-1].id
        await forge(mallory, acts.encode(acts.Add(under, alice.address, Role.MEMBER, bytes(16))))
        for node in (alice, bob):
            await mesh.settle()
            await chat(node, ROOM, node.address)
            seat = mallory.services[Rooms].roster(ROOM).members[node.address][0].id
            await forge(mallory, acts.encode(acts.Close(under, node.address, [seat], b"", {})))
        await mesh.settle()
        assert said(alice) == [alice.address, bob.address]


async def test_nothing_is_built_on_a_key_that_could_not_be_passed_to_a_newcomer():
    """Rule 14."""
    async with room_of("alice", "mallory") as mesh:
        alice, mallory = mesh.nodes
        await forge(mallory, *under_a_new_key(mallory, alice, setting(mallory, "m"), [bytes(64)]))
        await mesh.settle()
        await patch(alice, put("honest", 1))
        assert await value(await admit(mesh, alice, "carol")) == await value(alice) == {"honest": 1}


async def test_who_owns_an_actor_does_not_depend_on_which_copy_is_read_first():
    """Rule 15."""
    async with room_of("alice", "bob", "mallory", "mallory/phone") as mesh:
        alice, bob, mallory, phone = mesh.nodes
        run = Run(mallory.store.logs.own, channels(alice)[0])
        await patch(mallory, put("x", 1))
        await mesh.settle()
        mesh.partition(alice, bob)
        edits = [[("one", b"a")], [("two", b"a"), ("three", b"b")], [("four", b"b")]]
        await mallory.store.write(
            *(Edit(run.channel, [setting(mallory, *c) for c in e]) for e in edits)
        )
        await forge(phone, carry(mallory.store.logs, run, mallory.store.logs.head(run).count - 2))
        for node, sources in ((alice, (mallory, phone)), (bob, (phone, mallory))):
            for source in sources:
                await copy(
                    source.store.logs, node.store.logs, Run(source.store.logs.own, run.channel)
                )
                await node.store.settle()
                await value(node)
        assert await value(alice) == await value(bob) == {"x": 1, "one": None}


async def test_a_flood_of_ops_is_bounded_and_is_not_even_read_once_it_is_void(monkeypatch):
    """Rule 19."""
    monkeypatch.setattr(ledger, "MAX_DEVICE_OPS", 2500)
    async with room_of("alice", "bob", "mallory") as mesh:
        alice, bob, mallory = mesh.nodes
        mesh.partition(alice)
        floods = [setting(mallory, key, key.encode(), 1000) for key in "abcd"]
        await mallory.store.write(*(Edit(channels(bob)[0], [flood]) for flood in floods))
        await alice.rooms.remove(ROOM, "mallory")
        await mesh.settle()
        doc = await bob.documents.get(ROOM)
        assert (sorted(doc.value), doc.set_aside) == (["a", "b"], 2)
        mesh.heal()
        await mesh.settle()
        assert (await agreed(alice, bob))["doc"].value == {}
        async with alice.services[Documents]._documents.open(channels(alice)[0]) as document:
            assert (len(document.ledger.edits), document.graph.nodes) == (2, {})


async def test_a_made_up_room_shows_nothing_of_whom_one_knows_and_can_be_left():
    async with open_mesh("alice", "mallory") as mesh:
        alice, mallory = mesh.nodes
        carol = await mesh.add("carol", contact=False)
        await alice.contacts.add(carol.identity.get().card)
        await mesh.settle()
        mesh.wire((alice, carol), (alice, mallory))
        fake = events.Invite(
            room=name_of_room(b"\4" + os.urandom(31)), name="x", creator=carol.address
        )
        await mallory.store.write(events.post(mallory.address, fake, alice.address))
        await mallory.contacts.add(carol.address)
        await mallory.rooms.create("real", ["alice", carol.address])
        await mesh.settle()
        assert carol.address in alice.rooms.get("real").members
        assert carol.store.logs.own not in mallory.store.logs.latest
        await alice.rooms.leave("x")
        await mesh.settle()
        assert [room.name for room in alice.rooms.list(state="all").items] == ["real"]


@pytest.mark.parametrize(
    "seed", [*range(3), *(pytest.param(n, marks=pytest.mark.slow) for n in range(3, 40))]
)
async def test_members_converge_through_any_changes_of_members_and_devices(seed):
    draw = random.Random(seed)
    async with room_of("alice", "bob", "carol", "dave", "alice/p", "bob/p") as mesh:
        nodes = mesh.nodes
        await nodes[0].rooms.appoint(ROOM, "bob")

        async def split(*_):
            sides = [draw.randrange(3) for _ in nodes]
            mesh.partition(
                *([n for n, s in zip(nodes, sides, strict=True) if s == k] for k in range(3))
            )

        edits = [
            append("l", 1),
            put("m", "k", 2),
            splice("t", 0, 0, "ab"),
            {"op": "delete", "path": ["l"]},
        ]
        steps = [
            *[lambda node, _: chat(node, ROOM, "hello"), split] * 2,
            *[lambda node, _: patch(node, draw.choice(edits))] * 3,
            *[lambda node, other: node.rooms.invite(ROOM, other)] * 2,
            lambda node, other: node.rooms.remove(ROOM, other),
            lambda node, other: node.rooms.appoint(ROOM, other, admin=draw.random() < 0.5),
            lambda *_: draw.choice(nodes[1:4]).rooms.leave(ROOM),
            lambda node, _: node.devices.revoke("p"),
        ]
        with trio.fail_after(2 * PATIENCE):
            for _ in range(40):
                await mesh.settle()
                with suppress(KithError):
                    await draw.choice(steps)(draw.choice(nodes), draw.choice(nodes[1:4]).address)
            mesh.heal()
            await mesh.settle()
        members, running = (
            nodes[0].rooms.get(ROOM).members,
            [n for n in nodes if not n.status().revoked],
        )
        end = await agreed(*(node for node in running if node.address in members))
        for node in running:
            assert node.address in members or node.rooms.get(ROOM).state in ("left", "removed")
        await nodes[0].logs.rebuild()
        assert await state(nodes[0]) == end
