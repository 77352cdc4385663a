"""What a run of writes costs in entries, and what listing and appending leave alone."""

import time

import pytest
import trio
import trio.testing

from kithmesh.api.testing import open_mesh
from kithmesh.features.chat.messages import recent
from kithmesh.features.core.delivery import Acknowledger
from kithmesh.store import Channel, Run
from kithmesh.store.void import VoidWriting

from ..helpers import PATIENCE, until
from ..mesh import chat, texts


def written(node, peer):
    channel = Channel.between(node.address, peer.address).id
    return node.store.logs.head(Run(node.store.logs.own, channel)).count


async def event(node, to, text):
    return await node.streams.append("notes", "add", {"text": text}, in_=to)


async def with_the_clock_stopped(condition):
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < deadline, "the condition never came true"
        await trio.to_thread.run_sync(time.sleep, 0.001)
    await trio.testing.wait_all_tasks_blocked()


@pytest.mark.parametrize("send", [chat, event])
async def test_a_run_is_acknowledged_a_few_times_and_a_lone_one_at_once(send, mock_clock):
    def has_come(message):
        with bob.store.read() as snapshot:
            return snapshot.timeline.get(bytes.fromhex(message.id))

    def is_delivered(node, message):
        return node.messages.get(message.id).state == "delivered"

    async def pass_time():
        mock_clock.jump(0.03)
        await trio.testing.wait_all_tasks_blocked()

    mock_clock.rate = 1
    async with open_mesh("alice", "bob", "carol") as mesh:
        alice, bob, carol = mesh.nodes
        # From here the test moves the clock, so that no count depends on the machine's speed.
        before, sent, mock_clock.rate = written(bob, alice), [], 0
        mock_clock.jump(1)
        for _ in range(50):
            sent.append(await send(alice, "bob", "one of many"))
            await with_the_clock_stopped(lambda: has_come(sent[-1]))
            await pass_time()
            await pass_time()
        lone = await send(carol, "bob", "alone")
        await with_the_clock_stopped(lambda: has_come(lone))
        await pass_time()
        await with_the_clock_stopped(lambda: is_delivered(carol, lone))
        assert not is_delivered(alice, sent[-1])
        mock_clock.rate = 1
        await mesh.settle()
        assert all(is_delivered(alice, each) for each in sent)
        assert written(bob, alice) - before <= 15


async def test_an_own_event_wakes_nothing_that_acknowledges(monkeypatch):
    async with open_mesh("alice", "bob") as mesh:
        alice, _ = mesh.nodes
        mesh.partition(alice)
        await mesh.settle()
        monkeypatch.setattr(Acknowledger, "acknowledge", None)
        for place in ("self", "bob"):
            await event(alice, place, "mine")
        await mesh.settle()
        assert not alice.status().crashes


@pytest.mark.parametrize("is_from_a_release", [False, True])
async def test_recent_messages_are_found_without_reading_stream_events(
    is_from_a_release, monkeypatch
):
    def forget_the_index(snapshot):
        for name in (recent._SENT, recent._COMPLETE):
            snapshot.records(name).clear()

    async with open_mesh("alice", "bob") as mesh:
        alice, bob = mesh.nodes
        for node, to, text in ((alice, "bob", "a"), (bob, "alice", "b"), (alice, "self", "c")):
            await chat(node, to, text)
            await until(lambda text=text: texts(alice.messages.recent(limit=1)) == [text])
            for _ in range(10):
                await event(alice, "self", "newer")
        if is_from_a_release:
            await alice.store.engine.edit(forget_the_index)
            assert texts(alice.messages.recent()) == ["c", "b", "a"]
            alice = await mesh.restart(alice)
        await mesh.settle()
        read, get = [], VoidWriting.get
        monkeypatch.setattr(VoidWriting, "get", lambda *given: read.append(1) or get(*given))
        first = alice.messages.recent(limit=1)
        assert (texts(first), texts(alice.messages.recent(after=first.next))) == (["c"], ["b", "a"])
        assert len(read) < 10
