"""What a group that is handed off may reach, and what comes back from it."""

import io

import pytest
import trio

from kithmesh.api import Invalid, Joining, Offer, Skill
from kithmesh.base.errors import Malformed
from kithmesh.features.agents.jobs import archive
from kithmesh.features.agents.jobs.turn import JobServices

from ..agents.helpers import hire
from .helpers import plan, team_of


def group(*tasks, to="bob", id="g"):
    return {"id": id, "hand_to": to, "tasks": plan(*tasks)["tasks"]}


async def orchestrate(team, *names):
    for name in names:
        await team[name].membership.join(Joining(orchestrate=True))
    await team.mesh.settle()


async def test_a_group_reaches_none_of_the_orchestrators_skills_that_its_owner_could_not():
    async with team_of("bob", "carol") as team:
        alice, bob = team["alice"], team["bob"]
        for skill in ("open", "carols", "asks", "denied", "held"):
            await team.hire("bob", skill, "1")
        await bob.tools.offer("carols", Offer(to=["carol"]))
        await bob.tools.offer("asks", Offer(to=[], ask=True))
        await bob.contacts.set_rule("alice", "call:denied", "deny")
        await bob.contacts.set_rule("alice", "call:held", "ask")
        await hire(team.mesh, "bob", peers=["self"], sensitivity="private")
        await bob.membership.offer("diary", Skill(price=1, by="helper"))
        await orchestrate(team, "bob")
        (runs,) = alice.market.providers("groups").items
        assert runs.description == "Runs groups that need open"
        assert (await team.run(group("open"))).state == "completed"

        for skill in ("carols", "asks", "denied", "held", "diary"):
            with pytest.raises(Invalid, match="does not offer"):
                await alice.jobs.run(plan(group(skill)))
            terms = {"skill": "(orchestrate)", "price": "5", "sensitivity": "public"}
            body = {"title": "Anyway", "args": plan(skill), "job": terms}
            sent = await alice.messages.send("bob/kith.orchestrator", "task.request", body)
            task = await alice.tasks.get(sent.id, wait=30)
            assert (task.state, "nobody can offer" in task.error) == ("rejected", True)
        assert len(team.given) == 1


@pytest.mark.slow
async def test_a_slow_group_whose_worker_says_the_same_again_has_not_stalled():
    async def slow(node, task):
        for _ in range(15):
            await node.tasks.progress(task.id, "translating")
            await trio.sleep(0.3)

    async with team_of("bob", "carol", "dave") as team:
        await team.hire("carol", "a", "1", slow)
        await orchestrate(team, "bob", "dave")
        job = await team.run(group("a", to="any"), stall=2)
        assert (job.state, len(job.tasks[0].awards)) == ("completed", 1)


async def test_each_section_has_its_own_files_and_none_can_be_swapped_or_cut(monkeypatch):
    async def draws(node, task):
        file = await node.files.add(node.address.encode(), name="out.txt")
        await node.tasks.finish(task.id, {"verdict": "no", "if": "yes"}, attachments=[file])

    async with team_of("bob", "carol", "dave") as team:
        await team.hire("carol", "a", "1", draws)
        await team.hire("dave", "b", "1", draws)
        await orchestrate(team, "bob", "carol")
        job = await team.run(group("a", group("b", to="any", id="h")), {"id": "c", "skill": "a"})
        report = await (alice := team["alice"]).jobs.report(job.id)
        a, b, c = report.sections
        assert (a.within, b.within, a.files == c.files != b.files) == (["a"], ["h", "b"], True)

        async def packed(*sections):
            pieces = archive.pack(
                alice.services[JobServices], report.model_copy(update={"sections": [*sections]})
            )
            return io.BytesIO(b"".join([piece async for piece in pieces]))

        assert archive.verify(await packed(a, b, c)).artifacts == 3
        excerpt = {"within": ["if"], "value": "yes", "text": "yes"}
        forgeries = [
            await packed(a, c),
            await packed(a, b, c.model_copy(update=excerpt)),
            await packed(a, b, c.model_copy(update={"files": []})),
            await packed(a.model_copy(update={"files": b.files}), b, c),
        ]
        with monkeypatch.context() as patch:
            names, files = zip(*archive._artifacts(report), strict=True)
            patch.setattr(
                archive, "_artifacts", lambda _: zip(names, files[1:] + files[:1], strict=True)
            )
            forgeries.append(await packed(a, b, c))
    for file in forgeries:
        with pytest.raises(Malformed):
            archive.verify(file)
