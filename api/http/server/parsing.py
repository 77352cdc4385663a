"""Turning a connection's bytes into requests, with httptools. There is no I/O here."""

from collections import deque
from dataclasses import dataclass

import httptools

# A view's longest key, escaped, with a cursor.
_MOST_HEAD_BYTES = 256 << 10


@dataclass(slots=True)
class Incoming:
    """A request, of which the head has come."""

    method: str
    target: bytes
    version: str
    headers: list[tuple[bytes, bytes]]
    keeps_alive: bool
    awaits_continue: bool
    body: list[bytes]  # the pieces that have come and are not yet taken
    is_complete: bool = False
    frames: bytes | None = None  # for a WebSocket, whatever came after the head


class RequestParser:
    """Queues each request as soon as its head is whole, and adds its body as that comes."""

    def __init__(self) -> None:
        self.requests = deque[Incoming]()
        self.refusal = 0  # the status that answers whatever follows the queued requests
        self._parser = httptools.HttpRequestParser(self)
        self._latest: Incoming
        self._target, self._headers = b"", list[tuple[bytes, bytes]]()
        self._hosts, self._expects = 0, False
        self._head_bytes = 0

    def feed(self, data: bytes) -> None:
        self._head_bytes += len(data)
        while data:
            try:
                self._parser.feed_data(data)
                break
            except httptools.HttpParserUpgrade as upgrade:
                data = self._upgrade(data[upgrade.args[0] :])
            except httptools.HttpParserError:
                self.refusal = 400
                return
        if self._head_bytes > _MOST_HEAD_BYTES:
            self.refusal = 431

    def _upgrade(self, rest: bytes) -> bytes:
        """Returns what is still to be parsed as HTTP."""
        request = self._latest
        if request.method == "GET" and dict(request.headers)[b"upgrade"].lower() == b"websocket":
            request.frames = rest
            return b""
        # Any other offer, such as h2c, is passed over. httptools has skipped the request's body,
        # so it is given the request again without the offer.
        self.requests.pop()
        self._parser = httptools.HttpRequestParser(self)
        first = f"{request.method} %b HTTP/{request.version}".encode() % request.target
        lines = [b": ".join(each) for each in request.headers if each[0] != b"upgrade"]
        return b"\r\n".join([first, *lines, b"", rest])

    # The rest is called by httptools, which reports an error here as one of its own.

    def on_message_begin(self) -> None:
        self._target, self._headers, self._hosts, self._expects = b"", [], 0, False

    def on_url(self, piece: bytes) -> None:
        self._target += piece

    def on_header(self, name: bytes, value: bytes) -> None:
        name, value = name.lower(), value.rstrip(b" \t")
        if name == b"host":
            self._hosts += 1
        elif name == b"expect":
            self._expects = value.lower() == b"100-continue"
        self._headers.append((name, value))

    def on_headers_complete(self) -> None:
        parser = self._parser
        method, version = parser.get_method().decode(), parser.get_http_version()
        is_modern = version == "1.1"
        if self._hosts > 1 or not (self._hosts if is_modern else version == "1.0"):
            raise ValueError("a request is HTTP/1 and names one host")
        if method == "CONNECT" or not self._target.isascii():
            raise ValueError("a request names a path in ASCII")
        keeps_alive, awaits = is_modern and parser.should_keep_alive(), is_modern and self._expects
        self._latest = Incoming(
            method, self._target, version, self._headers, keeps_alive, awaits, []
        )
        self.requests.append(self._latest)
        # Trailers come as headers do, and must not be taken for them.
        self._headers, self._head_bytes = [], 0

    def on_body(self, piece: bytes) -> None:
        self._latest.body.append(piece)
        self._head_bytes = 0

    def on_message_complete(self) -> None:
        self._latest.is_complete = True
