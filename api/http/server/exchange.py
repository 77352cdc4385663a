"""One request and its answer, as ASGI's `scope`, `receive` and `send`."""

import time
from email.utils import formatdate
from functools import lru_cache
from http import HTTPStatus
from typing import Any
from urllib.parse import unquote

import trio

from .parsing import Incoming, RequestParser
from .wire import Wire

Message = dict[str, Any]

# In this version an application learns from `receive` that its client has gone.
_ASGI = {"version": "3.0", "spec_version": "2.3"}
_WITHOUT_BODY = 204, 304


@lru_cache(16)
def _first_lines(status: int, second: int) -> bytes:
    phrase = next((each.phrase for each in HTTPStatus if each == status), "")
    return f"HTTP/1.1 {status} {phrase}\r\ndate: {formatdate(second, usegmt=True)}".encode()


def refusal(status: int) -> bytes:
    """A whole answer, after which the connection is closed."""
    rest = b"\r\ncontent-length: 0\r\nconnection: close\r\n\r\n"
    return _first_lines(status, int(time.time())) + rest


class Exchange:
    """The socket is read only while the application asks, so a fast sender is held back."""

    def __init__(self, request: Incoming, parser: RequestParser, wire: Wire) -> None:
        self._request, self._parser, self._wire = request, parser, wire
        self.has_begun = self.is_answered = False
        self.keeps_alive = request.keeps_alive
        self._is_read = self._has_left = False
        # The answer's head is kept to go out with the first of its body.
        self._head, self._is_chunked, self._has_body = b"", False, True
        self._owed: int | None = None  # by its Content-Length
        self._reading: trio.Lock | None = None
        self._listening: trio.CancelScope | None = None

    def scope(self) -> dict[str, Any]:
        request, wire = self._request, self._wire
        path, _, query = request.target.partition(b"?")
        return {
            "type": "http",
            "asgi": _ASGI,
            "http_version": request.version,
            "method": request.method,
            "scheme": "https" if wire.is_secure else "http",
            "path": unquote(path.decode()),
            "raw_path": path,
            "query_string": query,
            "root_path": "",
            "headers": request.headers,
            "client": wire.client,
            "server": wire.server,
        }

    async def receive(self) -> Message:
        request = self._request
        while not (self.is_answered or self._has_left):
            if not self._is_read and (request.body or request.is_complete):
                body, request.body, self._is_read = b"".join(request.body), [], request.is_complete
                return {"type": "http.request", "body": body, "more_body": not self._is_read}
            self._reading = self._reading or trio.Lock()
            async with self._reading:
                if not (self.is_answered or request.body):
                    with trio.CancelScope() as self._listening:
                        await self._read()
        await trio.lowlevel.checkpoint()
        return {"type": "http.disconnect"}

    async def _read(self) -> None:
        request, parser = self._request, self._parser
        if request.is_complete and (parser.requests or parser.refusal):
            await trio.sleep_forever()  # what comes next must wait its turn, and not pile up here
        if request.awaits_continue and not (self.has_begun or request.is_complete):
            request.awaits_continue = False
            await self._wire.send(b"HTTP/1.1 100 Continue\r\n\r\n")
        if parser.refusal or self._wire.is_lost or not (data := await self._wire.receive()):
            self._has_left, self.keeps_alive = True, False
        else:
            parser.feed(data)

    async def send(self, message: Message) -> None:
        if message["type"] == "http.response.start" and not self.has_begun:
            self._begin(message["status"], message.get("headers", ()))
            # A stream may take long to give its first piece.
            if self._owed is None and self._has_body:
                await self._wire.send(self._take_head())
            return
        if message["type"] != "http.response.body" or not self.has_begun or self.is_answered:
            raise RuntimeError(f"{message['type']} was sent out of turn")
        has_more = message.get("more_body", False)
        body = self._framed(message.get("body", b""), has_more) if self._has_body else b""
        if data := self._take_head() + body:
            await self._wire.send(data)
        if has_more:
            await trio.lowlevel.checkpoint()  # or a client that keeps up would hold the loop
        else:
            self.is_answered = True
            if self._listening:
                self._listening.cancel()

    def _begin(self, status: int, headers: Any) -> None:
        request, lines, owed = self._request, [_first_lines(status, int(time.time()))], None
        # What is left of an unread body would be taken for the next request.
        keeps_alive = self.keeps_alive and request.is_complete and not request.body
        for name, value in headers:
            if (name := name.lower()) == b"connection":
                keeps_alive = keeps_alive and b"close" not in value.lower()
                continue
            if name == b"content-length":
                owed = int(value)
            lines.append(name + b": " + value)
        has_body = request.method != "HEAD" and status not in _WITHOUT_BODY
        if is_chunked := has_body and owed is None and request.version == "1.1":
            lines.append(b"transfer-encoding: chunked")
        if not keeps_alive:
            lines.append(b"connection: close")
        head = b"\r\n".join(lines)  # of which the first is two
        if not head.count(b"\n") == head.count(b"\r") == len(lines) or 0 in head:
            raise RuntimeError("a header of the answer holds a line break or a null")
        self._head, self.has_begun, self.keeps_alive = head + b"\r\n\r\n", True, keeps_alive
        self._owed, self._has_body, self._is_chunked = owed, has_body, is_chunked

    def _take_head(self) -> bytes:
        head, self._head = self._head, b""
        return head

    def _framed(self, body: bytes, has_more: bool) -> bytes:
        if self._is_chunked:
            chunk = b"%x\r\n%b\r\n" % (len(body), body) if body else b""
            return chunk if has_more else chunk + b"0\r\n\r\n"
        if self._owed is not None:
            self._owed -= len(body)
            if self._owed < 0:
                raise RuntimeError("the answer is longer than its Content-Length")
            # Closing tells the client that the answer was cut short.
            self.keeps_alive = self.keeps_alive and (has_more or not self._owed)
        return body
