"""A command that is cancelled, or whose disk fails, is done whole or not at all."""

import itertools

import pytest
import trio

from kithmesh.api import StoreFailed
from kithmesh.api.testing import open_mesh

from ..mesh import chat, texts


async def create_room(mesh):
    alice, bob = mesh.nodes

    async def outcome():
        founded = {run.channel for run in alice.store.logs.heads if run not in before}
        rooms = [[each.name for each in node.rooms.list().items] for node in (alice, bob)]
        return [bool(founded), *(names == ["trip"] for names in rooms)]

    before = {*alice.store.logs.heads}
    return lambda: alice.rooms.create("trip", ["bob"]), outcome


COMMANDS = [create_room]


@pytest.mark.parametrize("mishap", ["cancelled", "failed"])
@pytest.mark.parametrize("prepare", COMMANDS)
async def test_a_command_is_done_whole_or_not_at_all(prepare, mishap):
    """`outcome` says of each of its effects whether it has come about."""
    for commits in range(10):
        async with open_mesh("alice", "bob") as mesh:
            command, outcome = await prepare(mesh)
            await mesh.settle()
            finished = await interrupt(mesh["alice"], command, mishap, after=commits)
            await mesh.settle()
            effects = await outcome()
            assert all(effects) if finished else len({*effects}) == 1, (commits, effects)
        if finished:
            return
    raise AssertionError("it never finished")


async def interrupt(node, command, mishap, *, after):
    """Lets the command make that many commits. Returns whether it needed no more."""
    writer, task, made = node.store._writer, trio.lowlevel.current_task(), itertools.count(1)
    write = writer.write

    async def writing(*what):
        if trio.lowlevel.current_task() is not task:
            return await write(*what)
        if (number := next(made)) > after and mishap == "failed":
            raise StoreFailed("the disk is full")
        events = await write(*what)
        if number == after and mishap == "cancelled":
            scope.cancel()
        return events

    writer.write = writing
    try:
        with trio.CancelScope() as scope:
            if not after and mishap == "cancelled":
                scope.cancel()
            await command()
    except StoreFailed:
        return False
    finally:
        del writer.write
    return not scope.cancel_called


async def test_a_write_that_raises_cancelled_has_written_nothing():
    async with open_mesh("alice") as mesh:
        alice, returned = mesh["alice"], []
        for commits, text in enumerate(["before", "during"]):

            async def send(text=text):
                returned.append(await chat(alice, "self", text))

            await interrupt(alice, send, "cancelled", after=commits)
        assert texts(alice.messages.conversation("self")) == texts(returned) == ["during"]
