"""An agent's instructions reach its model by every engine, and no contact."""

import json
import os

import httpx2
import mcp
import pytest
from mcp.client.streamable_http import streamable_http_client

from kithmesh.api import Client, Invalid, Joining, NewModel, Skill
from kithmesh.api.testing import open_mesh

from ..helpers import until
from ..mesh import KITH, chat, wait_for
from .helpers import bearing, endpoint

SECRET, PUBLIC = "Never go below 3 a kilo, 九折", "Sells plums"


def all_that_is_held_by(node):
    with node.store.read() as snapshot:
        ids = [arrival.id for arrival in snapshot.timeline.arrivals(0)]
        return json.dumps([event.body for event in snapshot.timeline.many(ids)], ensure_ascii=False)


async def test_the_built_in_agent_is_told_them_and_contacts_only_its_description():
    prompts = []

    def failing(body, _):
        prompts.append(body["messages"][0]["content"])
        if len(prompts) == 1:
            return 400, {"error": prompts[0]}
        return 200, {"choices": [{"message": {"content": "4 a kilo"}}]}

    async with open_mesh("alice", "bob") as mesh:
        alice, bob, phone = *mesh.nodes, await mesh.add("alice/phone")
        with endpoint(failing) as url:
            await alice.engines.set_model(NewModel(url=url, name="m"))
            await mesh.settle()
            await phone.agents.update("assistant", instructions=SECRET)
            await phone.agents.update("assistant", description=PUBLIC)
            await alice.membership.join(Joining())
            await alice.membership.offer("assistant", Skill(price=1))
            await mesh.settle()
            asked = await chat(bob, "alice/assistant", "how much?")
            await until(lambda: bob.messages.thread(asked.id).items[1:])
        assert SECRET in prompts[-1] and PUBLIC in prompts[-1]
        assert [each.description for each in bob.presence.discover().items] == [PUBLIC]
        assert PUBLIC in all_that_is_held_by(bob) and "below 3" not in all_that_is_held_by(bob)

        assert (await mesh.restart("alice")).agents.get("assistant").instructions == SECRET
        assert (await phone.agents.update("assistant", instructions="")).instructions == ""
        with pytest.raises(Invalid, match="instructions"):
            await phone.agents.update("assistant", instructions="x" * 20_001)


async def test_an_agent_behind_the_bridge_gets_them_with_each_letter():
    posted = []
    async with open_mesh("alice", "bob") as mesh:
        alice, bob = mesh.nodes
        with endpoint(lambda body, _: posted.append(body) or (200, {})) as url:
            await alice.engines.use("desk", url=url, instructions=SECRET)
            await mesh.settle()
            await chat(bob, "alice/desk", "how much?")
            (letter,) = await until(lambda: posted)
        assert (letter["text"], letter["instructions"]) == ("how much?", SECRET)
        await alice.agents.revoke("desk")
        await alice.agents.add("desk")
        assert alice.agents.get("desk").instructions == ""


@pytest.mark.slow
async def test_each_token_gets_its_own_by_mcp_and_by_python(friends):
    alice, bob = friends("bob")
    added = alice.run("agent", "add", "shop", "--description", PUBLIC, "--instructions", SECRET)
    assert "Contacts can read its description" in added.stderr
    tokens = {"shop": added.stdout.strip(), "other": alice.says("agent", "add", "other").strip()}
    wait_for(lambda: PUBLIC in bob.says("discover"))
    card = bob.get("/a2a/alice/shop/.well-known/agent-card.json")
    assert "below 3" not in str([card, bob.json("discover"), bob.get("/presence")])

    _, output = alice.spawn("mcp", "--http", "127.0.0.1:0", "--json")
    url = json.loads(wait_for(output.read_text))["url"]
    for name, token in tokens.items():
        expected, headers = name == "shop", {"Authorization": f"Bearer {token}"}
        with Client(api=alice.info()["api"], token=token) as client, bearing(alice, token) as http:
            assert client.instructions() == SECRET * expected
            assert http.get("/v1/agents/shop").status_code == 403
        words = ["--home", str(alice.home), "mcp", "--agent", name]
        command = mcp.StdioServerParameters(command=KITH, args=words, env=dict(os.environ))
        async with httpx2.AsyncClient(headers=headers, timeout=60, trust_env=False) as http:
            for server in (command, streamable_http_client(url, http_client=http)):
                async with mcp.Client(server) as session:
                    assert (SECRET in session.instructions) == expected
