"""What the routes share."""

from collections.abc import Awaitable
from inspect import isawaitable
from typing import Annotated, TypeVar, cast

from fastapi import Header, Query, Response
from fastapi.responses import StreamingResponse
from pydantic import Field
from pydantic_core import to_json

from ...features.contract import MAX_LIMIT, Given
from ...features.core.delivery import Presented
from ...features.core.tickets import WEEK_SECONDS

T = TypeVar("T")


async def given(answer: T | Awaitable[T]) -> T:
    """Reading is awaited only for an agent, since that is recorded first."""
    return await cast("Awaitable[T]", answer) if isawaitable(answer) else cast("T", answer)


After = Annotated[str | None, Query(description="The `next` of the page before")]
Limit = Annotated[int, Query(ge=1, le=MAX_LIMIT)]
Wait = Annotated[float, Query(ge=0, le=3600, description="Seconds to wait for news")]
Key = Annotated[str | None, Header(alias="Idempotency-Key", description="Makes a retry safe")]
In = Annotated[
    str, Query(alias="in", description="`self`, or the peer or room with which it is shared")
]

BYTES = "application/octet-stream"


class Download(StreamingResponse):
    media_type = BYTES


class NewLink(Given):
    expires_in: int = Field(default=WEEK_SECONDS, description="Seconds")
    advertise: list[str] = Field(default=[], description="HOST:PORT to carry instead of the node's")


def batch_of(messages: Presented) -> Response:
    """As `Sent`, without making each a model first."""
    return Response(to_json({"items": messages.fields()}), media_type="application/json")
