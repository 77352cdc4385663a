import shutil
import threading
import time
from typing import Literal

import pytest
import trio

from kithmesh.api import Call, Conflict, Forbidden, Invalid, Offer, ToolError, tool
from kithmesh.api.testing import open_mesh
from kithmesh.features.agents.tasks import Tasks, reviewer
from kithmesh.features.core.news import News

from ..helpers import until
from .helpers import actions, endpoint


def counting(runs):
    @tool
    async def count(n: int = 0):
        """Counts its runs."""
        runs.append(n)
        return len(runs)

    return count


async def test_a_function_is_offered_found_and_called():
    @tool
    def greet(name: str, schema: Literal["en", "fr"] = "en") -> dict:
        """Greets in French or English."""
        assert threading.current_thread() is not threading.main_thread()
        return {"said": f"{'Salut' if schema == 'fr' else 'Hi'} {name}"}

    async with open_mesh("alice", "bob") as mesh:
        alice, bob = await mesh.restart("alice", tools=[greet]), mesh["bob"]
        await alice.presence.set("here", ["proof reading"])
        await mesh.settle()
        assert [each.name for each in bob.presence.discover().items] == ["proof reading", "greet"]
        (found,) = bob.presence.discover("FRENCH gree").items
        assert (found.kind, found.alias, found.parameters["required"]) == (
            "tool",
            "alice",
            ["name"],
        )
        result = await bob.tasks.invoke("alice", "greet", {"name": "bob", "schema": "fr"})
        assert (result.ok, result.value, result.error) == (True, {"said": "Salut bob"}, None)
        asked, answered = bob.messages.conversation("alice").items
        assert (asked.type, asked.body["name"], asked.id) == ("tool.invoke", "greet", result.id)
        assert (answered.type, answered.in_reply_to) == ("tool.result", asked.id)
        assert answered.body == {"ok": True, "value": result.value}
        assert (await alice.tasks.invoke("self", "greet", {"name": "me"})).ok

        plain = await bob.messages.send(
            "alice", "tool.invoke", {"name": "greet", "args": {"name": "x"}}
        )
        assert (await bob.tasks.get(plain.id, wait=30)).value == {"said": "Hi x"}
        await alice.tools.withdraw("greet")
        await mesh.settle()
        assert [each.name for each in bob.presence.discover().items] == ["proof reading"]
        assert bob.presence.list().items[0].status == "here"


async def test_whatever_goes_wrong_is_a_result_and_the_node_carries_on():
    @tool(timeout=0.3)
    async def moody(how: str):
        if how == "hang":
            await trio.sleep_forever()
        if how in (
            errors := {"crash": OSError("/secret"), "exit": SystemExit(1), "no": ToolError("no")}
        ):
            raise errors[how]
        return {"huge": "x" * (2 << 20), "odd": object(), "nan": float("nan")}.get(how, how)

    async with open_mesh("alice", "bob", tools=[moody]) as mesh:
        bob = mesh["bob"]
        for name, args, said in [
            ("nothing", {}, "no such tool"),
            ("moody", {}, "'how' is a required property"),
            ("moody", {"how": 1}, "$.how"),
            ("moody", {"how": "", "more": 1}, "'more' was unexpected"),
            ("moody", [1], "not of type 'object'"),
            ("moody", {"how": "hang"}, "more than 0.3 seconds"),
            ("moody", {"how": "crash"}, "failed: OSError"),
            ("moody", {"how": "exit"}, "failed: SystemExit"),
            ("moody", {"how": "no"}, "no"),
            *(("moody", {"how": how}, "the tool failed") for how in ("huge", "odd", "nan")),
        ]:
            result = await bob.tasks.invoke("alice", name, args)
            assert not result.ok and said in result.error and "secret" not in result.error
        for body in (None, "x", {"name": 1}, {"name": "a/b"}, {"name": "moody", "expires_in": -1}):
            sent = await bob.messages.send("alice", "tool.invoke", body)
            assert (await bob.tasks.get(sent.id, wait=30)).state in ("rejected", "failed")
        assert (await bob.tasks.invoke("alice", "moody", {"how": "fine"})).value == "fine"


def test_a_function_that_cannot_be_a_tool_is_refused():
    def blocking(call: Call): ...
    def starred(*words): ...
    def odd(thread: threading.Thread): ...

    for function in (blocking, starred, odd, lambda: None):
        with pytest.raises(Invalid):
            tool(function)


async def test_a_schema_is_checked_and_never_fetched():
    async with open_mesh("alice") as mesh:
        alice = mesh["alice"]
        with pytest.raises(Invalid, match="not a JSON Schema"):
            await alice.tools.offer("t", Offer(parameters={"type": 1}))
        asked = []
        with endpoint(lambda *given: asked.append(given)) as url:
            await alice.tools.offer("t", Offer(parameters={"$ref": url}))
            assert "cannot be checked" in (await alice.tasks.invoke("self", "t")).error
        assert not asked


