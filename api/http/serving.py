"""Serving a node's API. The routes are loaded when they are first asked for.

FastAPI and the routes take longer to load than all of the store, and many programs never use them.
"""

import socket
from functools import partial
from typing import Any

import trio

from ...base.lazy import loading
from ..node import Node
from .server import serve_app


class _Application:
    """An ASGI application that makes the real one, on a thread, so that the node carries on."""

    def __init__(self, node: Node, token: str) -> None:
        self._node, self._token, self._loading = node, token, trio.Lock()
        self._app: Any = None

    @loading()
    def _make(self) -> Any:
        from .app import create_app

        return create_app(self._node, self._token)

    async def __call__(self, scope: Any, receive: Any, send: Any) -> None:
        if self._app is None:
            async with self._loading:
                self._app = self._app or await trio.to_thread.run_sync(self._make)
        await self._app(scope, receive, send)


async def serve_http(
    node: Node,
    token: str,
    listening: socket.socket,
    to_phones: bool,
    task_status: trio.TaskStatus[Any] = trio.TASK_STATUS_IGNORED,
) -> None:
    app = _Application(node, token)
    async with trio.open_nursery() as nursery:
        if to_phones and "home" in node.groups:
            from ..remote import Remote

            await nursery.start(node.services[Remote].run, partial(serve_app, app))
        await serve_app(app, listening, task_status=task_status)
