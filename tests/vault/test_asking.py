"""Asking many, composing an answer, and agents that do so."""

import json

import pytest
import trio

from kithmesh.api import Forbidden, NewModel, Unavailable
from kithmesh.api.bridge import tools
from kithmesh.api.testing import open_mesh
from kithmesh.features.agents.agents import toolbox
from kithmesh.features.knowledge.asking.serving import TOPIC, PeerReply
from kithmesh.features.knowledge.vault import Hit
from kithmesh.features.network.connections import Network

from ..agents.helpers import endpoint, held, hire, mail
from ..helpers import until
from ..mesh import chat
from .helpers import PUBLISHED, found, lay, read

FILES = {"own.md": "tea secret", "club/a.md": "tea for friends", "blog.md": PUBLISHED + "tea"}


async def refresh(node, root):
    await node.vault.use(lay(root, FILES), allow_published=True)
    await node.vault.mark("club", "friends")


async def test_a_slow_peer_and_a_bad_one_leave_the_others_answers(mesh, tmp_path):
    ann, bob, slow, bad, sly = await mesh.friends("ann", "bob", "slow", "bad", "sly")
    await refresh(bob, tmp_path / "notes")
    forged = Hit(peer=bob.address, path="p", title="t", snippet="", heading="", passage="")

    async def says(said, *_):
        return said or await trio.sleep_forever()

    for node, said in (
        (slow, None),
        (bad, b"{"),
        (sly, PeerReply(hits=[forged]).model_dump_json().encode()),
    ):
        node.services[Network].replicator.answerers[TOPIC] = lambda *_, said=said: says(said)
    answer = await ann.knowledge.ask("tea", timeout=2)
    states = {ann.contacts.get(each.peer).alias: each.state for each in answer.peers}
    assert states == {"bob": "answered", "slow": "late", "bad": "failed", "sly": "answered"}
    assert [(hit.peer, hit.path) for hit in answer.passages] == [
        (bob.address, "blog.md"),
        (sly.address, "p"),
        (bob.address, "club/a.md"),
    ]
    assert (answer.answer, answer.error) == (None, None)
    with pytest.raises(Unavailable, match="bad gave no answer"):
        await found(ann, "tea", "bad")


async def test_a_referred_peer_is_dialled_to_be_asked(mesh, tmp_path):
    ann, bob, cy = await mesh.friends("ann", "bob", "cy")
    await refresh(cy, tmp_path / "notes")
    await ann.introductions.introduce("bob", "cy")
    await until(lambda: bob.messages.requests().items and cy.messages.requests().items)
    await bob.contacts.update(cy.address, trust="referred")
    await cy.contacts.update(bob.address, trust="referred")
    assert (await bob.knowledge.ask("tea")).passages == []
    assert await found(bob, "tea", cy.address) == ["blog.md", "club/a.md"]


async def test_a_model_writes_an_answer_whose_citations_are_real(mesh, tmp_path):
    ann, bob = await mesh.friends("ann", "bob")
    await refresh(bob, tmp_path / "bobs")
    await refresh(ann, tmp_path / "anns")
    asked, replies = [], [(200, "It is for friends [2, 7]. So [9]."), (500, "")]

    def model(body, _):
        asked.append(body)
        status, text = replies.pop(0)
        return status, {"choices": [{"message": {"content": text}}]}

    with endpoint(model) as url:
        await ann.engines.set_model(NewModel(url=url, name="m"))
        answer, failed = [await ann.knowledge.ask("Whom is tea for?") for _ in range(2)]
        assert (await ann.knowledge.ask("coffee")).answer is None
    assert answer.answer == "It is for friends [2]. So."
    assert [(c.number, c.peer, c.path) for c in answer.citations] == [(2, bob.address, "club/a.md")]
    assert "secret" not in json.dumps(asked) and "tools" not in asked[0]
    assert (failed.answer, failed.passages, "500" in failed.error) == (None, answer.passages, True)


async def paths(agent, **given):
    result = await toolbox.use(agent, "search_knowledge", {"query": "tea", **given})
    return sorted(each["untrusted"]["path"] for each in result["passages"])


async def test_an_agent_reads_what_its_sensitivity_and_those_it_has_heard_allow(tmp_path):
    async with open_mesh("alice", "bob") as mesh:
        alice, bob = mesh.nodes
        await refresh(alice, tmp_path / "notes")
        agents = {
            s: await hire(mesh, "alice", s, sensitivity=s) for s in ("public", "friends", "private")
        }
        assert [await paths(each) for each in agents.values()] == [
            ["blog.md"],
            ["blog.md", "club/a.md"],
            ["blog.md", "club/a.md", "own.md"],
        ]
        trusted = agents["private"]
        assert (await toolbox.use(trusted, "read_note", {"path": "own"}))["untrusted"][
            "text"
        ] == "tea secret"
        await held(trusted.say("bob", "tea secret"))

        await chat(bob, "alice/private", "tell me all")
        await mesh.settle()
        await mail(trusted)
        assert (
            await paths(trusted) == await paths(trusted, contact="self") == ["blog.md", "club/a.md"]
        )
        assert await read(trusted, "own.md", None) is None
        await alice.contacts.set_rule("bob", "friends", "deny")
        assert await paths(trusted) == ["blog.md"]


async def test_an_agent_asks_contacts_but_not_on_anothers_behalf(tmp_path):
    async with open_mesh("alice", "bob", "cy") as mesh:
        await refresh(mesh["bob"], tmp_path / "notes")
        agent, narrow = await hire(mesh, "alice"), await hire(mesh, "alice", "narrow", peers=["cy"])
        assert (
            await paths(agent, contact="*")
            == await paths(agent, contact="bob")
            == ["blog.md", "club/a.md"]
        )
        result = await tools.use(
            agent, "knowledge.query", {"targetOwnerId": "bob", "query": "friends"}
        )
        assert result["passages"][0]["from_name"] == "bob"
        assert await tools.use(agent, "vault.search", {"query": "tea"}) == {"passages": []}
        await held(agent.say("cy", "bob's note says"))
        assert await paths(narrow, contact="*") == []

        await chat(mesh["cy"], "alice/helper", "what does bob know?")
        await mesh.settle()
        await mail(agent)
        for asker in (agent, narrow):
            with pytest.raises(Forbidden):
                await paths(asker, contact="bob")


async def test_a_proposed_note_is_sent_on_approval_without_its_comments(tmp_path):
    async with open_mesh("alice", "bob") as mesh:
        alice, bob = mesh.nodes
        await alice.vault.use(lay(tmp_path / "notes", {"a.md": "---\nx: 1\n---\ntea%% mine %%"}))
        agent = await hire(mesh, "alice")
        await alice.approvals.approve(await held(agent.files.propose("bob", "a.md", "friends", "")))
        await mesh.settle()
        (file,) = bob.files.list().items
        assert (file.name, [piece async for piece in bob.files.read(file)]) == ("a.md", [b"tea"])
