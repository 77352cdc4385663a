"""What the messages feature takes and gives."""

import operator
from collections.abc import Sequence
from datetime import datetime
from typing import Any, Literal

from pydantic import Field

from ..contacts import Contact
from ..files import Attached, File
from ..pages import Given, Page, Value

ACK = "ack"


PRESENCE = "presence"
# How a task stands, as its doer's node reports it.
STARTED, UPDATED = "task.start", "task.update"


class Outgoing(Given):
    to: str = Field(
        description="An alias, an address, a prefix of either, `self`, PEER/AGENT, or a room"
    )
    type: str
    body: Any = Field(description="Any JSON value")
    in_reply_to: str | None = None
    idempotency_key: str | None = None
    attachments: Sequence[str | File | Attached] = Field(default=(), description="Files held here")


class Message(Value):
    id: str
    author: str = Field(validation_alias="from", serialization_alias="from")
    to: str
    type: str
    body: Any = Field(description="Null once erased")
    in_reply_to: str | None
    sent_at: datetime = Field(description="By the author's clock")
    state: Literal["queued", "held", "delivered"]
    erased: bool
    attachments: list[File]
    stream: str | None = Field(description="Null for a message, and else the stream of this event")
    agent: str | None = Field(description="The author's agent that wrote it")
    to_agent: str | None = Field(description="The recipient's agent that it is for")
    void: bool = Field(
        default=False,
        exclude_if=operator.not_,
        description="There, and true, only if a removal or a revocation has cut it off",
    )


class Reply(Message):
    depth: int


class Thread(Page[Reply]):
    """A reply tree, depth first from its root."""

    root: str


class Conversation(Value):
    peer: str = Field(description="An address, or a room's id")
    alias: str | None = Field(description="For a room, its name")
    unread: int
    last: Message


class Request(Value):
    """Someone who is not a direct contact, and the newest of their messages that wait."""

    address: str
    contact: Contact
    messages: list[Message]


class Delivery(Value):
    """The message with this id, and those sent before it, have reached the peer."""

    id: str
    to: str


class Sent(Value):
    items: list[Message]


class Unread(Value):
    unread: int
