"""What the messages feature takes and gives."""

from collections.abc import Sequence
from typing import Any

from pydantic import Field

from ...contract import Given, Value
from ...contract.pages import Page
from ...core.contacts import Contact
from ...core.delivery import Message
from ...core.files import Attached, File


class Outgoing(Given):
    """A message to send."""

    to: str = Field(
        description="An alias, an address, a prefix of either, `self`, PEER/AGENT, or a room"
    )
    type: str
    body: Any = Field(description="Any JSON value")
    in_reply_to: str | None = None
    idempotency_key: str | None = None
    attachments: Sequence[str | File | Attached] = Field(default=(), description="Files held here")


class Reply(Message):
    """A message, and how deep in its reply tree it is."""

    depth: int


class ReplyTree(Page[Reply]):
    """A reply tree, depth first from its root."""

    root: str


class Conversation(Value):
    """A conversation, with its last message and how many are unread."""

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


class Unread(Value):
    """How many messages of a conversation stay unread."""

    unread: int
