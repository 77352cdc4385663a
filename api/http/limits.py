"""How much a request may send, and how slowly. Those who are not the owner get less."""

import json
import math
from collections import Counter

import trio
from starlette.exceptions import HTTPException
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from ...ext import measure_json
from ...features.contract import MEMBER, Callers
from ...features.data.streams import MAX_BATCH
from ..problems import Problem
from .access import WHO, Who
from .errors import respond

MAX_REQUEST_BYTES = 32 << 20
# A member's is room for the longest line, all in escapes.
_BYTES = {Callers.NOBODY: 4096, MEMBER: 256 << 10}
_BODY_SECONDS = 20
# Of what one member sends in a day, each write counting for at least a little.
_DAY_BYTES, _WRITE_BYTES = 8 << 20, 1024
# Twice as many as the largest body holds.
MAX_VALUES = 1 << 21
# Room for twenty fields in each event of the largest batch.
MAX_BATCH_VALUES = 5_000_000
# The field that holds the items, by a piece of the path of each route that takes a batch.
_BATCHES = {"/v1/streams/": b"items", "/v1/messages/batch": b"items", "/doc/batch": b"patches"}
_NO_BATCH = b'"'  # no key is a bare quote


def _check_json_size(body: bytes, path: str) -> None:
    """Refuses a request that would be huge once parsed: a value can take thirty times its bytes."""
    # Each thing counted takes a byte, so most requests cannot reach even the lowest limit.
    if len(body) <= MAX_BATCH:
        return
    # The parser reads UTF-16 and UTF-32 too, where a quote's byte can be part of any character.
    if not (encoding := json.detect_encoding(body)).startswith("utf-8"):
        body = body.decode(encoding, "replace").encode()
    containers, total, _ = measure_json(body, _NO_BATCH)
    key = next((key for piece, key in _BATCHES.items() if piece in path), None)
    _, largest, items = measure_json(body, key) if key else (0, total, 0)
    for count, most, what in (
        (items, MAX_BATCH, "items"),
        (containers, MAX_VALUES, "lists and objects"),
        (largest, MAX_VALUES, "values in one item or body"),
        (total, MAX_BATCH_VALUES, "values"),
    ):
        if count > most:
            raise HTTPException(413, f"a request holds at most {most:,} {what}, so split it")


class LimitBody:
    """Starlette's own limit answers in plain text, and not with a problem document."""

    def __init__(self, app: ASGIApp) -> None:
        self._app, self._day, self._sent = app, 0.0, Counter[str]()

    def _has_room(self, member: str) -> bool:
        if (day := trio.current_time() // 86400) != self._day:
            self._day, self._sent = day, Counter[str]()
        self._sent[member] += _WRITE_BYTES
        return self._sent[member] <= _DAY_BYTES

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        who: Who = scope[WHO]
        member = who.visitor.person if who.visitor and who.role == MEMBER else None
        if member and scope.get("method") in ("POST", "PUT") and not self._has_room(member):
            refusal = Problem.of_status(429, "you have sent all that you may in a day")
            return await respond(refusal)(scope, receive, send)
        pieces: list[bytes] = []
        size, most = 0, _BYTES.get(who.role, MAX_REQUEST_BYTES)
        deadline = trio.current_time() + _BODY_SECONDS if who.role in _BYTES else math.inf

        async def in_time() -> Message:
            with trio.move_on_at(deadline):
                return await receive()
            raise HTTPException(408, "the request came too slowly")

        async def limited() -> Message:
            nonlocal size, deadline
            message = await (receive() if deadline == math.inf else in_time())
            pieces.append(piece := message.get("body", b""))
            size += len(piece)
            if member:
                self._sent[member] += len(piece)
            if size > most:
                raise HTTPException(413, f"a request is at most {most:,} bytes")
            if not message.get("more_body"):
                deadline = math.inf
                _check_json_size(b"".join(pieces), scope["path"])
                pieces.clear()
            return message

        # These go to disk as they come, and only for those whom their routes admit.
        is_streamed = scope["path"] in ("/v1/bundles", "/v1/files")
        return await self._app(scope, receive if is_streamed else limited, send)
