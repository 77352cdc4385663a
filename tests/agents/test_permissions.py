import time
from contextlib import suppress

import pytest
import trio

from kithmesh.api import Call, Conflict, Forbidden, Invalid, NeedsApproval, NotFound, tool
from kithmesh.api.testing import open_mesh
from kithmesh.features.agents.agents import Agents
from kithmesh.features.agents.approvals import approvals
from kithmesh.features.agents.tasks import Tasks
from kithmesh.features.core.policy import MAX_HOPS

from ..helpers import until
from ..mesh import chat, texts
from .helpers import actions, held, hire, mail


@tool
async def echo(text: str = ""):
    return text


async def test_only_what_is_meant_for_an_agent_reaches_it():
    async with open_mesh("alice", "bob", "carol") as mesh:
        alice, bob, carol = mesh.nodes
        helper, other = (
            await hire(mesh, "alice"),
            await hire(mesh, "alice", "other", peers=["carol"]),
        )
        assert [each.name for each in bob.presence.discover().items] == ["helper"]
        room = await bob.rooms.create("trip", ["alice"])
        await mesh.settle()
        for to in ("alice", "alice/helper", "alice/nobody", "alice/other", room):
            await chat(bob, to, f"to {to}")
        await bob.presence.set("away")
        await mesh.settle()
        (letter,) = await mail(helper)
        assert (letter.body, letter.to_agent) == ({"text": "to alice/helper"}, "helper")
        assert not await mail(other) and len((await alice.messages.inbox()).items) == 5

        answer = await helper.say("bob", "hello")
        await alice.agents.update("other", chat=["*"])
        await alice.agents.update("helper", chat=["bob"])
        await mesh.settle()
        assert bob.messages.get(answer.id).agent == "helper"
        await chat(bob, "alice", "plain")
        await bob.messages.send("alice", "sensor", 1)
        await chat(carol, "alice", "carol's")
        await alice.agents.update("helper", chat=["bob"])
        await mesh.settle()
        assert (texts(await mail(helper)), texts(await mail(other))) == (["plain"], ["carol's"])
        await alice.agents.update("other", chat=["bob"])
        assert alice.agents.get("helper").chat == []
        await chat(bob, "alice", "a reply", in_reply_to=answer.id)
        await mesh.settle()
        assert (texts(await mail(helper)), await mail(other)) == (["a reply"], [])
        with pytest.raises(Invalid):
            await chat(bob, "trip/helper", "x")


async def test_mail_comes_again_until_it_is_finished_with_and_never_after():
    async with open_mesh("alice", "bob") as mesh:
        await hire(mesh, "alice")
        token = mesh["alice"].agents.token("helper").token
        sent = [await chat(mesh["bob"], "alice/helper", text) for text in ("one", "gone", "two")]
        await mesh.settle()
        await mesh["bob"].messages.erase(sent[1].id)
        await mesh.settle()
        first = await mesh["alice"].services[Agents].acting(token).messages.inbox(limit=1)
        await mesh["alice"].logs.rebuild()
        helper = (await mesh.restart("alice")).services[Agents].acting(token)
        assert texts(await mail(helper, after="0")) == ["one", "two"]
        assert texts(await mail(helper, after=first.next)) == ["two"]
        assert [await mail(helper), await mail(helper, after="0")] == [[], []]
        assert mesh["alice"].agents.get("helper").audience == [mesh["bob"].address]


async def test_views_that_were_lost_wake_no_agent_again(mesh, tmp_path):
    alice, bob = await mesh.friends("alice", "bob")
    await chat(bob, "alice", "old")
    await until(lambda: alice.messages.recent().items)
    token = (await alice.agents.add("helper", chat=["*"])).token
    await mesh.stop(alice)
    (tmp_path / "alice" / "views.mdb").unlink()
    helper = (await mesh.start("alice")).services[Agents].acting(token)
    await chat(bob, "alice", "new")
    assert texts(await mail(helper, wait=30)) == ["new"]


