"""Messages, and every view of them."""

from functools import partial

from fastapi import APIRouter, Response
from fastapi import Request as Connection
from pydantic import Field

from ....features.chat.messages import Conversation, Outgoing, ReplyTree, Request, Unread
from ....features.contract import DEFAULT_LIMIT, Given, Order, Page
from ....features.core.delivery import Message, Sent
from ..access import OwnerOnAnyClient, OwnerOrAgent
from ..common import After, Key, Limit, Wait, batch_of, given
from ..waiting import while_connected

router = APIRouter(tags=["messages"])


class NewBatch(Given):
    items: list[Outgoing] = Field(fail_fast=True)
    idempotency_key: str | None = None


class ReadMark(Given):
    up_to: str | None = None


@router.post("/messages")
async def send(caller: OwnerOrAgent, new: Outgoing, key: Key = None) -> Message:
    """Send a message of any type. This works offline."""
    return await caller.messages.send(
        new.to,
        new.type,
        new.body,
        in_reply_to=new.in_reply_to,
        idempotency_key=new.idempotency_key or key,
        attachments=new.attachments,
    )


@router.post("/messages/batch", response_model=Sent)
async def send_batch(node: OwnerOnAnyClient, batch: NewBatch, key: Key = None) -> Response:
    """Send many in one commit: all or none."""
    key = batch.idempotency_key or key
    return batch_of(await node.messages.send_batch(batch.items, idempotency_key=key))


@router.get("/messages")
async def recent(
    node: OwnerOnAnyClient, after: After = None, limit: Limit = DEFAULT_LIMIT
) -> Page[Message]:
    """Sent and received messages, the latest to have come here first."""
    return node.messages.recent(after=after, limit=limit)


@router.get("/messages/{id}")
async def get_message(caller: OwnerOrAgent, id: str) -> Message:
    """One message, by its id or the first eight or more digits of that."""
    return await given(caller.messages.get(id))


@router.delete("/messages/{id}")
async def erase(node: OwnerOnAnyClient, id: str) -> Message:
    """Erase a message of one's own, on both sides."""
    return await node.messages.erase(id)


@router.get("/conversations")
async def list_conversations(
    node: OwnerOnAnyClient, after: After = None, limit: Limit = DEFAULT_LIMIT
) -> Page[Conversation]:
    """Each with its last message and its unread count, the most recent first."""
    return node.messages.conversations(after=after, limit=limit)


@router.get("/conversations/{address}/messages")
async def conversation(
    caller: OwnerOrAgent,
    address: str,
    order: Order = "asc",
    unread: bool = False,
    after: After = None,
    limit: Limit = DEFAULT_LIMIT,
) -> Page[Message]:
    """In the order that every member sees, without acks and presence."""
    read = caller.messages.conversation
    return await given(read(address, order=order, unread=unread, after=after, limit=limit))


@router.post("/conversations/{address}/read")
async def mark_read(node: OwnerOnAnyClient, address: str, mark: ReadMark | None = None) -> Unread:
    """Mark everything as read, or the messages up to one. The peer is not told."""
    return Unread(unread=await node.messages.mark_read(address, up_to=mark.up_to if mark else None))


@router.get("/threads/{id}")
async def thread(
    node: OwnerOnAnyClient, id: str, after: After = None, limit: Limit = DEFAULT_LIMIT
) -> ReplyTree:
    """The whole reply tree that the message is part of, depth first."""
    return node.messages.thread(id, after=after, limit=limit)


@router.get("/void")
async def list_void(
    node: OwnerOnAnyClient,
    peer: str | None = None,
    after: After = None,
    limit: Limit = DEFAULT_LIMIT,
) -> Page[Message]:
    """What a removal or a revocation has cut off: messages, events and posts, oldest first."""
    return node.messages.void(peer, after=after, limit=limit)


@router.get("/inbox")
async def inbox(
    caller: OwnerOrAgent,
    connection: Connection,
    after: After = None,
    limit: Limit = DEFAULT_LIMIT,
    wait: Wait = 0,
) -> Page[Message]:
    """From direct contacts and rooms, in order of arrival. `next` is always where to resume.

    An agent gets its own mail.
    """
    asking = partial(caller.messages.inbox, after=after, limit=limit, wait=wait)
    return await while_connected(connection.receive, asking)


@router.get("/requests")
async def list_requests(
    node: OwnerOnAnyClient, after: After = None, limit: Limit = DEFAULT_LIMIT
) -> Page[Request]:
    """Those who are not direct contacts and wait for an answer, with their messages."""
    return node.messages.requests(after=after, limit=limit)


@router.get("/search")
async def search(
    caller: OwnerOrAgent,
    q: str,
    peer: str | None = None,
    after: After = None,
    limit: Limit = DEFAULT_LIMIT,
) -> Page[Message]:
    """Messages that hold every word and "quoted phrase", newest first. `word*` is a prefix."""
    return await caller.messages.search(q, peer=peer, after=after, limit=limit)
