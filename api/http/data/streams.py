"""Appending to a stream, where one route takes an event or a batch."""

from typing import Any

from fastapi import APIRouter, Response
from pydantic import Field

from ....base.errors import Invalid
from ....features.contract import Given
from ....features.core.contacts import SELF
from ....features.core.delivery import Message, Sent
from ....features.data.streams import NewEvent
from ..access import OwnerOnAnyClient
from ..common import In, Key, batch_of

router = APIRouter(tags=["streams"])


class Append(Given):
    """Either `type` and `body`, or `items`."""

    type: str | None = None
    body: Any = Field(default=None, description="Any JSON value")
    items: list[NewEvent] | None = Field(default=None, fail_fast=True)
    idempotency_key: str | None = None
    expected: int | None = Field(default=None, description="Only if the stream is at this position")


@router.post("/streams/{name}", response_model=Message | Sent)
async def append(
    node: OwnerOnAnyClient, name: str, new: Append, in_: In = SELF, key: Key = None
) -> Message | Response:
    """Append one event, or `items` in one commit: all or none. This works offline."""
    key, has_body = new.idempotency_key or key, "body" in new.model_fields_set
    if new.items is not None and new.type is None and not has_body:
        items = await node.streams.append_batch(
            name, new.items, in_=in_, idempotency_key=key, expected=new.expected
        )
        return batch_of(items)
    if new.items is None and new.type is not None and has_body:
        return await node.streams.append(
            name, new.type, new.body, in_=in_, idempotency_key=key, expected=new.expected
        )
    raise Invalid("send either `type` and `body`, or `items`")
