"""An owner's devices decide on one thing while apart. All must end up saying what happened."""

import itertools
from contextlib import asynccontextmanager

import pytest
import trio

from kithmesh.api import Conflict, Offer
from kithmesh.api.testing import open_mesh
from kithmesh.features.agents.jobs import Jobs
from kithmesh.features.agents.tasks import TaskDispatcher, Tasks
from kithmesh.store import Channel, Post

from ..helpers import until
from ..jobs.helpers import plan, team_of, waits_for
from ..mesh import chat, texts, wait_for
from .helpers import actions, bearing, held, hire

pytestmark = pytest.mark.slow


@asynccontextmanager
async def two_devices():
    async with open_mesh("alice", "bob") as mesh:
        await mesh.add("alice/phone")
        yield mesh, mesh["alice"], mesh["alice/phone"], mesh["bob"]


async def rejoin(mesh):
    mesh.heal()
    await mesh.settle()


async def received(node):
    return texts(await node.messages.inbox())


async def test_every_pair_of_answers_ends_as_what_was_done():
    async with two_devices() as (mesh, laptop, phone, bob):
        helper, ids = await hire(mesh, "alice", peers=[]), {}
        answers = ("approve", "refuse")
        for case in itertools.product(answers, answers, ("laptop first", "phone first")):
            ids[case] = await held(helper.say("bob", " ".join(case)))
        await mesh.settle()
        mesh.partition(phone)
        for (here, there, order), id in ids.items():
            turns = [(laptop, here), (phone, there)]
            for device, answer in turns if order == "laptop first" else reversed(turns):
                await getattr(device.approvals, answer)(id)
        await rejoin(mesh)

        sent = await received(bob)
        for (case, id), device in itertools.product(ids.items(), (laptop, phone)):
            approval, is_sent = device.approvals.get(id), case[0] == "approve"
            assert sent.count(" ".join(case)) == is_sent
            assert (approval.state, approval.done) == (f"{case[0]}d", is_sent)
        for (here, there, _), id in ids.items():
            assert phone.approvals.get(id).overruled == (None if here == there else f"{there}d")
        await laptop.store.rebuild()
        await mesh.settle()
        assert actions(phone).count("approval.overruled") == 4 and await received(bob) == sent


async def test_a_refusal_that_comes_before_the_deed_wins_over_an_earlier_approval():
    async with two_devices() as (mesh, laptop, phone, bob):
        tablet, helper = await mesh.add("alice/tablet"), await hire(mesh, "alice", peers=[])
        one, other = [await held(helper.say("bob", text)) for text in ("one", "other")]
        await mesh.settle()
        mesh.partition(phone, tablet)
        await phone.approvals.approve(one, always=True)
        await tablet.approvals.refuse(one)
        await phone.approvals.approve(other)
        mesh.partition([phone, tablet])
        await mesh.settle()
        await phone.approvals.refuse(other)
        mesh.wire((laptop, phone), (laptop, bob))
        await rejoin(mesh)
        assert not await received(bob) and laptop.agents.get("helper").peers == []
        for id in (one, other):
            assert (laptop.approvals.get(id).state, laptop.approvals.get(id).done) == (
                "refused",
                False,
            )


async def test_a_standing_approval_that_comes_after_the_deed_is_not_dropped_in_silence():
    async with two_devices() as (mesh, laptop, phone, _):
        id = await held((await hire(mesh, "alice", peers=[])).say("bob", "hello"))
        await mesh.settle()
        mesh.partition(phone)
        await phone.approvals.approve(id, always=True)
        await laptop.approvals.approve(id)
        with pytest.raises(Conflict):
            await laptop.approvals.approve(id, always=True)
        await rejoin(mesh)
        assert phone.agents.get("helper").peers == []
        assert phone.approvals.get(id).overruled == "approved"


