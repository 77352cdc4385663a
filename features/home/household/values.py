"""What the household takes and gives."""

from datetime import datetime
from typing import Annotated

from pydantic import Field, StringConstraints

from ...contract import Given, Value

Label = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=64)]


class Profile(Given):
    name: Label
    about: str = Field(default="", max_length=500)


class Person(Profile):
    id: str = Field(description="`owner`, or a member's id")


class Phone(Value):
    id: str
    name: str = Field(description="Its own claim")
    person: str
    paired_at: datetime
    push: bool


class _Keys(Value):
    p256dh: str = Field(max_length=100)
    auth: str = Field(max_length=40)


class Subscription(Value):
    """As a browser gives it."""

    endpoint: str = Field(max_length=2000)
    keys: _Keys


class NewLine(Given):
    text: str = Field(min_length=1, max_length=20_000)
    idempotency_key: str | None = Field(default=None, max_length=200)


class Line(Value):
    id: str
    by: str = Field(description="A person's id; in a thread, `user` or `assistant`")
    text: str
    sent_at: datetime


class NewBot(Given):
    name: Label
    instructions: str = Field(max_length=10_000)


class Bot(NewBot):
    id: str


class NewThread(Given):
    bot: str | None = Field(default=None, max_length=64)
    preset: str | None = Field(default=None, max_length=64, description="A coding agent's")
    folder: str | None = Field(default=None, max_length=4096, description="Where that works")


class Thread(NewThread):
    id: str
    title: str
    created_at: datetime
    answering: bool
    error: str | None
