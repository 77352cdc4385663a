"""A WebSocket as ASGI's `scope`, `receive` and `send`, with wsproto."""

from collections.abc import AsyncGenerator
from contextlib import aclosing, suppress
from typing import Any

import trio
from wsproto import ConnectionType, WSConnection, events
from wsproto.connection import ConnectionState
from wsproto.extensions import PerMessageDeflate
from wsproto.frame_protocol import CloseReason
from wsproto.utilities import LocalProtocolError, RemoteProtocolError

from ....base.tasks import background
from .exchange import Exchange, Message
from .parsing import Incoming
from .wire import Wire

_MOST_MESSAGE_BYTES = 1 << 20
_PING_SECONDS = 20
_WAITING_MESSAGES = 10


class WebSocketExchange:
    """Until the application accepts it, it is a request that may be refused like any other."""

    def __init__(self, request: Incoming, http: Exchange, wire: Wire) -> None:
        self._request, self._http, self._wire = request, http, wire
        self._protocol = WSConnection(ConnectionType.SERVER)
        self._heard, self._to_receive = trio.open_memory_channel[Message](_WAITING_MESSAGES)
        self._heard.send_nowait({"type": "websocket.connect"})
        self._code: int = CloseReason.ABNORMAL_CLOSURE
        self._nursery: trio.Nursery
        http.keeps_alive = False

    async def run(self, app: Any) -> None:
        try:
            self._protocol.initiate_upgrade_connection(self._request.headers, self._request.target)
        except RemoteProtocolError:
            return await self._refuse(400)
        (opening,) = self._protocol.events()
        assert isinstance(opening, events.Request)
        scope: dict[str, Any] = self._http.scope() | {
            "type": "websocket",
            "scheme": "wss" if self._wire.is_secure else "ws",
            "subprotocols": opening.subprotocols,
            "extensions": {"websocket.http.response": {}},
        }
        del scope["method"]
        try:
            async with background() as self._nursery:
                await app(scope, self._receive, self._send)
        finally:
            if self._protocol.state is ConnectionState.OPEN:
                await self._say(events.CloseConnection(CloseReason.INTERNAL_ERROR))

    async def _receive(self) -> Message:
        with suppress(trio.EndOfChannel):
            return await self._to_receive.receive()
        return {"type": "websocket.disconnect", "code": self._code}

    async def _send(self, message: Message) -> None:
        match message["type"]:
            case "websocket.accept":
                self._http.has_begun = True
                protocol, headers = message.get("subprotocol"), [*message.get("headers", ())]
                await self._say(events.AcceptConnection(protocol, [PerMessageDeflate()], headers))
                self._nursery.start_soon(self._listen)
                self._nursery.start_soon(self._ping)
            case "websocket.send" if message.get("bytes") is not None:
                await self._say(events.BytesMessage(message["bytes"]))
            case "websocket.send":
                await self._say(events.TextMessage(message["text"]))
            case "websocket.close" if not self._http.has_begun:
                await self._refuse(403)
            case "websocket.close":
                code = message.get("code", CloseReason.NORMAL_CLOSURE)
                await self._say(events.CloseConnection(code, message.get("reason")))
            case kind:
                await self._http.send(message | {"type": kind.removeprefix("websocket.")})
        await trio.lowlevel.checkpoint()

    async def _refuse(self, status: int) -> None:
        await self._http.send({"type": "http.response.start", "status": status})
        await self._http.send({"type": "http.response.body"})

    async def _say(self, event: events.Event) -> None:
        """Does nothing once the socket is closed."""
        with suppress(LocalProtocolError):
            await self._wire.send(self._protocol.send(event))

    async def _ping(self) -> None:
        while True:
            await self._say(events.Ping())
            await trio.sleep(_PING_SECONDS)

    async def _events(self) -> AsyncGenerator[events.Event]:
        data = self._request.frames
        while data or (data := await self._wire.receive()):
            self._protocol.receive_data(data)
            data = b""
            for event in self._protocol.events():
                yield event

    async def _listen(self) -> None:
        pieces: list[Any] = []
        size = 0
        async with self._heard, aclosing(self._events()) as heard:
            async for event in heard:
                if isinstance(event, events.Ping):
                    await self._say(event.response())
                elif isinstance(event, events.CloseConnection):
                    self._code = event.code
                    return await self._say(event.response())
                elif isinstance(event, events.TextMessage | events.BytesMessage):
                    pieces += [event.data] if event.data else []
                    if (size := size + len(event.data)) > _MOST_MESSAGE_BYTES:
                        self._code = CloseReason.MESSAGE_TOO_BIG
                        return await self._say(events.CloseConnection(self._code))
                    if event.message_finished:
                        is_text = isinstance(event, events.TextMessage)
                        whole = (
                            {"text": "".join(pieces)} if is_text else {"bytes": b"".join(pieces)}
                        )
                        await self._heard.send({"type": "websocket.receive", **whole})
                        pieces, size = [], 0
        return None