async def test_a_late_refusal_ends_what_the_approval_left_in_force():
    async with two_devices() as (mesh, laptop, phone, bob):
        helper = await hire(mesh, "alice", peers=[])
        sending = await held(helper.say("bob", "hello"))
        reading = await held(helper.messages.conversation("bob"))
        await mesh.settle()
        mesh.partition(phone)
        await laptop.approvals.approve(sending, always=True)
        await laptop.approvals.approve(reading)
        assert texts(await helper.messages.conversation("bob")) == ["hello"]
        for id in (sending, reading):
            await phone.approvals.refuse(id)
        await rejoin(mesh)
        await held(helper.say("bob", "again"))
        await held(helper.messages.conversation("bob"))

        await laptop.agents.update("helper", peers=["bob"])
        laptop = await mesh.restart(laptop)
        await mesh.settle()
        assert laptop.agents.get("helper").peers == [bob.address]


async def test_erasing_a_message_that_no_longer_needed_approval_takes_its_text_out_too():
    async with two_devices() as (mesh, laptop, phone, _):
        helper = await hire(mesh, "alice", peers=[])
        await held(helper.say("bob", "the code is 1234"))
        await laptop.agents.update("helper", peers=["bob"])
        await laptop.messages.erase((await helper.say("bob", "the code is 1234")).id)
        await mesh.settle()
        assert "1234" not in phone.approvals.list(all=True).model_dump_json()


async def test_what_an_agent_could_send_after_all_can_no_longer_be_refused():
    async with two_devices() as (mesh, laptop, _, bob):
        helper = await hire(mesh, "alice", peers=[])
        id = await held(helper.say("bob", "hello", key="k"))
        await laptop.agents.update("helper", peers=["bob"])
        await helper.say("bob", "hello", key="k")
        with pytest.raises(Conflict):
            await laptop.approvals.refuse(id)
        await mesh.settle()
        assert await received(bob) == ["hello"]


async def test_erasing_an_approved_message_takes_its_text_out_of_the_approval():
    async with two_devices() as (mesh, laptop, phone, _):
        id = await held((await hire(mesh, "alice", peers=[])).say("bob", "the code is 1234"))
        await laptop.messages.erase((await laptop.approvals.approve(id)).result)
        await mesh.settle()
        assert "1234" not in phone.approvals.list(all=True).model_dump_json()


async def waiting_call(mesh):
    await mesh["alice"].tools.offer("job", Offer(ask=True))
    await mesh.settle()
    call = await mesh["bob"].tasks.invoke("alice", "job", timeout=0)
    await mesh.settle()
    (approval,) = mesh["alice/phone"].approvals.list().items
    return call.id, approval.id


async def do_call(node):
    async with node.services[TaskDispatcher].take("job") as task:
        await node.tasks.finish(task.id, "done")


async def test_a_call_that_ran_is_not_shown_as_refused():
    async with two_devices() as (mesh, laptop, phone, bob):
        call, id = await waiting_call(mesh)
        mesh.partition(phone)
        await phone.approvals.refuse(id)
        async with trio.open_nursery() as nursery:
            nursery.start_soon(do_call, laptop)
            assert (await laptop.approvals.approve(id)).done
        await rejoin(mesh)
        approval = phone.approvals.get(id)
        assert (approval.state, bob.services[Tasks].now(call).state) == ("approved", "completed")
        assert approval.done and approval.overruled == "refused"


@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize("refuser", ["alice", "alice/phone"])
async def test_a_call_that_was_finished_by_hand_is_not_shown_as_refused(refuser, order):
    async with two_devices() as (mesh, laptop, phone, bob):
        call, id = await waiting_call(mesh)
        mesh.partition(phone)
        doer = phone if refuser == "alice" else laptop
        steps = [lambda: mesh[refuser].approvals.refuse(id), lambda: doer.tasks.finish(call, 1)]
        for step in steps[::order]:
            await step()
            await mesh.settle()
        await rejoin(mesh)
        assert bob.services[Tasks].now(call).state == "completed"
        for approval in (laptop.approvals.get(id), phone.approvals.get(id)):
            assert approval.state != "refused" and approval.overruled == "refused"
            assert approval.decided_at


