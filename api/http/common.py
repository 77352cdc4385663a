"""What the routes share."""

from typing import Annotated

from fastapi import Header, Query, Response
from fastapi.responses import StreamingResponse
from pydantic_core import to_json

from ...features.contract.pages import MAX_LIMIT
from ...features.core.delivery import Presented

After = Annotated[str | None, Query(description="The `next` of the page before")]
Limit = Annotated[int, Query(ge=1, le=MAX_LIMIT)]
Wait = Annotated[float, Query(ge=0, le=3600, description="Seconds to wait for news")]
Key = Annotated[str | None, Header(alias="Idempotency-Key", description="Makes a retry safe")]
In = Annotated[
    str, Query(alias="in", description="`self`, or the peer or room with which it is shared")
]

BYTES = "application/octet-stream"


class Download(StreamingResponse):
    """A stream of bytes."""

    media_type = BYTES


def batch_of(messages: Presented) -> Response:
    """As `Sent`, without making each a model first."""
    return Response(to_json({"items": messages.fields()}), media_type="application/json")
