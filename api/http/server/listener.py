"""Accepting connections, and limiting how many other machines may hold."""

import logging
import socket
import ssl
from collections import Counter
from collections.abc import Callable
from contextlib import closing
from typing import Any

import trio

from .connection import Connection
from .wire import Wire

# Of other machines, in all and of one. A browser opens six.
_MOST_CONNECTIONS, _MOST_OF_ONE = 512, 64

logger = logging.getLogger("kithmesh.http")


async def serve_app(
    app: Any,
    listening: socket.socket,
    tls: Callable[[], ssl.SSLContext] | None = None,
    *,
    task_status: trio.TaskStatus[Any] = trio.TASK_STATUS_IGNORED,
) -> None:
    """Serve until cancelled, on a copy of the socket."""
    callers = Counter[str]()

    async def answer(stream: trio.SocketStream) -> None:
        nonlocal callers
        caller = Counter[str]()
        try:
            with closing(Wire(stream, tls and tls())) as wire:
                caller[address := wire.client[0]] = 1
                callers += caller
                has_room = callers.total() <= _MOST_CONNECTIONS and callers[address] <= _MOST_OF_ONE
                if has_room or not tls:
                    await Connection(app, wire).run()
        except* Exception as errors:
            # Whatever anyone sends, the node carries on.
            logger.debug("a connection failed: %r", errors)
        finally:
            callers -= caller

    listener = trio.SocketListener(trio.socket.from_stdlib_socket(listening.dup()))
    await trio.serve_listeners(answer, [listener], task_status=task_status)