async def test_an_approved_call_can_be_refused_until_it_starts():
    async with two_devices() as (mesh, laptop, phone, bob):
        call, id = await waiting_call(mesh)
        await phone.approvals.approve(id)
        await mesh.settle()
        assert not laptop.approvals.get(id).done
        await phone.approvals.refuse(id)
        await mesh.settle()
        assert (laptop.approvals.get(id).state, bob.services[Tasks].now(call).state) == (
            "refused",
            "rejected",
        )


@pytest.mark.parametrize("end", ["canceled", "expired"])
async def test_approving_a_call_that_has_ended_meanwhile_is_overruled(end):
    async with two_devices() as (mesh, laptop, phone, bob):
        call, id = await waiting_call(mesh)
        mesh.partition(phone)
        await phone.approvals.approve(id)
        if end == "canceled":
            await bob.tasks.cancel(call)
        else:
            clock = laptop.store.now_ns
            laptop.store.now_ns = lambda: clock() + 2 * 86_400 * 10**9
            await laptop.tools.offer("other")  # which has it look at its calls again
        await mesh.settle()
        await rejoin(mesh)
        approval = phone.approvals.get(id)
        assert (bob.services[Tasks].now(call).state, approval.state, approval.done) == (
            end,
            "closed",
            False,
        )
        assert approval.overruled == "approved"


@pytest.mark.parametrize("way", ["by a new rule", "by hand"])
async def test_a_call_that_was_done_without_its_approval_can_no_longer_be_refused(way):
    async with two_devices() as (mesh, laptop, phone, _):
        call, id = await waiting_call(mesh)
        if way == "by hand":
            await phone.tasks.finish(call, "done")
        else:
            await laptop.tools.offer("job")
            await do_call(laptop)
        await mesh.settle()
        with pytest.raises(Conflict):
            await phone.approvals.refuse(id)


async def held_message(mesh):
    await mesh["alice"].contacts.set_rule("bob", "message", "ask")
    await mesh.settle()
    await chat(mesh["bob"], "alice", "buy now")
    await mesh.settle()


async def test_a_held_message_that_was_let_in_is_not_shown_as_refused():
    async with two_devices() as (mesh, laptop, phone, bob):
        mesh.wire((laptop, bob), (laptop, phone))
        await held_message(mesh)
        (approval,) = phone.approvals.list().items
        mesh.partition(phone)
        await phone.approvals.refuse(approval.id)
        await laptop.approvals.approve(approval.id)
        await rejoin(mesh)
        is_let_in = await received(phone) == ["buy now"]
        assert phone.approvals.get(approval.id).state == ("approved" if is_let_in else "refused")


async def test_a_refused_message_stays_out_when_its_author_is_let_in():
    async with two_devices() as (mesh, laptop, phone, bob):
        await held_message(mesh)
        await phone.approvals.refuse(phone.approvals.list().items[0].id)
        await chat(bob, "alice", "sorry")
        await mesh.settle()
        await laptop.contacts.set_rule("bob", "message", "allow")
        await mesh.settle()
        assert await received(laptop) == await received(phone) == ["sorry"]


async def test_a_task_that_one_device_completed_is_not_canceled_by_another():
    async with two_devices() as (mesh, laptop, phone, bob):
        await laptop.tools.offer("job")
        await mesh.settle()
        call = await bob.tasks.invoke("alice", "job", timeout=0)
        await mesh.settle()
        mesh.partition(phone)
        await phone.tasks.cancel(call.id)
        await do_call(laptop)
        await rejoin(mesh)
        ends = {
            (node.services[Tasks].now(call.id).state, node.services[Tasks].now(call.id).value)
            for node in mesh.nodes
        }
        assert ends == {("completed", "done")}


