"""Finding and calling contacts' tools."""

import json
from functools import partial
from pathlib import Path
from typing import Annotated, Any

import typer
from rich.text import Text

from ...base.errors import KithError
from ...features.agents.tasks import Invocation, Task, plain_text
from ...features.contract.pages import Page
from ..client import Client
from .command import Kith, Mode, everything
from .inputs import parse_json, read_body, seconds_in
from .messages import Attach, Key
from .render import short
from .terminal import Line, one_line, table
from .waiting import flush, wait_for_task, with_progress

Wait = Annotated[str, typer.Option("--timeout", metavar="TIME", help="How long to wait for it.")]
Lasts = Annotated[
    str | None, typer.Option("--expires", metavar="TIME", help="It is not begun after this.")
]
Parent = Annotated[
    str | None,
    typer.Option(metavar="ID", help="The task that this is part of."),
]


def uploaded(client: Client, paths: list[Path] | None) -> list[Any]:
    return [with_progress(client, partial(client.files.add, path)) for path in paths or ()]


def value_lines(value: Any) -> list[Line]:
    if (text := plain_text(value)) is None:
        return [json.dumps(value, ensure_ascii=False)]
    return [Text("\n".join(map(one_line, text.split("\n"))))]


def conclude(kith: Kith, client: Client, task: Task) -> None:
    """Print its result, or fail with what stands in the way."""
    result, id = Invocation.of(task), task.id[:8]
    if not kith.attached:
        flush(client, task.to)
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
    given, seconds = (
        parse_json(read_body(args), "write JSON such as '{\"key\": 1}'"),
        seconds_in(timeout),
    )
    terms: dict[str, Any] = {
        "expires_in": expires and seconds_in(expires),
        "parent": parent,
        "idempotency_key": key,
    }
    with kith.client(Mode.DIAL) as client:
        files = uploaded(client, attach)
        id = client.tasks.invoke(to, tool, given, timeout=0, attachments=files, **terms).id
        conclude(kith, client, wait_for_task(client, id, seconds, kith.hint))


def discover(
    kith: Kith, words: Annotated[list[str] | None, typer.Argument(metavar="WORDS")] = None
) -> None:
    """List the tools and agents that your direct contacts offer you.

    Examples:
      kith discover
      kith discover translate french
    """
    with kith.client(Mode.DIAL) as client:
        if not kith.attached:
            flush(client)
        found = list(everything(partial(client.presence.discover, " ".join(words or ()))))
    rows = [
        [
            each.alias or short(each.peer),
            each.kind,
            each.name,
            "yes" if each.online else "no",
            each.description.partition("\n")[0] or None,
        ]
        for each in found
    ]
    headings = "peer", "kind", "name", "online", "description"
    kith.answer(
        Page(items=found, next=None), table(headings, rows, "Nothing is offered under that.")
    )


commands = {"invoke": invoke, "discover": discover}
