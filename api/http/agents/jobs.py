"""Jobs, the market, and being a worker."""

from collections.abc import AsyncIterator
from typing import Annotated, Any

import trio
from fastapi import APIRouter, Query, Response
from fastapi.responses import HTMLResponse
from pydantic import Field

from ....features.agents.jobs import (
    Job,
    Joining,
    Merge,
    Plan,
    PlanPreview,
    Provider,
    Report,
    Skill,
    WorkerStatus,
)
from ....features.agents.jobs.parsing import from_json, from_yaml
from ....features.agents.jobs.plans import Amount
from ....features.agents.jobs.rendering import markdown, page
from ....features.contract import DEFAULT_LIMIT, Given, Page
from ..access import OwnerOnAnyClient, OwnerOrAgent
from ..common import After, Download, Key, Limit, Wait

router = APIRouter(tags=["jobs"])

Costs = Annotated[bool, Query(description="With what each subtask cost")]


class Goal(Given):
    goal: str = Field(min_length=1, max_length=20_000)
    terms: dict[str, Any] = Field(description="A plan's other fields: `budget`, `inputs` and so on")


class Written(Given):
    text: str = Field(max_length=2 << 20, description="YAML or JSON")


class NewCeiling(Given):
    ceiling: Amount


class Rating(Given):
    good: bool


class Markdown(Response):
    media_type = "text/markdown"


class Archive(Download):
    media_type = "application/zip"


def _saved_as(id: str, suffix: str) -> dict[str, str]:
    """It holds peers' words, so it is never a page of this origin."""
    disposition = f'attachment; filename="report-{id[:8]}.{suffix}"'
    return {"Content-Disposition": disposition, "Content-Security-Policy": "sandbox"}


@router.post("/plans")
async def preview_plan(node: OwnerOnAnyClient, plan: Plan) -> PlanPreview:
    """Check a plan, and say who would get what. Nothing is sent."""
    return await node.jobs.preview(plan)


@router.post("/plans/texts")
async def preview_text(node: OwnerOnAnyClient, written: Written) -> PlanPreview:
    """The same for a plan as a file has it."""
    is_json = (text := written.text.removeprefix("\ufeff")).lstrip().startswith("{")
    return await node.jobs.preview((from_json if is_json else from_yaml)(text))


@router.post("/plans/drafts")
async def decompose(node: OwnerOnAnyClient, goal: Goal) -> PlanPreview:
    """Have the model make a plan. Nothing is sent to a peer."""
    return await node.jobs.decompose(goal.goal, goal.terms)


@router.post("/jobs")
async def run_job(caller: OwnerOrAgent, plan: Plan, key: Key = None) -> Job:
    """Start one. An agent's waits for approval."""
    return await caller.jobs.run(plan, idempotency_key=key)


@router.get("/jobs")
async def list_jobs(
    caller: OwnerOrAgent, after: After = None, limit: Limit = DEFAULT_LIMIT
) -> Page[Job]:
    """Newest first."""
    return caller.jobs.list(after=after, limit=limit)


@router.get("/jobs/{job}")
async def get_job(
    caller: OwnerOrAgent,
    job: str,
    wait: Wait = 0,
    version: Annotated[str | None, Query(description="Wait for any other than this")] = None,
) -> Job:
    """`wait` waits for it to end."""
    return await caller.jobs.get(job, wait=wait, version=version)


@router.post("/jobs/{job}/cancel")
async def cancel_job(caller: OwnerOrAgent, job: str) -> Job:
    """It, and all beneath it."""
    return await caller.jobs.cancel(job)


@router.put("/jobs/{job}/budget")
async def raise_budget(node: OwnerOnAnyClient, job: str, new: NewCeiling) -> Job:
    """Raise its ceiling."""
    return await node.jobs.raise_budget(job, new.ceiling)


@router.put("/jobs/{job}/ratings/{subtask}")
async def rate_result(node: OwnerOnAnyClient, job: str, subtask: str, rating: Rating) -> Job:
    """Say how a result counts for its worker's reputation."""
    return await node.jobs.rate(job, subtask, good=rating.good)


@router.get("/jobs/{job}/report")
async def get_report(
    caller: OwnerOrAgent, job: str, merge: Merge | None = None, costs: Costs = False
) -> Report:
    """Its sections, each with the signed result that it is from."""
    return await caller.jobs.report(job, merge=merge, costs=costs)


@router.get("/jobs/{job}/report.md", response_class=Markdown)
async def get_markdown(
    node: OwnerOnAnyClient, job: str, merge: Merge | None = None, costs: Costs = False
) -> Response:
    """The same as Markdown."""
    report = await node.jobs.report(job, merge=merge, costs=costs)
    return Markdown(markdown(report), headers=_saved_as(report.job, "md"))


@router.get("/jobs/{job}/report.html", response_class=HTMLResponse)
async def get_page(
    node: OwnerOnAnyClient, job: str, merge: Merge | None = None, costs: Costs = False
) -> Response:
    """The same as a page that loads nothing."""
    report = await node.jobs.report(job, merge=merge, costs=costs)
    return HTMLResponse(
        await trio.to_thread.run_sync(page, report), headers=_saved_as(report.job, "html")
    )


@router.get("/jobs/{job}/report.zip", response_class=Archive)
async def get_archive(
    node: OwnerOnAnyClient, job: str, merge: Merge | None = None, costs: Costs = False
) -> Response:
    """The same with its proofs and artifacts, for `kith job verify`."""
    pieces = node.jobs.archive(job, merge=merge, costs=costs)
    first = await anext(pieces)  # so that a failure can still be told as one

    async def body() -> AsyncIterator[bytes]:
        yield first
        async for piece in pieces:
            yield piece

    return Archive(body(), headers=_saved_as(node.jobs.state(job).id, "zip"))


@router.get("/providers")
async def find_providers(
    caller: OwnerOrAgent, q: str = "", after: After = None, limit: Limit = DEFAULT_LIMIT
) -> Page[Provider]:
    """Who offers a skill whose name or description has every word, with their reputation."""
    return caller.market.providers(q, after=after, limit=limit)


@router.get("/membership")
async def get_membership(node: OwnerOnAnyClient) -> WorkerStatus:
    """Whether you take work, and which."""
    return node.membership.get()


@router.put("/membership")
async def join(node: OwnerOnAnyClient, terms: Joining) -> WorkerStatus:
    """Take work from direct contacts. What is left out stays as it is."""
    return await node.membership.join(terms)


@router.delete("/membership")
async def leave(node: OwnerOnAnyClient) -> WorkerStatus:
    """Take no more."""
    return await node.membership.leave()


@router.put("/membership/skills/{skill}")
async def offer_skill(node: OwnerOnAnyClient, skill: str, terms: Skill) -> WorkerStatus:
    """Offer a tool or an agent as a skill."""
    return await node.membership.offer(skill, terms)


@router.delete("/membership/skills/{skill}")
async def withdraw_skill(node: OwnerOnAnyClient, skill: str) -> WorkerStatus:
    """Offer it no longer."""
    return await node.membership.withdraw(skill)