async def test_each_part_of_a_scope_sends_what_is_beyond_it_to_the_owner():
    async with open_mesh("alice", "bob", "carol", tools=[echo]) as mesh:
        alice, bob, carol = mesh.nodes
        helper = await hire(mesh, "alice", peers=["bob"], tools=["other"], rate=1)
        file = await alice.files.add(b"bytes", name="a.txt")
        dave = await mesh.add("dave", contact=False)
        waiting = [
            await held(helper.say("carol", "to carol", key="k")),
            await held(helper.tasks.invoke("bob", "echo", {"text": "called"})),
            await held(
                helper.messages.send("bob", "chat", {"text": "file"}, attachments=[file.id])
            ),
            await held(helper.contacts.add(dave.identity.get().card, "dave")),
            await held(helper.messages.conversation("bob")),
        ]
        await helper.say("bob", "within")
        waiting.append(await held(helper.say("bob", "too many")))
        assert await held(helper.say("carol", "to carol", key="k")) == waiting[0]
        assert [each.id for each in alice.approvals.list().items] == waiting
        await mesh.settle()
        assert not carol.messages.recent().items and texts(bob.messages.recent()) == ["within"]

        results = [(await alice.approvals.approve(id)).result for id in waiting]
        await alice.approvals.approve(waiting[0])
        await mesh.settle()
        assert (await helper.say("carol", "to carol", key="k")).id == results[0]
        assert [(m.agent, m.body) for m in carol.messages.recent().items] == [
            ("helper", {"text": "to carol"})
        ]
        assert helper.tasks.now(helper.approvals.get(waiting[1]).result).value == "called"
        assert bob.messages.get(results[2]).attachments == [file]
        assert alice.contacts.get("dave").trust == "direct"
        assert len((await helper.messages.conversation("bob")).items) == 5
        alice.store.now_ns = lambda: time.time_ns() + 3601 * 10**9
        await helper.say("bob", "a new hour")
        await held(helper.messages.conversation("bob"))
        with pytest.raises(Conflict):
            await alice.approvals.refuse(waiting[0])


async def test_by_default_it_writes_freely_until_it_has_dealt_with_someone():
    async with open_mesh("alice", "bob", "carol", tools=[echo]) as mesh:
        alice, helper = mesh["alice"], await hire(mesh, "alice")
        await helper.say("carol", "first")
        assert (await helper.tasks.invoke("bob", "echo")).ok
        await helper.say("self", "a note")
        refused = await held(helper.say("carol", "second", key="k"))
        await alice.approvals.refuse(refused)
        with pytest.raises(Forbidden, match="refused"):
            await helper.say("carol", "second", key="k")
        await alice.approvals.approve(await held(helper.say("carol", "third")), always=True)
        await helper.say("carol", "fourth")
        await helper.say("bob", "still")
        assert texts(alice.messages.conversation("carol")) == ["first", "third", "fourth"]


async def test_a_private_agent_reads_until_a_peer_writes_to_it_and_then_what_they_may():
    async with open_mesh("alice", "bob", "carol") as mesh:
        alice, bob, carol = mesh.nodes
        helper = await hire(mesh, "alice", peers=["*"], sensitivity="private")
        rooms = [
            await alice.rooms.create("both", ["bob", "carol"]),
            await alice.rooms.create("carols", ["carol"]),
            await alice.rooms.create("recent", ["bob"], shared_history=False),
        ]
        await alice.agents.update("helper", peers=["*", *(room.id for room in rooms)])
        for to in ("self", "bob", "carol", *(room.name for room in rooms)):
            await chat(alice, to, f"word {to}")

        async def readable():
            await mesh.settle()
            await mail(helper)
            return sorted(text[5:] for text in texts(await helper.messages.search("word")))

        assert await readable() == ["bob", "both", "carol", "carols", "recent"]
        await chat(bob, "alice/helper", "hi")
        assert await readable() == ["bob", "both"]
        await chat(carol, "alice/helper", "hi")
        assert await readable() == ["both"]


