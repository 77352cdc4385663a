"""People and their phones."""

from datetime import datetime
from typing import Annotated

from pydantic import Field, StringConstraints

from ...contract import Given, Value

Label = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=64)]


class Profile(Given):
    """What a member of the family says of themselves."""

    name: Label
    about: str = Field(default="", max_length=500)


class Person(Profile):
    """The owner, or a member of the family."""

    id: str = Field(description="`owner`, or a member's id")


class Phone(Value):
    """A paired phone."""

    id: str
    name: str = Field(description="As the phone gave it")
    person: str
    paired_at: datetime
    push: bool


class _Keys(Value):
    p256dh: str = Field(max_length=100)
    auth: str = Field(max_length=40)


class Subscription(Value):
    """Where to push to a phone, as its browser gives that."""

    endpoint: str = Field(max_length=2000)
    keys: _Keys


class PushKey(Value):
    """The node's public key for Web Push."""

    key: str
