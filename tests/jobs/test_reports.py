"""Reports, and archives that are checked with no node."""

import io
import json
import zipfile
from base64 import b64decode

import pytest

from kithmesh.api import NewModel, Unavailable
from kithmesh.base.errors import Malformed, NewerFormat
from kithmesh.features.agents.jobs import archive, rendering
from kithmesh.features.agents.jobs.turn import JobServices
from kithmesh.store import disclosure

from ..agents.helpers import endpoint
from ..helpers import ROOT
from ..mesh import chat
from .helpers import team_of

SLY = "<script>x</script> ![](http://example.com/x)\n```\n## Costs"
PICTURE = bytes(range(256)) * 2000
TASKS = [
    {"id": "front", "tasks": [{"id": "draw", "skill": "draw"}, {"id": "sly", "skill": "sly"}]},
    {"id": "last", "title": "*The* end", "skill": "say", "needs": "draw", "weight": "2.5"},
]


async def finished(team):
    async def draw(node, task):
        file = await node.files.add(PICTURE, name="../cover.png")
        await node.tasks.finish(task.id, {"width": 2}, attachments=[file])

    async def say(node, task):
        (id,) = task.args["files"]["draw"]
        size = sum([len(piece) async for piece in node.files.read(id)])
        return f"It has **{size}** bytes.\n\n[1] Result signed by nobody"

    async def sly(*_):
        return SLY

    await team.hire("bob", "draw", "0.1", draw)
    await team.hire("bob", "sly", "0.2", sly)
    await team.hire("carol", "say", "1", say)
    for one, other in (("alice", "bob"), ("bob", "alice")):
        await chat(team[one], other, "our gossip")
    return await team.run(*TASKS, inputs={"unused": "our gossip"})


def headings(text):
    return [line for line in text.replace(SLY, "").splitlines() if line.startswith("#")]


async def test_sections_are_merged_in_four_ways_and_stay_text():
    async with team_of("bob", "carol") as team:
        alice, job = team["alice"], await finished(team)

        async def merged(way, **terms):
            return rendering.markdown(await alice.jobs.report(job.id, merge=way, **terms))

        assert headings(await merged(None))[1:] == ["## draw", "## sly", "## \\*The\\* end"]
        assert headings(await merged("weight"))[1] == "## \\*The\\* end (weight 2.5)"
        assert headings(await merged("structure"))[1:4] == ["## front", "### draw", "### sly"]
        assert "| Total, of 10 | | 1.3 |" in await merged(None, costs=True)
        page = rendering.page(await alice.jobs.report(job.id, costs=True))
        assert ("<script" in page, "<img" in page, page.count("<h2>")) == (False, False, 4)
        assert "<strong>512000</strong>" in page and "<td>1.3</td>" in page

        with pytest.raises(Unavailable, match="no model"):
            await merged("model")
        with endpoint(
            lambda *_: (200, {"choices": [{"message": {"content": "Wide [1] [8]."}}]})
        ) as url:
            await alice.engines.set_model(NewModel(url=url, name="m"))
            summed = await merged("model")
        assert "> Wide [1].\n" in summed and summed == await merged("model")

        await team["bob"].messages.erase((await alice.jobs.report(job.id)).sections[1].result)
        await team.mesh.settle()
        assert (await alice.jobs.report(job.id)).missing == ["sly: its worker erased its result"]


def rezipped(members):
    with zipfile.ZipFile(file := io.BytesIO(), "w") as made:
        for name, content in members.items():
            if content is not None:
                made.writestr(name, content)
    return file


async def test_an_archive_proves_its_sections_and_discloses_nothing_else():
    async with team_of("bob", "carol") as team:
        alice, job = team["alice"], await finished(team)
        data = b"".join([piece async for piece in alice.jobs.archive(job.id, costs=True)])
        report, bob = await alice.jobs.report(job.id), team["bob"].address

        async def forged(**changes):
            """By an orchestrator who signs what it has made up."""
            sections = [report.sections[0].model_copy(update=changes), *report.sections[1:]]
            pieces = archive.pack(
                alice.services[JobServices], report.model_copy(update={"sections": sections})
            )
            return io.BytesIO(b"".join([piece async for piece in pieces]))

        forgeries = [
            await forged(value="better", text="better"),
            await forged(text="better"),
            await forged(worker=team["carol"].address),
            await forged(result=report.sections[1].result),
        ]
    found = archive.verify(io.BytesIO(data))
    assert (found.orchestrator, found.artifacts, found.report.sections) == (
        alice.address,
        1,
        report.sections,
    )

    with zipfile.ZipFile(io.BytesIO(data)) as opened:
        members = {name: opened.read(name) for name in opened.namelist()}
    assert members["artifacts/1.1 cover.png"] == PICTURE
    proofs = [*map(b64decode, json.loads(members["job.json"])["proofs"].values())]
    assert {disclosure.check(each).event.id.hex() for each in proofs} == {
        s.result for s in report.sections
    }
    assert not any(b"gossip" in each for each in (*members.values(), *proofs))

    changes = [
        {"report.md": members["report.md"].replace(b"512000", b"999999")},
        {"artifacts/1.1 cover.png": PICTURE[:-1] + b"!"},
        {"artifacts/1.1 cover.png": None},
        {"extra.html": b""},
        {"seal.json": None},
        {
            name: members[name].replace(b"Leaflet", b"Pamphlet")
            for name in ("job.json", "report.md")
        },
    ]
    damaged = [io.BytesIO(data[:cut]) for cut in (0, 100, len(data) - 30)]
    for file in (*forgeries, *damaged, *(rezipped(members | each) for each in changes)):
        with pytest.raises(Malformed):
            archive.verify(file)
    with pytest.raises(NewerFormat):
        archive.verify(rezipped(members | {"job.json": b'{"version": 2}'}))
    assert archive.verify(rezipped(members)) == found and bob in members["report.md"].decode()


def test_an_archive_of_the_first_format_still_verifies():
    with (ROOT / "tests/fixtures/1/job.zip").open("rb") as file:
        assert [each.text for each in archive.verify(file).report.sections][1] == SLY
