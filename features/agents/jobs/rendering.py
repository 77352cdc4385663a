"""A report as Markdown and as HTML. No worker's text can pass for another part of it, or run."""

import html
import re
from collections.abc import Iterator
from decimal import Decimal

from ...knowledge.markdown import to_html
from ..tasks import plain_text
from .plans import shown
from .values import Report, Section

# Text with any of these is shown as it is, and not as Markdown.
_LIVE = re.compile(r"<|!\[|\]:")
_PAGE = """<!doctype html>
<html><meta charset="utf-8"><meta name="viewport" content="width=device-width">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>{}</title>
<style>
:root {{ color-scheme: light dark; font: 1rem/1.5 system-ui, sans-serif }}
body {{ max-width: 46rem; margin: 2rem auto; padding: 0 1rem; overflow-wrap: anywhere }}
blockquote, pre {{ margin: 1rem 0; padding: 0 1rem; border-left: 3px solid #8888 }}
pre {{ white-space: pre-wrap }}
td, th {{ padding: .2rem 1rem .2rem 0; text-align: left }}
</style>
{}</html>
"""


def _inline(text: str) -> str:
    return re.sub(r"[][\\`*_<>&#|!~]", r"\\\g<0>", " ".join(text.split()))


def _block(text: str, *, is_prose: bool = True) -> str:
    lines = re.split(r"\r\n|\r|\n", text.strip("\r\n"))
    if is_prose and not _LIVE.search(text):
        return "\n".join(f"> {line}".rstrip() for line in lines)
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return "\n".join([fence, *lines, fence])


def _headings(report: Report, section: Section, before: list[str]) -> Iterator[str]:
    if report.merge != "structure":
        weight = f" (weight {shown(section.weight)})" * (report.merge == "weight")
        yield f"## {_inline(section.titles[-1])}{weight}"
        return
    for depth, title in enumerate(section.titles, 1):
        if section.path[:depth] != before[:depth]:
            yield f"{'#' * min(6, depth + 1)} {_inline(title)}"


def _blocks(report: Report) -> Iterator[str]:
    yield f"# {_inline(report.title)}"
    if report.summary:
        yield "## Summary"
        yield _block(report.summary)
        yield "Written by a model, from the sections below."
    before: list[str] = []
    for each in report.sections:
        yield from _headings(report, each, before)
        yield _block(each.text, is_prose=plain_text(each.value) is not None)
        if each.files:
            yield f"Files: {', '.join(_inline(file.name) for file in each.files)}"
        name = f"{_inline(each.name)}, " if each.name else ""
        yield f"\\[{each.number}\\] Result `{each.result}`, signed by {name}`{each.worker}`"
        before = each.path
    if report.missing:
        yield from ("## Missing", "\n".join(f"- Of {_inline(each)}" for each in report.missing))
    if report.costs is not None:
        rows = [f"| {_inline(c.subtask)} | `{c.worker}` | {shown(c.cost)} |" for c in report.costs]
        total = shown(sum((each.cost for each in report.costs), Decimal(0)))
        last = f"| Total, of {shown(report.ceiling or Decimal(0))} | | {total} |"
        yield "## Costs"
        yield "\n".join(["| Subtask | Worker | Cost |", "|---|---|---|", *rows, last])


def markdown(report: Report) -> str:
    """An archive is checked against this, so changing it takes a new version of that format."""
    return "\n\n".join(_blocks(report)) + "\n"


def page(report: Report) -> str:
    # A worker's own tables stay text.
    body = to_html(markdown(report.model_copy(update={"costs": None})), tables=False)
    if report.costs is not None:
        costs = markdown(report.model_copy(update={"sections": [], "summary": None, "missing": []}))
        body += to_html(costs.partition("\n")[2])
    return _PAGE.format(html.escape(report.title), body)
