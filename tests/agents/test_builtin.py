"""The built-in agent, with a scripted endpoint in the place of a model."""

import json

import pytest

from kithmesh.api import NewModel, tool
from kithmesh.api.testing import open_mesh
from kithmesh.features.agents.agents import builtin

from ..helpers import files_holding, until
from ..mesh import chat
from .helpers import endpoint


def saying(content=None, **calls):
    listed = [
        {"id": name, "type": "function", "function": {"name": name, "arguments": json.dumps(args)}}
        for name, args in calls.items()
    ]
    return 200, {
        "choices": [{"message": {"role": "assistant", "content": content, "tool_calls": listed}}]
    }


def obeying(body, _):
    """It does what the last message says, and then tells what the tools gave."""
    results = [each["content"] for each in body["messages"] if each["role"] == "tool"]
    return (
        saying("\n".join(results))
        if results
        else saying(**json.loads(body["messages"][-1]["content"]))
    )


async def ask(node, to, text):
    asked = await chat(node, f"{to}/assistant", text)
    replies = await until(lambda: node.messages.thread(asked.id).items[1:])
    return replies[0].body["text"]


@pytest.fixture(autouse=True)
def impatient(monkeypatch):
    monkeypatch.setattr(builtin, "_BACKOFF", builtin._BACKOFF._replace(first=0.01))


async def test_it_remembers_its_own_part_of_each_conversation_across_restarts():
    seen = []

    def counting(body, headers):
        seen.append((body["model"], headers["Authorization"], body["messages"][1:]))
        return saying(f"answer {len(seen)}")

    async with open_mesh("alice", "bob", "carol") as mesh:
        bob, carol = mesh["bob"], mesh["carol"]
        with endpoint(counting) as url:
            await mesh["alice"].engines.set_model(
                NewModel(url=f"{url}/v1/", name="m", key="sesame")
            )
            await mesh.settle()
            await chat(bob, "alice", "only for alice")
            assert [await ask(bob, "alice", "one"), await ask(carol, "alice", "two")] == [
                "answer 1",
                "answer 2",
            ]
            await mesh.settle()
            alice = await mesh.restart("alice")
            await alice.logs.rebuild()
            task = await bob.tasks.start("alice/assistant", "three")
            assert (await bob.tasks.get(task.id, wait=30)).value == {"text": "answer 3"}
        assert [[each["content"] for each in said] for *_, said in seen] == [
            ["one"],
            ["two"],
            ["one", "answer 1", "three"],
        ]
        assert seen[0][:2] == ("m", "Bearer sesame") and "sesame" not in str(alice.engines.get())
        assert files_holding(alice.store.directory, b"sesame") == ["model.json"]


async def test_it_uses_tools_under_a_token_for_each_conversation():
    @tool
    async def add(a: int, b: int):
        return a + b

    async with open_mesh("alice", "bob", "carol", tools=[add]) as mesh:
        alice, bob, carol = mesh.nodes
        await chat(carol, "alice", "carol's secret")
        await chat(bob, "alice", "bob's secret")
        with endpoint(obeying) as url:
            await alice.engines.set_model(NewModel(url=url, name="m"))
            await mesh.settle()
            search = json.dumps({"read_messages": {"query": "s secret"}})
            for node, to, secrets in [
                (bob, "alice", "bob"),
                (carol, "alice", "carol"),
                (alice, "self", "bob carol"),
            ]:
                said = await ask(node, to, search)
                assert [name for name in ("bob", "carol") if f"{name}'s" in said] == secrets.split()
            orders = {
                "read_messages": {"contact": "carol"},
                "send_message": {"to": "carol", "text": "from bob"},
                "start_task": {"to": "self/assistant", "title": search},
                "call_tool": {"to": "bob", "tool": "add", "args": {"a": 40, "b": 2}},
                "wait_for_mail": {},
            }
            *refused, called, _ = map(
                json.loads, (await ask(bob, "alice", json.dumps(orders))).split("\n")
            )
        assert all("waits for the owner" in each["error"] for each in refused)
        assert called["untrusted"]["value"] == 42 and len(alice.approvals.list().items) == 3
        await mesh.settle()
        assert not (await carol.messages.search("from bob")).items[1:]


async def test_a_model_that_is_missing_away_broken_or_endless():
    answers = (
        [(503, {})] * 5 + [saying("late")] + [(500, {"error": "/secret"})] * 3 + [(200, [])] * 3
    )
    async with open_mesh("alice", "bob") as mesh:
        alice, bob = mesh.nodes
        assert (await alice.engines.set_mode("builtin")).model is None
        assert "kith agent model" in await ask(alice, "self", "hello?")
        with endpoint(
            lambda body, _: answers.pop(0) if answers else saying("enough", whoami={})
        ) as url:
            await alice.engines.set_model(NewModel(url=url, name="m"))
            await mesh.settle()
            said = [await ask(bob, "alice", text) for text in "abcd"]
        assert said == ["late", *["I cannot answer: my model failed."] * 2, "enough"]
        await alice.engines.set_mode("none")
        task = await bob.tasks.start("alice/assistant", "anyone?")
        assert (await bob.tasks.get(task.id, wait=30)).state == "rejected"


async def test_two_built_in_agents_do_not_talk_for_ever():
    async with open_mesh("alice", "bob") as mesh:
        with endpoint(lambda *_: saying("And you?")) as url:
            for node in mesh.nodes:
                await node.engines.set_model(NewModel(url=url, name="m"))
                await node.agents.update("assistant", chat=["*"])
            await chat(mesh["bob"], "alice", "How are you?")
            await until(lambda: any(node.approvals.list().items for node in mesh.nodes))
            await mesh.settle()
        assert len(mesh["bob"].messages.conversation("alice").items) == 17


@pytest.mark.slow
def test_from_the_command_line(person):
    alice = person("alice")
    assert "kith agent model URL NAME" in alice.fails("agent", "ask", "hi")
    with endpoint(lambda body, _: saying(f"{len(body.get('tools', ()))} tools")) as url:
        assert alice.json("agent", "model", url, "m")["mode"] == "builtin"
        assert alice.says("agent", "ask", "hi") == "19 tools\n"
