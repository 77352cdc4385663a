"""One write with a wrong clock does not decide who wins afterwards."""

import random
import time

import pytest

from kithmesh.api import Forbidden, Projection, join_device
from kithmesh.api.testing import open_mesh
from kithmesh.features.chat.messages import Messages

from ..helpers import until
from ..mesh import chat, texts
from ..rooms import ROOM, room_of

SECOND, HOUR, DAY, YEAR = (n * 10**9 for n in (1, 3600, 86_400, 365 * 86_400))


class Latest(Projection):
    name = stream = "s"

    def apply(self, event, view):
        view["k"] = event.body


class Time:
    """Real time, which passes only when told to, and each node's error."""

    def __init__(self, mesh):
        self.now, self.errors = time.time_ns() + SECOND, {}
        for node in mesh.nodes:
            self.govern(node)

    def govern(self, node):
        node.store.now_ns = lambda: self.now + self.errors.get(node, 0)
        return node

    def passes(self, span=SECOND // 100):
        self.now += span


def said(node, where=ROOM):
    return texts(node.messages.conversation(where))


async def write(node, place, value):
    await node.streams.append("s", "set", value, in_=place)


async def winner(node, place):
    return (await node.projections.query("s", in_=place)).items[0].value


@pytest.mark.parametrize("error", [DAY, 3 * YEAR])
async def test_a_later_write_wins_on_the_device_that_erred_and_on_its_peer(error):
    async with open_mesh("alice", "bob", projections=[Latest]) as mesh:
        (alice, bob), clock = mesh.nodes, Time(mesh)
        clock.errors[alice] = error
        await chat(alice, "bob", "wrong")
        await write(alice, "bob", "wrong")
        await mesh.settle()
        clock.errors.clear()
        for early, late in ((bob, alice), (alice, bob)):
            mesh.partition(early)
            for node, peer, text in [(early, late, "early")] * 3 + [(late, early, "late")]:
                clock.passes(SECOND // 2000)
                await chat(node, peer.address, text)
                await write(node, peer.address, text)
            mesh.heal()
            await mesh.settle()
            assert await winner(alice, "bob") == await winner(bob, "alice") == "late"
            assert said(alice, "bob")[-4:] == ["early"] * 3 + ["late"]
        assert said(bob, "alice")[0] == "wrong"


async def test_a_later_write_wins_just_before_and_after_the_wrong_date():
    async with open_mesh("alice", "bob", projections=[Latest]) as mesh:
        (alice, bob), clock = mesh.nodes, Time(mesh)
        clock.errors[alice] = DAY
        await write(alice, "bob", "wrong")
        clock.errors.clear()
        for span in (HOUR, 22 * HOUR, HOUR - 300 * SECOND, 360 * SECOND):
            await write(alice, "bob", "seen by both")
            await mesh.settle()
            clock.passes(span)
            mesh.partition(alice)
            for node, peer, text in [(alice, "bob", "early")] * 3 + [(bob, "alice", "late")]:
                clock.passes()
                await write(node, peer, text)
            mesh.heal()
            await mesh.settle()
            assert await winner(alice, "bob") == "late"


async def test_a_wrong_date_on_a_message_does_not_reach_streams_or_settings():
    """The phone never sees the message before it writes."""
    async with open_mesh("alice", "bob", "alice/phone", projections=[Latest]) as mesh:
        (laptop, _, phone), clock = mesh.nodes, Time(mesh)
        mesh.partition(laptop)
        clock.errors[laptop] = YEAR
        await chat(laptop, "self", "wrong")
        clock.errors.clear()
        for node, text in [(laptop, "early")] * 3 + [(phone, "late")]:
            clock.passes()
            await write(node, "self", text)
            await node.contacts.update("bob" if node is phone else mesh["bob"].address, alias=text)
        mesh.heal()
        await mesh.settle()
        assert await winner(laptop, "self") == "late"
        assert laptop.contacts.get(mesh["bob"].address).alias == "late"


async def test_a_wrong_date_does_not_keep_its_conversation_on_top():
    async with open_mesh("alice", "bob", "carol") as mesh:
        (alice, bob, carol), clock = mesh.nodes, Time(mesh)
        clock.errors[bob] = YEAR
        for node, order in [(carol, "c"), *[(bob, "bc"), (carol, "cb")] * 2]:
            clock.passes()
            await chat(node, "alice", "hello")
            await mesh.settle()
            assert "".join(c.alias[0] for c in alice.messages.conversations().items) == order
            if node is bob:
                clock.errors.clear()


async def test_a_link_that_was_made_with_the_clock_ahead_does_not_last_until_then(mesh):
    alice, bob = await mesh.start("alice"), await mesh.start("bob")
    await alice.rooms.create(ROOM)
    alice.store.now_ns = lambda: time.time_ns() + YEAR
    device, room = await alice.devices.link(), await alice.rooms.link(ROOM)
    invite = await alice.contacts.invite()
    await alice.team_links.create(5)
    mailbox = await alice.mailboxes.serve()
    alice.store.now_ns = time.time_ns
    with pytest.raises(Forbidden):
        await join_device(device.link, mesh.directory / "thief")
    with pytest.raises(Forbidden):
        await bob.mailboxes.use(mailbox.link)
    await bob.rooms.join(room.link)
    await bob.contacts.add(invite.link)
    assert await until(lambda: bob.rooms.get(ROOM).refusal) == "expired"
    assert await until(lambda: bob.contacts.get(alice.address).invite) == "expired"
    assert [each.state for each in alice.team_links.list().items] == ["expired"]


async def test_views_that_have_one_clock_for_a_channel_are_followed_on_from():
    """As the first release left them."""
    async with room_of("alice", "bob") as mesh:
        (alice, bob), clock = mesh.nodes, Time(mesh)
        clock.errors[alice] = DAY
        wrong = alice.services[Messages].event((await chat(alice, ROOM, "wrong")).id)
        await mesh.settle()
        clock.errors.clear()

        def downgrade(snapshot):
            snapshot.txn["clocks"].clear()
            snapshot.txn["clocks"].put(wrong.channel, wrong.clock.to_bytes(8))

        mesh.partition(alice)
        for node, letters in ((alice, "abc"), (bob, "d")):
            await node.store.engine.edit(downgrade)
            for text in letters:
                clock.passes()
                await chat(node, ROOM, text)
        mesh.heal()
        await mesh.settle()
        assert said(bob) == ["wrong", *"abcd"]


@pytest.mark.parametrize("error", [-DAY, -50 * YEAR])
async def test_a_clock_that_is_behind_gains_nothing(error):
    async with open_mesh("alice", "bob", projections=[Latest]) as mesh:
        (alice, bob), clock = mesh.nodes, Time(mesh)
        clock.errors[bob] = error
        await write(alice, "bob", "first")
        await mesh.settle()
        mesh.partition(bob)
        await write(bob, "alice", "early")
        clock.passes()
        await write(alice, "bob", "late")
        mesh.heal()
        await mesh.settle()
        assert await winner(bob, "alice") == "late"


async def test_a_clock_that_stays_ahead_does_not_drive_the_others_ever_further():
    async with room_of("alice", "bob", "carol") as mesh:
        (alice, bob, carol), clock = mesh.nodes, Time(mesh)
        clock.errors[alice] = HOUR
        mesh.partition(carol)
        for node in (alice, bob) * 8:
            clock.passes(SECOND)
            await chat(node, ROOM, "early")
            await mesh.settle()
        clock.passes(HOUR * 5 // 4)
        await chat(carol, ROOM, "late")
        mesh.heal()
        await mesh.settle()
        assert said(bob)[-1] == "late"


@pytest.mark.parametrize(
    "seed", [*range(3), *(pytest.param(n, marks=pytest.mark.slow) for n in range(3, 30))]
)
async def test_once_the_clock_is_right_messages_sort_by_real_time(seed):
    """Through partitions, restarts and rebuilds, for all who have seen the wrong date."""
    draw = random.Random(seed)
    async with room_of("alice", "bob", "carol") as mesh:
        clock, error = Time(mesh), draw.choice([HOUR, DAY, 30 * DAY, 3 * YEAR, 80 * YEAR])
        clock.errors[erring := draw.choice(mesh.nodes)] = error
        expected = []

        async def say(node):
            expected.append(str(len(expected)))
            await chat(node, ROOM, expected[-1])

        for node in (erring, *draw.choices(mesh.nodes, k=draw.randrange(3))):
            clock.passes()
            await say(node)
            await mesh.settle()
        clock.errors.clear()
        for _ in range(3):
            await mesh.settle()
            mesh.partition(*draw.sample(mesh.nodes, 2))
            if draw.random() < 0.3:
                await draw.choice(mesh.nodes).logs.rebuild()
            elif draw.random() < 0.3:
                clock.govern(await mesh.restart(draw.choice(mesh.nodes)))
            for node in draw.choices(mesh.nodes, k=6):
                clock.passes(draw.choice([SECOND // 500, SECOND, error // 40]))
                await say(node)
        mesh.heal()
        await mesh.settle()
        assert [said(node) for node in mesh.nodes] == [expected] * 3
