"""A message, or a program's event, as its readers get it."""

import operator
from datetime import datetime
from typing import Any, Literal

from pydantic import Field

from ...contract import Value
from ..files import File

ACK = "ack"
PRESENCE = "presence"
# How a task stands, as its doer's node reports it.
STARTED, UPDATED = "task.start", "task.update"


class Message(Value):
    """A message, or an event of a program's stream."""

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


class Sent(Value):
    """What a batch has written, in its order."""

    items: list[Message]
