"""Chosen tools of an MCP server on this machine."""

import os
from collections.abc import AsyncGenerator, Sequence
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Any, cast

import mcp
import mcp_types as types
import trio
from mcp.shared.exceptions import MCPError

from ...base.errors import Invalid, NotFound, Unavailable, describe
from ...features.agents.agents import check_url
from ...features.agents.tasks import Task
from .worker import Outcome

_START_SECONDS, _CALL_SECONDS = 120, 300


@asynccontextmanager
async def _connected(words: Sequence[str]) -> AsyncGenerator[mcp.Client]:
    if words[0].startswith(("http://", "https://")):
        server = check_url(words[0], local=True)
    else:
        server = mcp.StdioServerParameters(
            command=words[0], args=[*words[1:]], env=dict(os.environ)
        )
    async with mcp.Client(server) as client:
        yield client


class Server:
    """A connection to an MCP server, which is started again for the next call if it has died."""

    def __init__(self, words: Sequence[str], nursery: trio.Nursery) -> None:
        self._words, self._nursery, self._starting = words, nursery, trio.Lock()
        self._client: mcp.Client | None = None
        self._stop = trio.Event()

    async def _hold(self, stop: trio.Event, task_status: trio.TaskStatus[mcp.Client]) -> None:
        is_up = False
        try:
            async with _connected(self._words) as client:
                is_up = True
                task_status.started(client)
                await stop.wait()
        except Exception as error:
            if not is_up:
                raise Unavailable(
                    f"the MCP server does not start ({_cause(error)}): check its command"
                ) from None

    async def _connection(self) -> mcp.Client:
        async with self._starting:
            if self._client is None:
                self._stop = trio.Event()
                with trio.move_on_after(_START_SECONDS):
                    self._client = cast(
                        "mcp.Client", await self._nursery.start(self._hold, self._stop)
                    )
            if self._client is None:
                raise Unavailable("that command does not answer as an MCP server: check it")
            return self._client

    async def tools(self, names: Sequence[str]) -> list[types.Tool]:
        client, found, cursor = await self._connection(), dict[str, types.Tool](), None
        for _ in range(100):
            page = await client.list_tools(cursor=cursor)
            found |= {each.name: each for each in page.tools}
            if not (cursor := page.next_cursor):
                break
        for name in names:
            if name not in found:
                raise NotFound(f"that server has no tool {name!r}: choose from {', '.join(found)}")
        return [found[name] for name in names]

    async def run(self, name: str, task: Task, folder: Path) -> Outcome:
        client = None
        try:
            client = await self._connection()
            result = await client.call_tool(name, task.args)
        except Exception as error:
            is_its_answer = isinstance(error, MCPError) and error.code != types.CONNECTION_CLOSED
            if client and client is self._client and not is_its_answer:
                self._client = None
                self._stop.set()
            return Outcome(
                error="its server refused the call" if is_its_answer else "its server stopped"
            )
        texts = _texts(result)
        if result.is_error:
            return Outcome(error="\n".join(texts)[:2000] or "the tool failed")
        if result.structured_content is not None:
            return Outcome(result.structured_content)
        whole: list[Any] = [
            each.model_dump(mode="json", by_alias=True, exclude_none=True)
            for each in result.content
        ]
        return Outcome("\n".join(texts) if len(texts) == len(whole) else whole)


def _texts(result: types.CallToolResult) -> list[str]:
    return [each.text for each in result.content if isinstance(each, types.TextContent)]


async def call_once(words: Sequence[str], tool: str, args: dict[str, Any]) -> tuple[str, Any]:
    """The server's own name, since its command may hold a key, and its text or else its JSON."""
    try:
        with trio.fail_after(_START_SECONDS + _CALL_SECONDS):
            async with _connected(words) as client:
                result, info = await client.call_tool(tool, args), client.server_info
    except Exception as error:
        raise Unavailable(f"the MCP server failed ({_cause(error)}): check its command") from None
    text = "\n\n".join(_texts(result))
    if result.is_error or not (text or result.structured_content):
        raise Invalid(f"{tool} gave nothing to save ({text[:300] or 'no text'}): check the call")
    name = info.name if info and info.name else Path(words[0].partition("?")[0]).name
    return name, text or result.structured_content


def _cause(error: BaseException) -> str:
    match error:
        case BaseExceptionGroup(exceptions=[first, *_]):
            return _cause(first)
        case _:
            return describe(error)[0]
