"""What the family's chat and threads take and give."""

from datetime import datetime
from typing import Literal

from pydantic import Field

from ...contract import Given, Value
from ..phones import Label, Person


class Seat(Person):
    """The person who is calling, and how they have reached the node."""

    role: Literal["host", "phone", "member"]
    phone: str | None
    has_recovery_code: bool
    authority_replaced: bool = Field(description="Whether phones may still trust an unsafe one")


class NewLine(Given):
    """A message to write in the family's chat or in a thread."""

    text: str = Field(min_length=1, max_length=20_000)
    idempotency_key: str | None = Field(default=None, max_length=200)


class Line(Value):
    """A message in the family's chat or in a thread."""

    id: str
    by: str = Field(description="A person's id; in a thread, `user` or `assistant`")
    text: str
    sent_at: datetime


class NewBot(Given):
    """A name, and instructions for the model."""

    name: Label
    instructions: str = Field(max_length=10_000)


class Bot(NewBot):
    """One person's named instructions for the model."""

    id: str


class NewThread(Given):
    """Who is to answer in a thread: the plain model, a bot or a coding agent."""

    bot: str | None = Field(default=None, max_length=64)
    preset: str | None = Field(default=None, max_length=64, description="A coding agent's")
    folder: str | None = Field(default=None, max_length=4096, description="Where that works")


class Thread(NewThread):
    """One person's private conversation with the model."""

    id: str
    title: str
    created_at: datetime
    answering: bool
    error: str | None
