"""What the streams feature takes and gives."""

from typing import Annotated, Any

from pydantic import ConfigDict, Field

from ....base.errors import Invalid
from ....ext import MAX_LABEL
from ...contract import IN_QUERY, Value, Wire
from ...contract.pages import Page
from ...core.delivery import Message
from ...core.places import PlaceName

MAX_BATCH = 100_000


class NewEvent(Value):
    """One event of a batch that is to be appended."""

    # Not a `Given`, whose check doubles the cost of making one. A request's batch is one itself.
    model_config = ConfigDict(extra="forbid")

    type: str
    body: Any = Field(description="Any JSON value")
    idempotency_key: str | None = None


class Events(Page[Message]):
    """A page of a stream's events."""

    cursor: str = Field(description="Where to go on from, even at the end")
    position: int = Field(description="How many events the stream has come to hold here")


class StreamInfo(Value):
    """A stream, and how many events it has come to hold here."""

    name: str
    position: int


def check_name(name: str, what: str = "a stream") -> str:
    """Refuses a name of a stream, a projection or a reactor that could not be part of a path."""
    is_plain = name.isprintable() and "/" not in name and name == name.strip()
    if not (is_plain and 0 < len(name) <= MAX_LABEL):
        raise Invalid(f"the name of {what} is 1 to {MAX_LABEL} printable characters, with no slash")
    return name


StreamName = Annotated[str, Wire(str, check_name)]
In = Annotated[
    PlaceName,
    IN_QUERY,
    Field(alias="in", description="`self`, or the peer or room with which it is shared"),
]
