"""What the routes share."""

import json
from collections.abc import AsyncIterator
from contextlib import suppress
from functools import cache
from typing import Annotated, Any

from fastapi import Header, Query, Response
from fastapi.responses import StreamingResponse
from fastapi.sse import ServerSentEvent
from pydantic_core import to_json

from ...features.core.delivery import Presented

Key = Annotated[str | None, Header(alias="Idempotency-Key", description="Makes a retry safe")]
In = Annotated[
    str, Query(alias="in", description="`self`, or the peer or room with which it is shared")
]

BYTES = "application/octet-stream"
# For the OpenAPI document, of a route that reads its request as a stream.
TAKES_BYTES: dict[str, Any] = {"requestBody": {"required": True, "content": {BYTES: {}}}}


class Download(StreamingResponse):
    """A stream of bytes."""

    media_type = BYTES


@cache
def response_of(media: str) -> type[Response]:
    """The class of answers that have this media type."""
    return type("RawResponse", (Response,), {"media_type": media})


async def begun(pieces: AsyncIterator[bytes], *quietly: type[Exception]) -> AsyncIterator[bytes]:
    """Reads the first piece before the headers are sent, so that a failure is told as a problem.

    Later on, the errors in `quietly` only end the pieces.
    """
    first = await anext(pieces, b"")

    async def whole() -> AsyncIterator[bytes]:
        yield first
        with suppress(*quietly):
            async for piece in pieces:
                yield piece

    return whole()


def event_of(name: str, data: object, id: str | None = None) -> ServerSentEvent:
    return ServerSentEvent(id=id, event=name, raw_data=json.dumps(data))


def batch_of(messages: Presented) -> Response:
    """As `Sent`, without validating it first."""
    return Response(to_json({"items": messages.data}), media_type="application/json")
