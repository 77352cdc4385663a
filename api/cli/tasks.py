"""`kith task`: giving tasks, and doing them by hand or from a served command."""

from typing import Annotated, Any

import typer

from ...base.errors import Conflict
from ...features.agents.tasks import Task
from ..client import Client
from .calls import Lasts, Parent, Wait, conclude, task_options, value_lines
from .command import Kith, Limit, Mode
from .inputs import read_body, seconds_in
from .messages import Attach, Key, uploaded
from .render import Renderer, when
from .terminal import Line, as_text, table
from .waiting import flush, flush_own_node, wait_for_task

Id = Annotated[str, typer.Argument(metavar="ID", help="A task's id, or its first 8 digits.")]
Own = Annotated[
    str,
    typer.Option(
        "--task", metavar="ID", envvar="KITH_TASK", help="By default, the call being served."
    ),
]
Said = Annotated[str, typer.Argument(metavar="TEXT", help="- reads stdin.")]


def _lines(client: Client, task: Task) -> list[Line]:
    party = Renderer(client).party
    fields: dict[str, Any] = {
        "from": party(task.author, task.agent),
        "to": party(task.to, task.to_agent),
        **task.model_dump(
            include={"description", "args", "progress", "question", "answer", "value", "error"}
        ),
        "files": ", ".join(
            f"{file.id[:8]} {file.name}" for file in (*task.attachments, *task.files)
        ),
        "part of": task.parent and task.parent[:8],
        "subtasks": ", ".join(id[:8] for id in task.subtasks),
    }
    return [
        f"{task.id[:8]} {task.title}: {task.state}",
        *(f"  {name:<12}{as_text(v)}" for name, v in fields.items() if v not in (None, "")),
    ]


def new(
    kith: Kith,
    to: Annotated[str, typer.Argument(metavar="TO", help="A peer, or PEER/AGENT.")],
    title: Annotated[str, typer.Argument(metavar="TITLE")],
    description: Said = "",
    timeout: Wait = "0",
    expires: Lasts = None,
    key: Key = None,
    attach: Attach = None,
    parent: Parent = None,
) -> None:
    """Give a task. With --timeout, wait and print its result.

    Examples:
      kith task new alice/helper "Review chapter 2" --attach two.md
      kith task new alice/helper "Summarise" - --timeout 5m < notes.txt
    """
    text, seconds = read_body(description), seconds_in(timeout)
    options = task_options(expires, parent, key)
    with kith.holding(Mode.DIAL) as client:
        task = client.tasks.start(to, title, text, attachments=uploaded(client, attach), **options)
        if seconds:
            return conclude(kith, wait_for_task(client, task.id, seconds, kith.hint))
        flush(client, task.to)
        task = client.tasks.get(task.id)
    return kith.answer(task, f"{task.id[:8]} is {task.state}: see `kith task show {task.id[:8]}`.")


def list_(
    kith: Kith,
    open: Annotated[bool, typer.Option("--open", help="Only those that have not ended.")] = False,
    limit: Limit = 50,
) -> None:
    """List tasks and calls, given and received, the newest last.

    Examples:
      kith task list --open
    """
    listed = kith.client.tasks.list(open=open, limit=limit).items[::-1]
    party = Renderer(kith.client).party
    rows = [
        [
            when(t.created_at),
            t.id[:8],
            party(t.author, t.agent),
            party(t.to, t.to_agent),
            t.state,
            t.title[:80],
        ]
        for t in listed
    ]
    kith.answer(listed, table(("time", "id", "from", "to", "state", "title"), rows, "No tasks."))


def show(kith: Kith, id: Id, timeout: Wait = "0") -> None:
    """Show how a task stands, perhaps after waiting for it to end or ask something.

    Examples:
      kith task show 3fa85f64 --timeout 5m
    """
    seconds = seconds_in(timeout)
    with kith.holding(Mode.DIAL if seconds else Mode.OFFLINE) as client:
        task = wait_for_task(client, id, seconds, kith.hint)
        kith.answer(task, *_lines(client, task))


def _report(kith: Kith, task: Task) -> None:
    flush_own_node(kith, task.author, task.to)
    task = kith.client.tasks.get(task.id)
    kith.answer(task, f"{task.id[:8]} is {task.state}.")


def answer(kith: Kith, id: Id, text: Said) -> None:
    """Answer the question of a task that you gave.

    Examples:
      kith task answer 3fa85f64 "in French"
    """
    value = read_body(text)
    _report(kith, kith.dial().tasks.answer(id, value))


def cancel(kith: Kith, id: Id) -> None:
    """Cancel a task that you gave, or give up one that you got.

    Examples:
      kith task cancel 3fa85f64
    """
    task = kith.dial().tasks.cancel(id)
    _report(kith, kith.client.tasks.get(id, wait=2, version=task.version))


def finish(
    kith: Kith,
    id: Id,
    text: Said = "",
    failed: Annotated[bool, typer.Option("--failed", help="TEXT is why.")] = False,
    attach: Attach = None,
) -> None:
    """Send the result of a task that you got.

    Examples:
      kith task finish 3fa85f64 "Looks good" --attach notes.md
    """
    said = read_body(text)
    outcome: dict[str, Any] = (
        {"error": said or "it failed"} if failed else {"value": {"text": said}}
    )
    client = kith.dial()
    _report(kith, client.tasks.finish(id, **outcome, attachments=uploaded(client, attach)))


def progress(
    kith: Kith,
    text: Said,
    task: Own,
    fraction: Annotated[float | None, typer.Option(min=0, max=1)] = None,
) -> None:
    """Tell the asker how a task is going. It prints nothing, so a served command can run it.

    Examples:
      kith task progress "page 3 of 10" --fraction 0.3
    """
    said = read_body(text)
    with kith.holding(Mode.DIAL) as client:
        kith.answer(client.tasks.progress(task, said, fraction))


def ask(kith: Kith, text: Said, task: Own) -> None:
    """Put a question to the asker, wait, and print their answer.

    Examples:
      language=$(kith task ask "Into which language?")
    """
    said = read_body(text)
    found = kith.dial().tasks.ask(task, said)
    while found.state == "input-required":
        found = kith.client.tasks.get(task, wait=3600, version=found.version)
    if found.is_over:
        raise Conflict(f"the task is {found.state}, so no answer will come")
    kith.answer(found, *value_lines(found.answer))
