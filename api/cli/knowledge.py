"""`kith vault`: searching, asking the mesh, and saving what an MCP server found."""

from collections.abc import Callable, Sequence
from typing import Annotated, Any, cast

import typer
from rich.text import Text

from ...base.errors import Invalid
from ...features.knowledge.asking import EVERYONE, Asked
from ...features.knowledge.vault import Hit, McpResult
from .command import Kith, Limit
from .inputs import check_program, parse_json, read_body, seconds_in
from .render import Renderer
from .terminal import Line, indented
from .vault import From

_WHY_NOT = {
    "offline": "could not be reached",
    "late": "did not answer in time",
    "limited": "takes no more questions from you for now",
    "failed": "gave no answer",
}

Words = Annotated[list[str], typer.Argument(metavar="WORDS...")]


def _hits(hits: Sequence[Hit], name: Callable[[str], str] | None) -> list[Line]:
    lines: list[Line] = []
    for number, hit in enumerate(hits, 1):
        whose = f"{name(hit.peer)}: " if name else ""
        lines += f"[{number}] {whose}{hit.path}", f"    {hit.snippet}"
    return lines or ["Nothing was found."]


def _absent(peers: Sequence[Asked], name: Callable[[str], str]) -> list[Line]:
    return [f"{name(e.peer)} {_WHY_NOT[e.state]}." for e in peers if e.state != "answered"]


def search(kith: Kith, words: Words, peer: From = None, limit: Limit = 10) -> None:
    """Search your vault, or a peer's. Any word is enough, and the best fit comes first.

    Examples:
      kith vault search sourdough starter
      kith vault search '"brown butter"' --from alice
    """
    client = kith.dial() if peer else kith.client
    found = client.knowledge.search(" ".join(words), peer=peer, limit=limit)
    name = Renderer(client).name
    lines = *_hits(found.items, name if peer == EVERYONE else None), *_absent(found.peers, name)
    kith.answer(found, *lines)


def ask(
    kith: Kith,
    question: Words,
    peer: Annotated[
        list[str] | None,
        typer.Option("--from", metavar="PEER", help="Only these, or self. Repeat it for several."),
    ] = None,
    timeout: Annotated[str, typer.Option(metavar="TIME", help="To wait for peers.")] = "5s",
    limit: Limit = 8,
) -> None:
    """Ask all your direct contacts' vaults. With `kith agent model` set, it writes an answer.

    Examples:
      kith vault ask "how long should dough rest?"
      kith vault ask --from alice --from self "where did we stay in Lyon?"
    """
    peers, seconds = peer or [EVERYONE], seconds_in(timeout)
    client = kith.dial()
    answer = client.knowledge.ask(" ".join(question), peers=peers, timeout=seconds, limit=limit)
    name = Renderer(client).name
    if answer.answer:
        sources = (f"[{e.number}] {name(e.peer)}: {e.path}" for e in answer.citations)
        lines = [Text(indented(answer.answer)), "", *sources]
    else:
        lines = _hits(answer.passages, name)
    lines += _absent(answer.peers, name)
    if not answer.peers:
        lines = ["You have no direct contact to ask: `kith vault search` looks in your own vault."]
    kith.answer(answer, *lines, *([f"No answer was written: {answer.error}."] * bool(answer.error)))


def save(
    kith: Kith,
    tool: Annotated[str, typer.Argument(metavar="TOOL")],
    arguments: Annotated[str, typer.Argument(metavar="JSON", help="The tool's arguments, or -.")],
    server: Annotated[list[str], typer.Argument(metavar="-- COMMAND...", help="Or its URL.")],
    title: Annotated[str | None, typer.Option(help="The note's name.")] = None,
) -> None:
    """Call a tool of an MCP server, and keep the result as a private note in inbox/.

    Examples:
      kith vault save git_log '{"repo_path": "."}' -- uvx mcp-server-git
    """
    # Imported only now, since they take a second.
    import trio

    from ..serving.mcp import call_once

    if not isinstance(
        query := parse_json(read_body(arguments), "write it as '{\"key\": 1}'"), dict
    ):
        raise Invalid("a tool's arguments are a JSON object, such as '{}'")
    check_program(server)
    kith.client.vault.status()  # so that nothing is called if there is nowhere to keep it
    name, result = trio.run(call_once, server, tool, cast("dict[str, Any]", query))
    said = McpResult(server=name, tool=tool, query=query, result=result, title=title)
    note = kith.client.notes.save(said)
    kith.answer(note, f"Saved {note.path}, which is private.")
