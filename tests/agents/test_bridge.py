"""Agents that know only the bridge's contract."""

import threading
import time

import httpx
import pytest
import trio

from kithmesh.api.testing import open_mesh
from kithmesh.features.agents.agents import Agents, webhooks

from ..helpers import PATIENCE, until
from ..mesh import chat, wait_for
from .helpers import bearing, endpoint, free_port, said_to


class Agent:
    """It replies while the node's request is open, and repeats that in its response."""

    def __init__(self, person, name):
        self.person, self.name, self.port, self.got = person, name, free_port(), []
        self.before = self.after = lambda body: None

    def choose(self, *arguments):
        url = f"http://127.0.0.1:{self.port}/message"
        said = self.person.json("agent", "use", self.name, "--url", url, "--port", "0", *arguments)
        self.secret = said["secret"]

    def post(self, path, body):
        with bearing(self.person, self.secret, self.person.get("/engines")["bridge"]) as http:
            return http.post(f"/bridge/{path}", json=body)

    def answer(self, body, headers):
        assert headers["Authorization"] == f"Bearer {self.secret}"
        self.got.append(body)
        self.before(body)
        text = f"{self.name}: {body['text']}"
        assert self.post("send", {"to": body["from"], "text": text}).json()["messageId"]
        self.after(body)
        return 200, {"text": text}

    def running(self):
        return endpoint(self.answer, self.port)


@pytest.mark.slow
def test_a_conversation_with_each_reply_once_whatever_stops(friends):
    alice, bob = friends("bob")
    (agent := Agent(alice, "desk")).choose("--chat", "bob")
    second, killed = threading.Event(), threading.Event()
    # The first request stays open until the second has come.
    agent.after = lambda body: second.set() if body["text"] == "two" else second.wait(PATIENCE)
    with agent.running():
        sent = [bob.chat(alice, text) for text in ("one", "two")]
        wait_for(lambda: len(said_to(bob, alice)) == 2)
        assert sorted(agent.got, key=lambda body: body["text"])[0] == {
            "from": bob.address,
            "fromOwnerId": bob.address,
            "fromName": "bob",
            "text": "one",
            "messageId": sent[0]["id"],
        }
        agent.after = lambda body: killed.wait(PATIENCE)
        bob.chat(alice, "three")
        wait_for(lambda: len(said_to(bob, alice)) == 3)
        alice.post("/sync/pause")
        alice.process.kill()
        killed.set()
    alice.up()
    bob.chat(alice, "four")
    assert "nothing listens" in wait_for(lambda: alice.get("/agents/desk")["error"])
    alice.stop()
    alice.up()
    with agent.running():
        task = bob.post("/tasks", {"to": "alice", "title": "five"})
        assert bob.get(f"/tasks/{task['id']}", wait=30)["value"] == {"text": "desk: five"}
        wait_for(lambda: not alice.get("/agents/desk")["waiting"] and len(said_to(bob, alice)) > 3)
    assert said_to(bob, alice) == [f"desk: {text}" for text in ("one", "two", "three", "four")]
    assert len(agent.got) == 5