@pytest.mark.parametrize(("steps", "state"), [(["a"], "completed"), (["a", "b"], "canceled")])
async def test_a_job_that_was_canceled_elsewhere_keeps_what_it_did_meanwhile(steps, state):
    async with team_of("bob") as team:
        mesh, laptop, go = team.mesh, team["alice"], trio.Event()
        phone = await mesh.add("alice/phone")
        await team.hire("bob", "a", "1", waits_for(go))
        await team.hire("bob", "b", "2", lambda node, task: node.tasks.get(task.id, wait=60))
        job = await laptop.jobs.run(plan(*steps))
        await mesh.settle()
        mesh.partition(phone)
        await phone.jobs.cancel(job.id)
        go.set()
        await until(lambda: laptop.services[Jobs].now(job.id).ledger.spent)
        await mesh.settle()
        await rejoin(mesh)
        for device in (laptop, phone):
            now = device.services[Jobs].now(job.id)
            assert (now.state, now.ledger.spent, now.ledger.reserved) == (state, 1, 0)
            assert len((await device.jobs.report(job.id)).sections) == 1
        assert not team["bob"].tasks.list(open=True).items


def test_the_command_line_tells_of_a_refusal_that_came_too_late(friends, person):
    laptop, bob = friends("bob")
    (phone := person("phone")).says("device", "join", laptop.post("/devices/links")["link"])
    phone.up()
    token = laptop.post("/agents", {"name": "helper", "peers": []})["token"]
    with bearing(laptop, token) as agent:
        wish = {"to": bob.address, "type": "chat", "body": {"text": "hello"}}
        id = agent.post("/v1/messages", json=wish).json()["approval"]
    wait_for(lambda: phone.get("/approvals")["items"])
    phone.post("/sync/pause")
    phone.says("approvals", "refuse", id)
    laptop.says("approvals", "approve", id)
    phone.post("/sync/resume")
    assert wait_for(lambda: (now := phone.get(f"/approvals/{id}"))["done"] and now["state"]) == (
        "approved"
    )
    assert "Your refusal did not count" in phone.says("approvals")
    assert "acted on already" in phone.fails("approvals", "refuse", id)


async def test_an_approved_message_that_a_new_rule_let_in_can_no_longer_be_refused():
    async with two_devices() as (mesh, laptop, phone, bob):
        mesh.wire((laptop, bob), (laptop, phone))
        await held_message(mesh)
        (approval,) = phone.approvals.list().items
        mesh.partition(phone)
        await phone.approvals.approve(approval.id)
        await phone.contacts.set_rule("bob", "message", "allow")
        await mesh.settle()
        assert await received(phone) == ["buy now"]
        with pytest.raises(Conflict):
            await phone.approvals.refuse(approval.id)


async def test_more_held_messages_than_can_wait_are_each_asked_about_in_turn(monkeypatch):
    for module in ("approvals", "held"):
        monkeypatch.setattr(f"kithmesh.features.agents.approvals.{module}.MAX_PENDING", 2)
    async with open_mesh("alice", "bob") as mesh:
        alice, bob = mesh.nodes
        await alice.contacts.set_rule("bob", "message", "ask")
        for text in "abcde":
            await chat(bob, "alice", text)
            await mesh.settle()
        for _ in range(5):
            await alice.approvals.approve(alice.approvals.list().items[0].id)
            await mesh.settle()
        assert sorted(await received(alice)) == [*"abcde"]


async def test_an_older_releases_deed_counts_although_it_recorded_no_beginning():
    async with two_devices() as (mesh, laptop, phone, _):
        id = await held((await hire(mesh, "alice", peers=[])).say("bob", "hello"))
        said = [("decided", {"state": "refused"}), ("decided", {"state": "approved"}), ("done", {})]
        own = Channel.own(laptop.address)
        await laptop.store.write(
            *(Post(own, "kith.approvals", *each, bytes.fromhex(id)) for each in said)
        )
        await mesh.settle()
        assert (phone.approvals.get(id).state, phone.approvals.get(id).done) == ("approved", True)
