"""Annotations that say how an operation's parameter travels over HTTP.

Pydantic's `Field` gives a parameter its description, its bounds, and with `alias` another name.
"""

from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum, auto
from typing import Annotated, Any

from pydantic import Field

from ...ext import check_body
from .callers import Visitor


@dataclass(frozen=True)
class Wire:
    """Marks a parameter that takes more in Python than over HTTP, where it is a `kind`.

    `Client` passes the argument through `encode`, which must be in a module that imports quickly.
    """

    kind: Any
    encode: Callable[[Any], Any] | None = None


class Source(Enum):
    """Marks a parameter that is not in the request's body, whatever the HTTP method."""

    QUERY = auto()
    CALLER = auto()
    RETRY_HEADER = auto()


def reference_to(value: Any) -> str:
    """Text as it is, a contact's address, or the id of a room or a file."""
    return value if isinstance(value, str) else getattr(value, "address", None) or value.id


def checked_json(value: Any) -> Any:
    """Refuses a value that `json` would quietly change, such as a dictionary with number keys."""
    check_body(value)
    return value


# For a parameter that takes a name, or the value that has that name.
BY_NAME = Wire(str, reference_to)
IN_QUERY = Source.QUERY
Wait = Annotated[float, Field(ge=0, le=3600, description="Seconds to wait for news")]
Words = Annotated[str, Field(alias="q")]
Json = Annotated[Any, Wire(Any, checked_json)]
# An idempotency key, which may also come in the `Idempotency-Key` header.
RetryKey = Annotated[str | None, Source.RETRY_HEADER]
# Filled in from the request's session, so no caller can choose it.
Caller = Annotated[Visitor, Source.CALLER]