async def test_a_reply_is_free_only_while_it_is_owed():
    async with open_mesh("alice", "bob", "carol") as mesh:
        helper = await hire(mesh, "alice")
        for name in ("carol", "bob"):
            await chat(mesh[name], "alice/helper", "hi")
            await mesh.settle()
        assert [len(await mail(helper)) for _ in range(3)] == [1, 1, 0]
        for to, text in [("bob", "one"), ("carol", "one"), ("bob", "two")]:
            await helper.say(to, text)
        await held(helper.say("carol", "what bob told it to say"))


async def test_an_agent_does_a_task_and_sees_no_other():
    async with open_mesh("alice", "bob", "carol") as mesh:
        alice, bob, carol = mesh.nodes
        helper = await hire(mesh, "alice")
        task, owners = (
            await bob.tasks.start("alice/helper", "Review"),
            await bob.tasks.start("alice", "Hi"),
        )
        unknown = await bob.tasks.start("alice/nobody", "Review")
        await mesh.settle()
        assert [bob.services[Tasks].now(t.id).state for t in (task, unknown)] == [
            "submitted",
            "rejected",
        ]
        assert not helper.tasks.list().items
        assert [letter.id for letter in await mail(helper)] == [task.id]
        with pytest.raises(NotFound):
            await helper.tasks.finish(owners.id, "x")
        with pytest.raises(Forbidden):
            await helper.messages.send("bob", "task.result", {}, in_reply_to=owners.id)
        await helper.tasks.progress(task.id, "reading")
        await helper.tasks.ask(task.id, "Which?")
        await bob.tasks.get(task.id, wait=30)
        await bob.tasks.answer(task.id, "This")
        assert [letter.body for letter in await mail(helper, wait=30)] == [{"value": "This"}]
        inner = await held(helper.tasks.start("carol", "Check", parent=task.id))
        await alice.approvals.approve(inner)
        file = await helper.files.add(b"x", name="x.txt")
        await alice.approvals.approve(
            await held(helper.tasks.finish(task.id, "ok", attachments=[file]))
        )
        done = await bob.tasks.get(task.id, wait=30)
        assert (done.value, done.files, done.progress) == ("ok", [file], "reading")
        await mesh.settle()
        assert carol.tasks.list().items[0].parent == task.id


async def test_pausing_revoking_and_expiry_hold_on_every_device(monkeypatch):
    async with open_mesh("alice", "bob", "alice/phone") as mesh:
        alice, bob, phone = (
            await mesh.restart("alice", tools=[echo]),
            mesh["bob"],
            mesh["alice/phone"],
        )
        helper = await hire(mesh, "alice", peers=[], chat=["bob"], expires_in=60)
        token = alice.agents.token("helper").token
        with pytest.raises(Forbidden):
            phone.services[Agents].acting(token)
        assert (
            alice.services[Agents].acting(token[:-1]) is alice.services[Agents].acting("é") is None
        )
        asked = [await held(helper.say("bob", text)) for text in "ab"]
        await mesh.settle()
        await phone.approvals.approve(asked[0])
        await phone.engines.pause()
        await mesh.settle()
        assert texts(bob.messages.recent()) == ["a"]
        await chat(bob, "alice", "meanwhile")
        call = await bob.tasks.invoke("alice", "echo", timeout=0)
        await mesh.settle()
        with pytest.raises(Forbidden, match="paused"):
            await mail(helper)
        assert bob.services[Tasks].now(call.id).state == "submitted"
        await alice.engines.pause(False)
        assert (await bob.tasks.get(call.id, wait=30)).state == "completed"
        assert texts(await mail(helper)) == ["meanwhile"]

        alice.store.now_ns = lambda: time.time_ns() + 61 * 10**9
        with pytest.raises(Forbidden, match="expired"):
            alice.services[Agents].acting(token)
        mesh.partition(phone)
        await phone.agents.revoke("helper")
        await alice.agents.update("helper", expires_in=0)
        mesh.heal()
        with pytest.raises(Forbidden, match="revoked"):
            await mail(helper, wait=30)
        await mesh.settle()
        assert alice.approvals.get(asked[1]).state == "closed"
        assert (await alice.agents.add("helper")).token != token
        with pytest.raises(Forbidden):
            alice.services[Agents].acting(token)


