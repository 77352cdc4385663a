"""`kith serve` and `kith mcp`: other programs, joined to the mesh."""

import os
from contextlib import ExitStack, suppress
from functools import partial
from pathlib import Path
from typing import Annotated, Any

import trio
import typer

from ...base.errors import Conflict, Forbidden, Invalid, NotFound, Unavailable
from ...base.tasks import background
from ...features.agents.tasks import Offer, Task
from ...sync import Endpoint
from ..client import Client
from ..running import bind_locally
from ..serving.command import Command
from ..serving.worker import Run, work
from .command import Kith
from .inputs import check_program, parse_json, prefixed, read_text, seconds_in, shaped
from .reconnecting import ReconnectingClient, until_signalled
from .render import short
from .terminal import note

_SCHEMA_BYTES = 1 << 20
_DEFAULT_AGENT = "mcp"


def _offer(**fields: Any) -> Offer:
    with prefixed("that tool cannot be offered", Invalid):
        return shaped(Offer, **fields)


def _schema_in(path: Path) -> Any:
    with prefixed(str(path), Invalid):
        return parse_json(read_text(str(path), _SCHEMA_BYTES), "write a JSON Schema")


def _show_stderr(task: Task, text: str) -> None:
    for line in text.splitlines():
        note(f"{task.id[:8]} | {line}")


def _begin(kith: Kith, offers: dict[str, Offer]) -> ReconnectingClient:
    # Before going online, or a call that has been waiting would find no such tool.
    with kith.holding() as client:
        offered = [client.tools.offer(name, offer) for name, offer in offers.items()]
    connection = ReconnectingClient(kith)
    for each in offered:
        kith.answer(each, f"Serving {each.name}. Ctrl-C stops, and calls then wait.")
    if any(each.to != [] and (each.description or each.parameters) for each in offered):
        kith.hint("Contacts who may call a tool can read its description and schema.")
    kith.welcome()
    return connection


async def _work(
    kith: Kith, connection: ReconnectingClient, runs: dict[str, Run], jobs: int
) -> None:
    def tell(task: Task) -> None:
        why = f": {task.error}" if task.error else ""
        kith.answer(task, f"{task.id[:8]} {task.title} for {short(task.author)} {task.state}{why}")

    async def keep_working(name: str, run: Run) -> None:
        while True:
            client = connection.client
            try:
                await work(client, name, run, tell)
            except Unavailable as error:
                await connection.renew(client, error)

    async with background() as nursery:
        for name, run in runs.items():
            for _ in range(jobs):
                nursery.start_soon(keep_working, name, run)
        await trio.sleep_forever()


def serve(
    kith: Kith,
    tool: Annotated[str, typer.Argument(metavar="TOOL", help="With --mcp, several: a,b.")],
    command: Annotated[list[str], typer.Argument(metavar="-- COMMAND...")],
    description: Annotated[
        str, typer.Option(help="What it does. Public: contacts read it in `kith discover`.")
    ] = "",
    schema: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="A JSON Schema for its arguments. Public too."),
    ] = None,
    to: Annotated[
        list[str] | None, typer.Option(metavar="PEER", help="Only to these. Repeat it for several.")
    ] = None,
    ask: Annotated[bool, typer.Option("--ask", help="Each call waits for your approval.")] = False,
    timeout: Annotated[str, typer.Option(metavar="TIME", help="Of one run.")] = "5m",
    jobs: Annotated[int, typer.Option(min=1, max=64, help="Runs at once.")] = 4,
    mcp: Annotated[
        bool, typer.Option("--mcp", help="COMMAND is an MCP server, or its URL, that has TOOL.")
    ] = False,
) -> None:
    """Offer a command as a tool to your direct contacts.

    It gets the arguments as JSON on stdin, and its stdout is the result: JSON if it parses, and
    otherwise text. Runs the node if none is running.

    Examples:
      kith serve uptime -- uptime
      kith serve translate --description "To French" --to bob -- ./translate.py
      kith serve --mcp git_log,git_show -- uvx mcp-server-git
    """
    check_program(command)
    if mcp and schema:
        raise Invalid("an MCP server's tools have their own schemas: leave out --schema")
    terms = {"to": to, "ask": ask, "timeout": seconds_in(timeout)}

    async def with_mcp() -> None:
        # Imported only now, since it takes a second.
        from ..serving.mcp import Server

        async with background() as nursery:
            server = Server(command, nursery)
            offers = {
                each.name: _offer(
                    description=(description or each.description or "")[:2000],
                    parameters=each.input_schema,
                    **terms,
                )
                for each in await server.tools([name.strip() for name in tool.split(",")])
            }
            await with_runs(offers, {name: partial(server.run, name) for name in offers})

    async def with_runs(offers: dict[str, Offer], runs: dict[str, Run]) -> None:
        with await trio.to_thread.run_sync(_begin, kith, offers) as connection:
            await _work(kith, connection, runs, jobs)

    if mcp:
        return until_signalled(with_mcp)
    offer = _offer(description=description, parameters=schema and _schema_in(schema), **terms)
    run = Command(command, kith.home.path, _show_stderr).run
    return until_signalled(partial(with_runs, {tool: offer}, {tool: run}))


def _token(client: Client, agent: str | None) -> str:
    """Of an agent, and never the owner's."""
    if agent is None and (token := os.environ.get("KITH_TOKEN", "").strip()):
        if token == client.token:
            raise Forbidden("KITH_TOKEN is the owner's token: use one from `kith agent add`")
        return token
    if agent is None:
        with suppress(NotFound):
            return client.agents.token(_DEFAULT_AGENT).token
        with suppress(Conflict):  # another has just made it
            client.agents.add(_DEFAULT_AGENT)
    return client.agents.token(agent or _DEFAULT_AGENT).token


def mcp_(
    kith: Kith,
    agent: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="By default $KITH_TOKEN's, or one called mcp."),
    ] = None,
    http: Annotated[
        str | None, typer.Option(metavar="HOST:PORT", help="Serve streamable HTTP, not stdio.")
    ] = None,
) -> None:
    """Serve the mesh to an MCP client, under an agent's token.

    Over HTTP, each request brings its own agent's token as a Bearer token. Runs the node if none
    is running.

    Examples:
      claude mcp add kith -- kith mcp
      kith mcp --agent helper
      kith mcp --http 127.0.0.1:3032
    """
    if agent and http:
        raise Invalid("over HTTP each request names its agent by its token: leave out --agent")
    from ..mcp import serve_http, serve_stdio

    with ExitStack() as stack:
        listening = http and stack.enter_context(bind_locally(http))
        connection = stack.enter_context(ReconnectingClient(kith))
        if not listening:
            work = partial(serve_stdio, connection.ask, _token(connection.client, agent))
            return until_signalled(work, stack.close)
        url = f"http://{Endpoint(*listening.getsockname()[:2])}/mcp"
        kith.answer({"url": url}, url)
        return until_signalled(partial(serve_http, connection.ask, listening))
