"""The routes for messages that do more than call an operation."""

from functools import partial

from fastapi import APIRouter, Request, Response
from pydantic import Field

from ....features.chat.messages import Outgoing, Unread
from ....features.contract import Given, Wait
from ....features.contract.pages import DEFAULT_LIMIT, After, Limit, Page
from ....features.core.delivery import Message, Sent
from ..access import OwnerOnAnyClient, OwnerOrAgent
from ..common import Key, batch_of
from ..waiting import while_connected

router = APIRouter(tags=["messages"])


class NewBatch(Given):
    """Messages to send in one commit."""

    items: list[Outgoing] = Field(fail_fast=True)
    idempotency_key: str | None = None


class ReadMark(Given):
    """How far a conversation has been read."""

    up_to: str | None = None


@router.post("/messages/batch", response_model=Sent)
async def send_batch(node: OwnerOnAnyClient, batch: NewBatch, key: Key = None) -> Response:
    """Send many in one commit: all or none."""
    key = batch.idempotency_key or key
    return batch_of(await node.messages.send_batch(batch.items, idempotency_key=key))


@router.post("/conversations/{address}/read")
async def mark_read(node: OwnerOnAnyClient, address: str, mark: ReadMark | None = None) -> Unread:
    """Mark everything as read, or the messages up to one. The peer is not told."""
    return Unread(unread=await node.messages.mark_read(address, up_to=mark.up_to if mark else None))


@router.get("/inbox")
async def inbox(
    caller: OwnerOrAgent,
    request: Request,
    after: After = None,
    limit: Limit = DEFAULT_LIMIT,
    wait: Wait = 0,
) -> Page[Message]:
    """From direct contacts and rooms, in order of arrival. `next` is always where to resume.

    An agent gets its own mail.
    """
    asking = partial(caller.messages.inbox, after=after, limit=limit, wait=wait)
    return await while_connected(request.receive, asking)