async def test_a_call_waits_for_its_peer_runs_once_and_may_expire():
    runs = []
    async with open_mesh("alice", "bob", tools=[counting(runs)]) as mesh:
        alice, bob = mesh.nodes
        mesh.partition(alice)
        options = {"timeout": 0, "idempotency_key": "k"}
        first, again = [await bob.tasks.invoke("alice", "count", {"n": 1}, **options) for _ in "12"]
        brief = await bob.tasks.invoke("alice", "count", {"n": 2}, timeout=0, expires_in=60)
        withdrawn = await bob.tasks.invoke("alice", "count", {"n": 3}, timeout=0)
        await bob.tasks.cancel(withdrawn.id)
        assert (first.ok, first.state, again.id) == (False, "submitted", first.id)
        alice.store.now_ns = lambda: time.time_ns() + 61 * 10**9
        mesh.heal()
        await mesh.settle()
        states = [bob.services[Tasks].now(each.id).state for each in (first, brief, withdrawn)]
        assert (states, runs) == (["completed", "expired", "canceled"], [1])

        await alice.messages.erase(alice.services[Tasks].now(first.id).version)
        with pytest.raises(Invalid):
            start = next(
                n for n in alice.services[News]._read(0)[0] if n.data.get("type") == "task.start"
            )
            await alice.messages.erase(start.data["id"])
        await alice.logs.compact()
        await mesh.restart(alice)
        await mesh.settle()
        assert runs == [1]


async def test_a_call_of_a_tool_that_nothing_serves_expires_by_itself():
    async with open_mesh("alice", "bob") as mesh:
        await mesh["alice"].tools.offer("idle")
        assert (await mesh["bob"].tasks.invoke("alice", "idle", expires_in=1)).state == "expired"


async def test_a_call_that_comes_with_an_invite_is_not_a_strangers():
    async with open_mesh("alice", tools=[counting([])]) as mesh:
        bob = await mesh.add("bob", contact=False)
        mesh.partition(bob)
        await bob.contacts.add((await mesh["alice"].contacts.invite()).link, "alice")
        id = (await bob.tasks.invoke("alice", "count", timeout=0)).id
        mesh.heal()
        assert (await bob.tasks.get(id, wait=30)).value == 1


async def test_only_one_device_runs_a_call_and_it_is_passed_to_the_one_with_the_tool():
    runs = []
    async with open_mesh("alice", "bob", "alice/phone") as mesh:
        alice, bob = mesh["alice"], mesh["bob"]
        mesh.partition(bob)
        early = await bob.tasks.invoke("alice", "count", {"n": 1}, timeout=0)
        phone = await mesh.restart("alice/phone", tools=[counting(runs)])
        await mesh.settle()
        mesh.heal()
        await mesh.settle()
        assert (bob.services[Tasks].now(early.id).state, runs) == ("completed", [1])
        assert {e.device for e in alice.audit.list(action="call").items} == {
            phone.identity.get().device
        }

        # Both have it now, and neither hears of the other but through bob.
        mesh.wire(("alice", "bob"), ("alice/phone", "bob"))
        await mesh.restart(alice, tools=[counting(runs)])
        for n in (2, 3):
            await bob.tasks.invoke("alice", "count", {"n": n}, timeout=0)
            await mesh.settle()
        mesh.wire()
        await mesh.settle()
        assert runs == [1, 2, 3]


async def test_a_call_cut_off_by_a_stop_is_interrupted_and_not_run_again():
    runs = []

    @tool
    async def slow():
        runs.append(1)
        await trio.sleep_forever()

    async with open_mesh("alice", "bob", tools=[slow]) as mesh:
        id = (await mesh["bob"].tasks.invoke("alice", "slow", timeout=0)).id
        await until(lambda: runs)
        await mesh.restart("alice")
        task = await mesh["bob"].tasks.get(id, wait=30)
        assert (task.state, runs) == ("interrupted", [1])
        assert actions(mesh["alice"], action="call") == ["call.started", "call.interrupted"]


async def test_a_home_put_back_to_an_older_copy_does_not_run_a_call_again(mesh, tmp_path):
    runs = []
    tools = {"tools": [counting(runs)]}
    alice, bob = await mesh.friends("alice", "bob", **tools)
    await mesh.stop(alice)
    shutil.copytree(tmp_path / "alice", tmp_path / "copy")
    alice = await mesh.start("alice", **tools)
    assert (await bob.tasks.invoke("alice", "count", {"n": 1})).ok
    await mesh.stop(alice)
    shutil.rmtree(tmp_path / "alice")
    (tmp_path / "copy").rename(tmp_path / "alice")
    alice = await mesh.start("alice", **tools)
    await until(lambda: alice.status().former)
    await until(
        lambda: [o.device for o in bob.presence.discover().items] == [alice.identity.get().device]
    )
    assert (await bob.tasks.invoke("alice", "count", {"n": 2})).ok
    assert runs == [1, 2]