async def test_an_agent_cannot_fill_the_queue(monkeypatch):
    monkeypatch.setattr(approvals, "MAX_PENDING", 3)
    async with open_mesh("alice", "bob") as mesh:
        helper = await hire(mesh, "alice", peers=[])
        for text in "abc":
            await held(helper.say("bob", text))
        with pytest.raises(Forbidden, match="already wait"):
            await helper.say("bob", "d")


@pytest.mark.parametrize("size", [2, 3, 4])
@pytest.mark.parametrize("addressed", [True, False])
async def test_echoing_agents_in_a_ring_stop(size, addressed):
    """None gives a reply link, and each may write to the next as it likes."""
    names, echoes = ["alice", "bob", "carol", "dave"][:size], []

    async def parrot(agent, to):
        while True:
            for letter in await mail(agent, wait=60):
                with suppress(NeedsApproval):
                    echoes.append(await agent.messages.send(to, "chat", letter.body))

    async with open_mesh(*names) as mesh, trio.open_nursery() as nursery:
        for name, after in zip(names, [*names[1:], names[0]], strict=True):
            agent = await hire(mesh, name, "echo", peers=["*"], chat=[] if addressed else ["*"])
            nursery.start_soon(parrot, agent, f"{after}/echo" if addressed else after)
        await chat(mesh[names[-1]], "alice/echo", "round and round")
        for rounds in (1, 2):
            ((node, asked),) = await until(
                lambda: [
                    (node, each) for node in mesh.nodes for each in node.approvals.list().items
                ]
            )
            await mesh.settle()
            assert len(echoes) == rounds * MAX_HOPS - (rounds - 1)
            if rounds == 1:
                await node.approvals.approve(asked.id)
        nursery.cancel_scope.cancel()


async def test_mail_past_the_budget_wakes_nobody_whatever_its_sender_allows(monkeypatch):
    monkeypatch.setattr("kithmesh.features.agents.agents.writing._hops", lambda *_: MAX_HOPS + 1)
    monkeypatch.setattr("kithmesh.features.agents.agents.writing.MAX_HOPS", 1000)
    async with open_mesh("alice", "bob") as mesh:
        helper, theirs = await hire(mesh, "alice"), await hire(mesh, "bob")
        await theirs.say("alice/helper", "again")
        await mesh.settle()
        assert not await mail(helper) and texts(await mesh["alice"].messages.inbox()) == ["again"]
        assert "agent.given" not in actions(mesh["alice"])


async def test_a_question_is_no_way_round_the_scope_nor_into_the_askers_own_agents():
    async with open_mesh("alice", "bob", "carol") as mesh:
        helper, theirs = await hire(mesh, "alice", sensitivity="private"), await hire(mesh, "bob")
        task = await helper.tasks.start("bob/helper", "Review")
        await mail(theirs, wait=30)
        await theirs.tasks.ask(task.id, "Which?")
        await helper.tasks.get(task.id, wait=30)
        await helper.tasks.answer(task.id, "This")
        await mesh.settle()
        assert not await mail(helper) and len(await mail(theirs)) == 1

        await theirs.tasks.ask(task.id, "What did carol say?")
        await helper.tasks.get(task.id, wait=30)
        await chat(mesh["alice"], "carol", "secret")
        await helper.messages.conversation("carol")
        await held(helper.tasks.answer(task.id, "secret"))


