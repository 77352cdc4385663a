"""One connection's requests, in turn."""

import logging
from typing import Any

import trio

from ....base.tasks import background
from .exchange import Exchange, refusal
from .parsing import Incoming, RequestParser
from .wire import Wire

# For the whole head of the next request.
_IDLE_SECONDS = 60

logger = logging.getLogger("kithmesh.http")


class Connection:
    """The application runs in this connection's task, and not in one of its own."""

    def __init__(self, app: Any, wire: Wire) -> None:
        self._app, self._wire, self._parser = app, wire, RequestParser()
        self._idle_since: float | None = None

    async def run(self) -> None:
        await self._wire.shake_hands()
        async with background() as nursery:
            nursery.start_soon(self._watch, nursery.cancel_scope)
            while (request := await self._next()) and await self._answer(request):
                pass
            await self._wire.linger()

    async def _watch(self, connection: trio.CancelScope) -> None:
        """Ends an idle connection. One timer costs less than a timeout for each request."""
        try:
            while (left := _IDLE_SECONDS - self._idle_seconds()) > 0:  # noqa: ASYNC110
                await trio.sleep(left)
            connection.cancel()
        finally:
            # Sends are shielded, so a client that had stopped reading would keep the node up.
            self._wire.cut()

    def _idle_seconds(self) -> float:
        return 0 if self._idle_since is None else trio.current_time() - self._idle_since

    async def _next(self) -> Incoming | None:
        parser, self._idle_since = self._parser, trio.current_time()
        if parser.requests:
            await trio.lowlevel.checkpoint()
        while not parser.requests:
            if parser.refusal:
                return await self._wire.send(refusal(parser.refusal))
            if not (data := await self._wire.receive()):
                return None
            parser.feed(data)
        self._idle_since = None
        return parser.requests.popleft()

    async def _answer(self, request: Incoming) -> bool:
        """Returns whether the connection can take another request."""
        exchange = Exchange(request, self._parser, self._wire)
        try:
            if request.frames is None:
                await self._app(exchange.scope(), exchange.receive, exchange.send)
            else:
                # Imported only now, since few nodes are ever asked for one.
                from .websocket import WebSocketExchange

                await WebSocketExchange(request, exchange, self._wire).run(self._app)
        except* Exception as errors:
            for error in errors.exceptions:
                logger.error("a request failed", exc_info=error)
        if not exchange.has_begun:
            await self._wire.send(refusal(500))
        return exchange.is_answered and exchange.keeps_alive and not self._wire.is_lost
