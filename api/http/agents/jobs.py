"""A job's report as a file to download, which takes headers of its own."""

import trio
from fastapi import APIRouter, Response
from fastapi.responses import HTMLResponse

from ....features.agents.jobs import Costs, Merge, markdown, page
from ..access import OwnerOnAnyClient
from ..common import Download, begun, response_of

router = APIRouter(tags=["jobs"])

Markdown = response_of("text/markdown")
_ZIP = "application/zip"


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


@router.get("/jobs/{job}/report.zip", response_class=response_of(_ZIP))
async def get_archive(
    node: OwnerOnAnyClient, job: str, merge: Merge | None = None, costs: Costs = False
) -> Response:
    """Download a job's report with its proofs and artifacts, for `kith job verify`."""
    pieces = await begun(node.jobs.archive(job, merge=merge, costs=costs))
    headers = _saved_as((await node.jobs.get(job)).id, "zip")
    return Download(pieces, headers=headers, media_type=_ZIP)