@pytest.mark.slow
def test_one_agent_is_active_and_each_route_needs_its_secret(friends, tmp_path):
    alice, bob, carol = friends("bob", "carol")
    old, agent = Agent(alice, "old"), Agent(alice, "openclaw")
    assert (
        alice.call("PUT", "/engines/external", {"name": "homeclaw", "port": 0})["mode"]
        == "external"
    )
    assert alice.get("/agents/homeclaw")["url"] == "http://127.0.0.1:8010/message"
    assert "runs on this machine" in alice.fails(
        "agent", "use", "far", "--url", "http://example.invalid"
    )
    old.choose("--chat", "*")
    agent.choose()
    with old.running(), agent.running():
        bob.chat(alice, "hi")
        assert wait_for(lambda: said_to(bob, alice)) == ["openclaw: hi"]
    bridge, plain = (
        alice.get("/engines")["bridge"],
        alice.post("/agents", {"name": "plain"})["token"],
    )
    for secret, status in [
        ("x", 401),
        (alice.info()["token"], 401),
        (plain, 401),
        (old.secret, 403),
    ]:
        with bearing(alice, secret, bridge) as http:
            answers = [http.get("/bridge/list-tools"), http.post("/bridge/send", json={})]
        assert [(a.status_code, a.json()["ok"], bool(a.json()["reason"])) for a in answers] == [
            (status, False, True)
        ] * 2

    with bearing(alice, agent.secret, bridge) as http:
        tools = {each["name"]: each for each in http.get("/bridge/list-tools").json()["tools"]}
        for body in (
            "{",
            "[]",
            '{"to": "bob"}',
            '{"to": "bob", "text": "\\ud800"}',
            " " * (1 << 20) + "{}",
        ):
            assert http.post("/bridge/send", content=body).status_code == 400
    assert all(each["paramSchema"] == each["parameters"] for each in tools.values())
    assert tools["share_file"]["requiresApproval"] and not tools["chat.send"]["requiresApproval"]

    def execute(name, **params):
        answer = agent.post("execute-tool", {"toolName": name, "params": params})
        result = answer.json()["result"]
        assert answer.status_code == 200 and result["toolName"] == name and result["correlationId"]
        assert result["latencyMs"] >= 0 and result["ok"] == ("error" not in result)
        return result.get("result")

    assert [c["alias"] for c in execute("mesh.listContacts")["contacts"]] == ["bob"]
    assert execute("mesh.findContact", query="carol") == {"contacts": []}
    assert execute("mesh.getProfile")["owner"] == alice.address
    alice.call("PUT", "/vault", {"path": str(tmp_path / "vault")})
    for name in ("club/a", "own"):
        alice.call("PUT", f"/notes/{name}", {"text": "hi"})
    alice.call("PUT", "/vault/sensitivity", {"path": "club", "sensitivity": "friends"})
    for tool in ("vault.search", "mesh.findKnowledge"):
        assert [e["untrusted"]["path"] for e in execute(tool, query="hi", more=1)["passages"]] == [
            "club/a.md"
        ]
    assert execute("mesh.sendMessage", to="bob", text="a") != execute(
        "chat.send", targetOwnerId=bob.address, text="b"
    )
    assert execute("chat.send", targetOwnerId=carol.address, text="c") is execute("nothing") is None
    bob.call("PUT", "/vault", {"path": str(tmp_path / "bobs"), "allow_published": True})
    bob.call("PUT", "/notes/why", {"text": "---\npublished: true\n---\nBecause."})
    (passage,) = execute("knowledge.query", targetOwnerId=bob.address, query="Why?")["passages"]
    assert passage["untrusted"]["passage"] == "Because."

    wish = {
        "targetOwnerId": bob.address,
        "vaultRelativePath": "../owner.key",
        "sensitivity": "friends",
    }
    proposal = agent.post("agent-share-proposal", wish).json()["proposal"]
    assert wish.items() < proposal.items()
    assert "--file" in alice.fails("approvals", "approve", proposal["proposalId"])
    (file := tmp_path / "notes.md").write_text("notes")
    alice.says("approvals", "approve", proposal["proposalId"], "--file", file)
    assert wait_for(lambda: bob.get("/files")["items"])[0]["name"] == "notes.md"

    alice.call("DELETE", "/agents/openclaw")
    assert agent.post("send", {"to": "bob", "text": "x"}).status_code == 403
    old.choose()
    assert alice.json("agent", "mode", "none")["bridge"] is None
    with pytest.raises(httpx.ConnectError):
        wait_for(lambda: not httpx.get(bridge, trust_env=False))


async def test_each_task_gets_its_own_answer_and_none_is_posted_after_it_expires():
    got, down = [], [True]

    def answer(body, _):
        if down:
            return 503, {}
        got.append(body["text"])
        time.sleep(0.3 * (body["text"] == "slow"))  # in which the other could overtake it
        trio.from_thread.run(agent.answer, body["from"], body["text"], trio_token=token)
        return 200, {}

    async with open_mesh("alice", "bob") as mesh:
        alice, bob, token = *mesh.nodes, trio.lowlevel.current_trio_token()
        with endpoint(answer) as url:
            await alice.engines.use("desk", url=url, chat=["bob"])
            agent = alice.services[Agents].acting(alice.agents.token("desk").token)
            late = await bob.tasks.start("alice", "late", expires_in=1)
            assert (await bob.tasks.get(late.id, wait=30)).state == "expired"
            down.clear()
            tasks = [await bob.tasks.start("alice", title) for title in ("slow", "fast")]
            results = [(await bob.tasks.get(task.id, wait=30)).value["text"] for task in tasks]
        assert results == got == ["slow", "fast"]


async def test_an_agent_that_answers_later_or_not_at_all():
    async with open_mesh("alice", "bob") as mesh:
        alice, bob = mesh.nodes
        with endpoint(lambda *_: (200, {})) as url:
            await alice.engines.use("desk", url=url, chat=["bob"])
            agent = alice.services[Agents].acting(alice.agents.token("desk").token)
            sent = [await chat(bob, "alice", text) for text in ("one", "two")]
            task = await bob.tasks.start("alice", "three")
            await until(lambda: agent.tasks.list().items and not alice.agents.get("desk").waiting)
        ids = [await agent.answer(bob.address, text) for text in ("done", "ok", "ok")]
        assert [alice.messages.get(id).in_reply_to for id in ids] == [
            each.id for each in (task, *sent)
        ]


async def test_mail_is_given_up_after_ten_errors_and_one_held_too_long_is_delivered(monkeypatch):
    monkeypatch.setattr(webhooks, "_BACKOFF", webhooks._BACKOFF._replace(longest=0.01))
    monkeypatch.setattr(webhooks, "HOLD_SECONDS", 2)
    got, over = [], threading.Event()

    def answer(body, _):
        got.append(body["text"])
        if body["text"] == "held":
            over.wait(PATIENCE)
        return 500, {}

    async with open_mesh("alice", "bob") as mesh:
        alice, bob = mesh.nodes
        with endpoint(answer) as url:
            await alice.engines.use("desk", url=url, chat=["bob"])
            task = await bob.tasks.start("alice", "poison")
            assert (await bob.tasks.get(task.id, wait=30)).state == "failed"
            await chat(bob, "alice", "held")
            await until(lambda: "held" in got and not alice.agents.get("desk").waiting)
            over.set()
    assert got == ["poison"] * 10 + ["held"]
