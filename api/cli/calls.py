"""Finding and calling contacts' tools."""

import json
from typing import Annotated, Any

import typer
from rich.text import Text

from ...base.errors import KithError
from ...features.agents.tasks import Invocation, Task, plain_text
from .command import Kith, Mode, SearchWords, everything
from .inputs import parse_json, read_body, seconds_in
from .messages import Attach, Key, uploaded
from .render import short
from .terminal import Line, safe_lines, table
from .waiting import flush_own_node, wait_for_task

Wait = Annotated[str, typer.Option("--timeout", metavar="TIME", help="How long to wait for it.")]
Lasts = Annotated[
    str | None, typer.Option("--expires", metavar="TIME", help="It is not begun after this.")
]
Parent = Annotated[
    str | None,
    typer.Option(metavar="ID", help="The task that this is part of."),
]


def task_options(expires: str | None, parent: str | None, key: str | None) -> dict[str, Any]:
    return {"expires_in": expires and seconds_in(expires), "parent": parent, "idempotency_key": key}


def value_lines(value: Any) -> list[Line]:
    if (text := plain_text(value)) is None:
        return [json.dumps(value, ensure_ascii=False)]
    return [Text(safe_lines(text))]


def conclude(kith: Kith, task: Task) -> None:
    """Print its result, or fail with what stands in the way."""
    result, id = Invocation.of(task), task.id[:8]
    flush_own_node(kith, task.to)
    if result.ok or kith.json:
        kith.answer(result, *value_lines(result.value))
    for file in result.files:
        kith.hint(f"+ file {file.id[:8]} {file.name}: `kith file get {file.id[:8]}`")
    if task.state == "input-required":
        question = task.question if isinstance(task.question, str) else json.dumps(task.question)
        raise KithError(f"it asks {question[:500]!r}: reply with `kith task answer {id} TEXT`")
    if not result.ok:
        rest = (
            f"`kith task show {id}` has it"
            if task.is_over
            else f"see `kith task show {id} --timeout 5m`"
        )
        raise KithError(f"{task.state}: {(result.error or '')[:2000]}; {rest}")


def invoke(
    kith: Kith,
    to: Annotated[str, typer.Argument(metavar="TO", help="A peer, or self.")],
    tool: Annotated[str, typer.Argument(metavar="TOOL")],
    args: Annotated[str, typer.Argument(metavar="JSON", help="- reads stdin.")] = "{}",
    timeout: Wait = "30s",
    expires: Lasts = None,
    key: Key = None,
    attach: Attach = None,
    parent: Parent = None,
) -> None:
    """Call a peer's tool, and print its result.

    A call that is not answered in time stands for a day, and runs when the peer is back.

    Examples:
      kith invoke alice count '{"text": "one two"}'
      kith invoke alice backup --timeout 0 --expires 7d
    """
    given = parse_json(read_body(args), "write JSON such as '{\"key\": 1}'")
    seconds = seconds_in(timeout)
    options = task_options(expires, parent, key)
    with kith.holding(Mode.DIAL) as client:
        files = uploaded(client, attach)
        id = client.tasks.invoke(to, tool, given, timeout=0, attachments=files, **options).id
        conclude(kith, wait_for_task(client, id, seconds, kith.hint))


def discover(kith: Kith, words: SearchWords = None) -> None:
    """List the tools and agents that your direct contacts offer you.

    Examples:
      kith discover
      kith discover translate french
    """
    client = kith.dial()
    flush_own_node(kith)
    found = everything(client.presence.discover, " ".join(words or ()))
    rows = [
        [
            each.alias or short(each.peer),
            each.kind,
            each.name,
            each.online,
            each.description.partition("\n")[0] or None,
        ]
        for each in found
    ]
    headings = "peer", "kind", "name", "online", "description"
    kith.answer(found, table(headings, rows, "Nothing is offered under that."))
