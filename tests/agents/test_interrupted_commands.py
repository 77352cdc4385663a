"""What concerns agents, tasks and jobs is done whole or not at all, however it is cut off."""

import pytest
import trio

from kithmesh.api import Offer, Skill, StoreFailed
from kithmesh.api.testing import open_mesh
from kithmesh.features.agents.agents import Agents
from kithmesh.features.agents.jobs import Jobs
from kithmesh.features.agents.tasks import TaskDispatcher, Tasks

from ..jobs.helpers import plan
from ..mesh import chat, texts
from ..reliability.test_interruptions import interrupt
from .helpers import held, hire, mail


async def revoke(mesh):
    alice, helper = mesh["alice"], await hire(mesh, "alice", peers=[])
    ids = [await held(helper.say("bob", text)) for text in "ab"]

    def outcome():
        closed = [alice.approvals.get(id).state == "closed" for id in ids]
        return [alice.agents.get("helper").state == "revoked", *closed]

    return lambda: alice.agents.revoke("helper"), outcome


async def set_mode(mesh):
    alice = mesh["alice"]
    await alice.engines.use("outside", url="http://127.0.0.1:9/message", port=0)

    def outcome():
        mode = alice.engines.get().mode
        return [mode in ("builtin", "both"), mode in ("builtin", "none")]

    return lambda: alice.engines.set_mode("builtin"), outcome


async def give_up(mesh):
    alice, bob = mesh.nodes
    task = await bob.tasks.start("alice", "whole")
    await mesh.settle()
    part = await alice.tasks.start("bob", "part", parent=task.id)
    return (
        lambda: alice.tasks.cancel(task.id),
        lambda: [bob.services[Tasks].now(each.id).state == "canceled" for each in (task, part)],
    )


async def end_a_waiting_call(mesh):
    alice, bob = mesh.nodes
    await alice.tools.offer("job", Offer(ask=True))
    call = await bob.tasks.invoke("alice", "job", timeout=0)
    await mesh.settle()
    return (
        lambda: alice.services[TaskDispatcher].end(call.id, "failed", "no"),
        lambda: [bob.services[Tasks].now(call.id).is_over, not alice.approvals.list().items],
    )


async def cancel_a_job(mesh):
    alice, bob = mesh.nodes
    await offer_a_skill(bob)
    await mesh.settle()
    job = await alice.jobs.run(plan("a"))
    await mesh.settle()
    (task,) = bob.tasks.list().items
    return (
        lambda: alice.jobs.cancel(job.id),
        lambda: [
            alice.services[Jobs].now(job.id).state == "canceled",
            bob.services[Tasks].now(task.id).is_over,
        ],
    )


async def leave(mesh):
    alice, bob = mesh.nodes
    await offer_a_skill(alice)
    return (
        alice.membership.leave,
        lambda: [not alice.membership.get().joined, not bob.market.providers().items],
    )


async def offer_a_skill(node):
    await node.tools.offer("a", Offer(to=[]))
    await node.membership.join()
    await node.membership.offer("a", Skill(price="1"))


@pytest.mark.parametrize("mishap", ["cancelled", "failed"])
@pytest.mark.parametrize(
    "prepare", [revoke, set_mode, give_up, end_a_waiting_call, cancel_a_job, leave]
)
async def test_a_command_is_done_whole_or_not_at_all(prepare, mishap):
    """Each is stopped after its first commit."""
    async with open_mesh("alice", "bob") as mesh:
        command, outcome = await prepare(mesh)
        await mesh.settle()
        assert not any(outcome())
        await interrupt(mesh["alice"], command, mishap, after=1)
        await mesh.settle()
        assert all(outcome())


def crash_after_a_commit(node):
    """The next write of this task is stored, and nothing that it would have done afterwards."""
    write, task = node.store.write, trio.lowlevel.current_task()

    async def writing(*items, **options):
        events = await write(*items, **options)
        if items and trio.lowlevel.current_task() is task:
            raise StoreFailed("the power is gone")
        return events

    node.store.write = writing


async def restarted(mesh):
    alice = await mesh.restart("alice")
    return alice.services[Agents].acting(alice.agents.token("helper").token)


async def test_an_agent_can_follow_a_task_that_it_gave_just_before_a_crash():
    async with open_mesh("alice", "bob") as mesh:
        helper = await hire(mesh, "alice")
        crash_after_a_commit(mesh["alice"])
        with pytest.raises(StoreFailed):
            await helper.tasks.start("bob", "count")
        helper = await restarted(mesh)
        assert [task.title for task in helper.tasks.list().items] == ["count"]


async def test_a_reply_that_is_repeated_after_a_crash_is_sent_once():
    async with open_mesh("alice", "bob") as mesh:
        helper = await hire(mesh, "alice", chat=["bob"])
        await chat(mesh["bob"], "alice", "hello")
        await mail(helper, wait=5)
        crash_after_a_commit(mesh["alice"])
        with pytest.raises(StoreFailed):
            await helper.say("bob", "hi")
        await (await restarted(mesh)).say("bob", "hi")
        await mesh.settle()
        assert texts(await mesh["bob"].messages.inbox()) == ["hi"]


@pytest.mark.parametrize("commits", range(1, 5))
async def test_an_approval_is_acted_on_once_wherever_the_node_stops(commits):
    """They are the answer, the beginning, the wider scope and the message."""
    async with open_mesh("alice", "bob") as mesh:
        alice, bob = mesh.nodes
        id = await held((await hire(mesh, "alice", peers=[])).say("bob", "hello"))
        await mesh.settle()
        mesh.partition(bob)
        write, written = alice.store.write, []

        async def writing(*items, **options):
            if items and len(written) == commits:
                approving.cancel()
                await trio.sleep_forever()
            written.extend(items[:1])
            return await write(*items, **options)

        alice.store.write = writing
        with trio.CancelScope() as approving:
            await alice.approvals.approve(id, always=True)
        assert not alice.approvals.get(id).done
        alice = await mesh.restart(alice)
        mesh.heal()
        await mesh.settle()
        assert alice.approvals.get(id).done and alice.agents.get("helper").peers == [bob.address]
        assert texts(await bob.messages.inbox()) == ["hello"]