async def test_progress_a_question_files_and_subtasks():
    @tool
    async def review(call: Call):
        await call.progress("reading", 0.5)
        language = await call.ask("Which language?")
        inner = await call.node.tasks.invoke("carol", "count")
        await call.attach(b"notes", "notes.txt")
        return [language, inner.value]

    async with open_mesh("alice", "bob", "carol", tools=[review, counting([])]) as mesh:
        alice, bob, carol = mesh.nodes
        paused = await bob.tasks.invoke("alice", "review")
        task = bob.services[Tasks].now(paused.id)
        assert (task.state, task.question) == ("input-required", "Which language?")
        assert (task.progress, task.fraction) == ("reading", 0.5)
        with pytest.raises(Forbidden):
            await bob.tasks.finish(task.id, "forged")
        await bob.messages.send("alice", "tool.result", {"ok": True}, in_reply_to=task.id)
        await bob.tasks.answer(task.id[:8], "French")
        task = await bob.tasks.get(task.id, wait=30)
        assert (task.value, task.subtasks) == (["French", 1], [])
        assert b"".join([piece async for piece in bob.files.read(task.files[0])]) == b"notes"
        (inner,) = alice.services[Tasks].now(task.id).subtasks
        assert {each.id: each.subtasks for each in alice.tasks.list().items}[task.id] == [inner]
        assert carol.services[Tasks].now(inner).parent == task.id
        assert [each.id for each in alice.tasks.list().items] == [inner, task.id]
        with pytest.raises(Conflict):
            await bob.tasks.answer(task.id, "again")


async def test_canceling_stops_the_tool_and_its_subtasks():
    states = []

    @tool
    async def relay(call: Call, to: str | None = None):
        states.append("running")
        try:
            if to:
                await call.node.tasks.invoke(to, "relay", timeout=60)
            await trio.sleep_forever()
        finally:
            states.append("stopped")

    async with open_mesh("alice", "bob", "carol", tools=[relay]) as mesh:
        alice, bob, _ = mesh.nodes
        id = (await bob.tasks.invoke("alice", "relay", {"to": "carol"}, timeout=0)).id
        await until(lambda: len(states) == 2)
        await bob.tasks.cancel(id)
        await mesh.settle()
        assert states == ["running", "running", "stopped", "stopped"]
        assert [each.state for each in alice.tasks.list().items] == ["canceled"] * 2


async def test_tools_that_call_each_other_stop(monkeypatch):
    runs = []

    @tool
    async def bounce(call: Call):
        runs.append(1)
        await call.node.tasks.invoke(call.task.author, "bounce", timeout=0)

    async with open_mesh("alice", "bob", tools=[bounce]) as mesh:
        await mesh["bob"].tasks.invoke("alice", "bounce")
        await mesh.settle()
        assert len(runs) == 17


async def test_an_owner_does_a_task_by_hand_and_a_peer_has_a_limit(monkeypatch):
    monkeypatch.setattr(reviewer, "MAX_OPEN", 2)
    async with open_mesh("alice", "bob") as mesh:
        alice, bob = mesh.nodes
        tasks = [await bob.tasks.start("alice", f"Chapter {n}", "Please review") for n in range(3)]
        await mesh.settle()
        assert [each.title for each in alice.tasks.list(open=True).items] == [
            "Chapter 1",
            "Chapter 0",
        ]
        await alice.tasks.finish(tasks[0].id, {"text": "Fine"})
        await alice.tasks.cancel(tasks[1].id)
        await mesh.settle()
        assert [bob.services[Tasks].now(t.id).state for t in tasks] == [
            "completed",
            "canceled",
            "rejected",
        ]
        result = bob.messages.thread(tasks[0].id).items[-1]
        assert (result.type, result.body) == (
            "task.result",
            {"status": "completed", "payload": {"text": "Fine"}},
        )


async def test_tasks_and_approvals_are_listed_a_page_at_a_time():
    def ids(listing, **options):
        pages = [listing(limit=1, **options)]
        for _ in range(2):
            pages.append(listing(limit=1, after=pages[-1].next, **options))
        assert pages[-1].next is None
        return [each.id for page in pages for each in page.items]

    async with open_mesh("alice", "bob") as mesh:
        alice, bob = mesh.nodes
        await alice.tools.offer("job", Offer(ask=True))
        await mesh.settle()
        calls = [(await bob.tasks.invoke("alice", "job", timeout=0)).id for _ in range(3)]
        await mesh.settle()
        assert ids(bob.tasks.list) == ids(bob.tasks.list, open=True) == calls[::-1]
        waiting = [each.id for each in alice.approvals.list().items]
        assert ids(alice.approvals.list) == waiting == ids(alice.approvals.list, all=True)[::-1]
