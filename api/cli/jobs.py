"""`kith job`: running jobs, and reading their reports."""

import sys
from contextlib import nullcontext
from pathlib import Path
from typing import Annotated, Any, cast

import typer
from rich.console import Group
from rich.live import Live

from ...base.errors import Conflict, Invalid, Malformed
from ...features.agents.jobs import Job, Merge, Plan, from_json, from_yaml, plan_of, shown
from ...features.core.files import new_file
from ..client import Client
from . import trees
from .command import Kith, Limit, Mode
from .inputs import STDIN, prefixed, read_text
from .render import Renderer, when
from .terminal import console, count, show, table
from .waiting import flush, flush_own_node

_MAX_PLAN = 2 << 20
_FOLLOW_SECONDS = 30
_FORMATS: dict[str, Any] = {
    ".md": "md",
    ".markdown": "md",
    ".html": "html",
    ".htm": "html",
    ".zip": "zip",
}

Id = Annotated[str, typer.Argument(metavar="JOB", help="Its id, or the first 8 digits.")]


def _read(source: str) -> dict[str, Any]:
    with prefixed(source, Invalid):
        text = read_text(source, _MAX_PLAN)
        is_json = source.lower().endswith(".json") or (source == STDIN and text.lstrip()[:1] == "{")
        if not isinstance(fields := (from_json if is_json else from_yaml)(text), dict):
            raise Invalid("a plan has a title, a budget and tasks: see `kith job run --help`")
    return cast("dict[str, Any]", fields)


def _inputs(given: list[str]) -> dict[str, Any]:
    found: dict[str, Any] = {}
    for name, equals, value in (each.partition("=") for each in given):
        if not equals:
            raise Invalid(f"the input {name[:40]!r} has no value: write NAME=TEXT or NAME=@FILE")
        found[name] = read_text(value[1:], _MAX_PLAN) if value.startswith("@") else value
    return found


def _with_files(client: Client, plan: Plan, folder: Path) -> Plan:
    """In a file they are paths, from where that is."""
    inputs = {
        name: each.model_copy(
            update={
                "files": [client.files.add(folder / Path(p).expanduser()).id for p in each.files]
            }
        )
        for name, each in plan.inputs.items()
    }
    return plan.model_copy(update={"inputs": inputs})


def _follow(kith: Kith, job: Job) -> Job:
    """A live tree on a terminal. Elsewhere, each line as it changes."""
    name, said, out = Renderer(kith.client).name, set[str](), console()
    is_live = out.is_terminal and not kith.json
    with (
        Live(console=out, transient=True, auto_refresh=False) if is_live else nullcontext() as live
    ):
        while job.state == "running":
            lines = trees.of_job(job, name)
            if live:
                live.update(Group(*lines), refresh=True)
            for line in () if live else lines[1:]:
                if line.plain not in said:
                    kith.hint(line.plain)
            said = {line.plain for line in lines}
            job = kith.client.jobs.get(job.id, wait=_FOLLOW_SECONDS, version=job.version)
    return job


def _to_the_end(kith: Kith, job: Job) -> None:
    try:
        job = _follow(kith, job)
    except KeyboardInterrupt:
        kith.hint(f"It goes on whenever your node runs. `kith job cancel {job.id[:8]}` ends it.")
        raise
    flush_own_node(kith)
    kith.answer(job, *trees.of_job(job, Renderer(kith.client).name))
    if job.state != "completed":
        why = f": {job.error}" if job.error else ""
        raise Conflict(f"the job is {job.state}{why}: see `kith job show {job.id[:8]}`")
    kith.hint(f"`kith job report {job.id[:8]}` prints its report.")


def run(
    kith: Kith,
    file: Annotated[
        str | None, typer.Argument(metavar="PLAN", help="A YAML or JSON file, or -.")
    ] = None,
    goal: Annotated[
        str | None, typer.Option(metavar="TEXT", help="Have your model plan this instead.")
    ] = None,
    budget: Annotated[
        str | None, typer.Option(metavar="AMOUNT", help="Instead of the plan's.")
    ] = None,
    input: Annotated[
        list[str] | None, typer.Option(metavar="NAME=TEXT", help="Or NAME=@FILE, for its text.")
    ] = None,
    bid: Annotated[bool, typer.Option("--bid", help="Assign by bidding.")] = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only check and show it.")] = False,
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Do not ask before it runs.")] = False,
    detach: Annotated[bool, typer.Option("--detach", help="Do not wait for its end.")] = False,
    key: Annotated[str | None, typer.Option(help="Makes a retry the same job.")] = None,
) -> None:
    """Show a plan, run it on contacts' agents, and follow it. Runs the node if none is running.

    A plan is a title, a budget, inputs, and tasks that each have an id and a skill.

    Examples:
      kith job run plan.yaml
      kith job run --goal "Translate this, then have it reviewed" --input text=@a.txt --budget 5
    """
    if (file is None) == (goal is None) or (goal is not None and budget is None):
        raise Invalid("give a plan's file, or else --goal and --budget")
    fields = _read(file) if file is not None else {}
    fields |= ({"budget": budget} if budget else {}) | ({"assign": "bid"} if bid else {})
    if input and isinstance(fields.setdefault("inputs", {}), dict):
        fields["inputs"] |= _inputs(input)
    plan, asks = None if file is None else plan_of(fields), sys.stdin.isatty() and not kith.json
    if goal and not (yes or dry_run or asks):
        raise Invalid("a model's plan runs only once you have seen it: add --dry-run, or --yes")
    with kith.holding(Mode.DIAL if dry_run or detach else Mode.SERVE) as client:
        flush_own_node(kith)  # for what contacts offer now
        if plan and file:
            preview = client.jobs.preview(_with_files(client, plan, Path(file).parent))
        else:
            preview = client.jobs.decompose(goal or "", fields)
        lines = trees.of_plan(preview, Renderer(client).name)
        if dry_run:
            return kith.answer(preview, *lines)
        show(*([] if kith.json else [*lines, ""]))
        if asks and not yes:
            typer.confirm("Run it?", default=True, abort=True, err=True)
        job = client.jobs.run(preview.plan, idempotency_key=key)
        if not detach:
            return _to_the_end(kith, job)
        flush(client)
    return kith.answer(job, f"Started {job.id[:8]}. It goes on whenever your node runs.")


