"""A program's own events, and its reactors."""

from typing import Any

from fastapi import APIRouter, Response
from pydantic import Field

from ....base.errors import Invalid
from ....features.contract import DEFAULT_LIMIT, Given, Order, Page
from ....features.core.contacts import SELF
from ....features.core.delivery import Message, Sent
from ....features.data.reactors import ReactorInfo
from ....features.data.streams import Events, NewEvent, StreamInfo
from ..access import OwnerOnAnyClient
from ..common import After, In, Key, Limit, Wait, batch_of

router = APIRouter(tags=["streams"])


class Append(Given):
    """Either `type` and `body`, or `items`."""

    type: str | None = None
    body: Any = Field(default=None, description="Any JSON value")
    items: list[NewEvent] | None = Field(default=None, fail_fast=True)
    idempotency_key: str | None = None
    expected: int | None = Field(default=None, description="Only if the stream is at this position")


@router.get("/streams")
async def list_streams(
    node: OwnerOnAnyClient, in_: In = SELF, after: After = None, limit: Limit = DEFAULT_LIMIT
) -> Page[StreamInfo]:
    """The streams of one channel, each with its position."""
    return node.streams.list(in_=in_, after=after, limit=limit)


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


@router.get("/streams/{name}")
async def read(
    node: OwnerOnAnyClient,
    name: str,
    in_: In = SELF,
    type: str | None = None,
    order: Order = "asc",
    after: After = None,
    limit: Limit = DEFAULT_LIMIT,
    wait: Wait = 0,
) -> Events:
    """The history in the order that every peer sees; from its `cursor`, what has come since.

    With `wait`, `next` is always the cursor to resume from.
    """
    return await node.streams.read(
        name, in_=in_, type=type, order=order, after=after, limit=limit, wait=wait
    )


@router.delete("/streams/{name}/{id}")
async def erase_event(node: OwnerOnAnyClient, name: str, id: str) -> Message:
    """Erase an event of one's own. Projections on every peer go on as if it never was."""
    return await node.streams.erase(name, id)


@router.get("/reactors")
async def list_reactors(
    node: OwnerOnAnyClient, after: After = None, limit: Limit = DEFAULT_LIMIT
) -> Page[ReactorInfo]:
    """Each with its lag, and with any event that it is retrying."""
    return node.reactors.list(after=after, limit=limit)