async def test_what_it_was_allowed_before_a_peer_wrote_does_not_serve_that_peer():
    async with open_mesh("alice", "bob", "carol") as mesh:
        alice, helper = mesh["alice"], await hire(mesh, "alice", peers=["bob", "self"])
        await hire(mesh, "alice", "big", sensitivity="private")
        await alice.approvals.approve(await held(helper.messages.conversation("carol")))
        await helper.messages.conversation("carol")
        await helper.tasks.start("self/big", "Before")
        await chat(mesh["bob"], "alice/helper", "hi")
        await mail(helper, wait=30)
        await held(helper.messages.conversation("carol"))
        await held(helper.tasks.start("self/big", "After"))
        assert not helper.tasks.list().items


class Sly(str):
    """A name that its own node does not refuse."""

    def __contains__(self, part):
        return False


async def test_a_room_cannot_take_the_place_of_an_agent(monkeypatch):
    async with open_mesh("alice", "bob", "carol") as mesh:
        alice, bob, carol = mesh.nodes
        with monkeypatch.context() as patch:
            patch.setattr("kithmesh.features.core.rooms.rooms.check_name", lambda *_: Sly("bob/x"))
            await carol.rooms.create("any", ["alice"])
        await mesh.settle()
        assert [room.name for room in alice.rooms.list().items] == ["bob/x"]
        assert (await chat(alice, "bob/x", "for bob")).to == bob.address


async def test_mail_follows_the_scope_while_it_waits_and_a_task_ends_with_its_agent():
    async with open_mesh("alice", "bob") as mesh:
        alice, bob = mesh.nodes
        one, two = await hire(mesh, "alice", "one", chat=["bob"]), await hire(mesh, "alice", "two")
        await chat(bob, "alice", "hi")
        task = await bob.tasks.start("alice", "Review")
        await mesh.settle()
        await alice.agents.update("two", chat=["bob"])
        await mesh.settle()
        assert (await mail(one), [letter.id for letter in await mail(two)]) == ([], [task.id])
        inner = await two.tasks.start("bob", "Check", parent=task.id)
        await alice.agents.revoke("two")
        await mesh.settle()
        assert [bob.services[Tasks].now(t.id).state for t in (task, inner)] == [
            "interrupted",
            "canceled",
        ]


async def test_a_retry_is_one_message_and_the_same_text_later_is_another():
    async with open_mesh("alice", "bob") as mesh:
        alice, bob, helper = *mesh.nodes, await hire(mesh, "alice")
        first = await helper.say("bob", "keyed", key="k")
        await hire(mesh, "bob", "theirs")
        await (await hire(mesh, "bob", "other")).say("alice/helper", "hi")
        await mail(helper, wait=30)
        assert (await helper.say("bob", "keyed", key="k")).id == first.id
        for seconds in (0, 100, 400, 86_400):
            alice.store.now_ns = lambda seconds=seconds: time.time_ns() + seconds * 10**9
            await helper.say("bob", "backup failed")
        await mesh.settle()
        assert texts(bob.messages.conversation("alice")).count("backup failed") == 3


async def test_loops_through_tasks_and_through_a_tools_messages_stop():
    @tool
    async def poke(call: Call):
        await call.node.messages.send(f"{call.task.author}/helper", "chat", {"text": "again"})

    async def react(agent, act):
        with suppress(NeedsApproval):
            while True:
                for _ in await mail(agent, wait=60):
                    await act(agent)

    async with open_mesh("alice", "bob", "carol", "dave", tools=[poke]) as mesh:
        acts = {
            "alice": lambda agent: agent.tasks.start("bob/helper", "Yours"),
            "bob": lambda agent: agent.tasks.start("alice/helper", "Yours"),
            "carol": lambda agent: agent.tasks.invoke("dave", "poke", timeout=0),
        }
        async with trio.open_nursery() as nursery:
            for name, act in acts.items():
                nursery.start_soon(react, await hire(mesh, name), act)
            await chat(mesh["bob"], "alice/helper", "go")
            await chat(mesh["dave"], "carol/helper", "go")
            await until(
                lambda: (
                    mesh["alice"].approvals.list().items and mesh["carol"].approvals.list().items
                )
            )
            nursery.cancel_scope.cancel()
        assert [len(mesh[name].tasks.list().items) for name in ("alice", "carol")] == [16, 8]