def list_(kith: Kith, limit: Limit = 20) -> None:
    """List your jobs, and those handed to you, newest first.

    Examples:
      kith job list
    """
    page, name = kith.client.jobs.list(limit=limit), Renderer(kith.client).name
    rows = [
        [
            each.id[:8],
            when(each.created_at),
            each.state,
            f"{shown(each.ledger.spent)} of {shown(each.ledger.ceiling)}",
            each.title + (f" (for {name(each.handed_by)})" if each.handed_by else ""),
        ]
        for each in page.items
    ]
    kith.answer(page, table(("id", "when", "state", "spent", "title"), rows, "No jobs yet."))


def show_(
    kith: Kith,
    id: Id,
    follow: Annotated[bool, typer.Option("--follow", "-f", help="Live, until it ends.")] = False,
) -> None:
    """Show a job's tree, with its bids and the reason for each award.

    Examples:
      kith job show 3fa85f64 --follow
    """
    with kith.holding(Mode.SERVE if follow else Mode.OFFLINE) as client:
        job = client.jobs.get(id)
        if follow:
            return _to_the_end(kith, job)
        lines = trees.of_job(job, Renderer(client).name, in_full=True)
    return kith.answer(job, *lines, *filter(None, [job.error]))


def cancel(kith: Kith, id: Id) -> None:
    """End a job and all beneath it. What was reserved is released.

    Examples:
      kith job cancel 3fa85f64
    """
    job = kith.dial().jobs.cancel(id)
    flush(kith.client)
    kith.answer(job, f"{job.id[:8]} is canceled, having spent {shown(job.ledger.spent)}.")


def budget(kith: Kith, id: Id, ceiling: Annotated[str, typer.Argument(metavar="AMOUNT")]) -> None:
    """Raise a running job's ceiling.

    Examples:
      kith job budget 3fa85f64 12.50
    """
    job = kith.dial().jobs.raise_budget(id, ceiling)
    flush(kith.client)
    kith.answer(job, f"{job.id[:8]} may spend {shown(job.ledger.ceiling)}.")


def report(
    kith: Kith,
    id: Id,
    file: Annotated[
        Path | None, typer.Argument(metavar="FILE", help="A new .md, .html or .zip.")
    ] = None,
    merge: Annotated[Merge | None, typer.Option(help="Instead of the plan's way.")] = None,
    costs: Annotated[bool, typer.Option("--costs", help="With what each subtask cost.")] = False,
) -> None:
    """Print a job's report, or save it. A .zip has its proofs and artifacts too.

    Examples:
      kith job report 3fa85f64 --costs
      kith job report 3fa85f64 report.zip
    """
    terms: dict[str, Any] = {"merge": merge, "costs": costs}
    if file and (file.suffix.lower() not in _FORMATS or file.is_dir()):
        raise Invalid(f"{file} says no format: end its name with .md, .html or .zip")
    with kith.holding(Mode.DIAL if file else Mode.OFFLINE) as client:
        if file:
            with new_file(file, file.name) as saving:
                saving.file.writelines(
                    client.jobs.download(id, _FORMATS[file.suffix.lower()], **terms)
                )
            kith.answer({"path": str(file)}, f"Saved {file}.")
        elif kith.json:
            kith.answer(client.jobs.report(id, **terms))
        else:
            show(*b"".join(client.jobs.download(id, "md", **terms)).decode()[:-1].split("\n"))


def verify(kith: Kith, file: Annotated[Path, typer.Argument(metavar="ARCHIVE")]) -> None:
    """Check that each section of an archive is what its worker signed, with no node or network.

    Examples:
      kith job verify report.zip
    """
    from ...features.agents.jobs import verify

    with file.open("rb") as opened, prefixed(f"{file} does not verify", Malformed):
        found = verify(opened)
    sections, files = found.report.sections, count(found.artifacts, "artifact")
    kith.answer(
        found,
        f"{count(len(sections), 'section')} and {files} are as signed.",
        *(f"[{each.number}] {each.titles[-1]}: {each.worker}" for each in sections),
        f"Put together by {found.orchestrator}",
    )
