"""A job's report as a file to download, which takes headers of its own."""

from collections.abc import AsyncIterator

import trio
from fastapi import APIRouter, Response
from fastapi.responses import HTMLResponse

from ....features.agents.jobs import Costs, Merge, markdown, page
from ..access import OwnerOnAnyClient
from ..common import Download

router = APIRouter(tags=["jobs"])


class Markdown(Response):
    """A report as Markdown."""

    media_type = "text/markdown"


class Archive(Download):
    """A report as a ZIP file."""

    media_type = "application/zip"


def _saved_as(id: str, suffix: str) -> dict[str, str]:
    """A report holds peers' words, so a browser must never show it as a page of this origin."""
    disposition = f'attachment; filename="report-{id[:8]}.{suffix}"'
    return {"Content-Disposition": disposition, "Content-Security-Policy": "sandbox"}


@router.get("/jobs/{job}/report.md", response_class=Markdown)
async def get_markdown(
    node: OwnerOnAnyClient, job: str, merge: Merge | None = None, costs: Costs = False
) -> Response:
    """Download a job's report as Markdown."""
    report = await node.jobs.report(job, merge=merge, costs=costs)
    return Markdown(markdown(report), headers=_saved_as(report.job, "md"))


@router.get("/jobs/{job}/report.html", response_class=HTMLResponse)
async def get_page(
    node: OwnerOnAnyClient, job: str, merge: Merge | None = None, costs: Costs = False
) -> Response:
    """Download a job's report as a web page that loads nothing."""
    report = await node.jobs.report(job, merge=merge, costs=costs)
    html = await trio.to_thread.run_sync(page, report)
    return HTMLResponse(html, headers=_saved_as(report.job, "html"))


@router.get("/jobs/{job}/report.zip", response_class=Archive)
async def get_archive(
    node: OwnerOnAnyClient, job: str, merge: Merge | None = None, costs: Costs = False
) -> Response:
    """Download a job's report with its proofs and artifacts, for `kith job verify`."""
    pieces = node.jobs.archive(job, merge=merge, costs=costs)
    first = await anext(pieces)  # before the headers are sent, so that a failure gets its status

    async def body() -> AsyncIterator[bytes]:
        yield first
        async for piece in pieces:
            yield piece

    return Archive(body(), headers=_saved_as((await node.jobs.get(job)).id, "zip"))
