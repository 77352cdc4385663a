"""What the queries feature takes and gives."""

import hashlib
from typing import Any, Literal, Self, TypedDict

from pydantic import Field, model_validator

from ...contract import Given, Scalar, Value
from ...contract.pages import Order, Page
from ...core.delivery import Message
from ...core.places import PlaceName
from .keys import MAX_INDEXES, WHOLE_VALUE


class Query(TypedDict, total=False):
    """Which rows to give. Its filters apply to keys, or with `index` to that field."""

    in_: PlaceName
    index: str | None
    equals: Scalar | list[Scalar] | None  # any of these
    prefix: str | None
    start: Scalar | None
    end: Scalar | None  # not included
    order: Order
    after: str | None
    limit: int


class Row(Value):
    """One key of a view, and its value."""

    key: str
    value: Any


class Rows(Page[Row]):
    """A page of a view's rows."""

    position: int = Field(description="Of the stream, as far as this answer has it")
    lag: int = Field(
        description="Above 0 until a replay or a newer version is done: the events left, if known"
    )


def etag_of(answer: Rows | Row) -> str:
    """An ETag that is the same for the same rows, on any peer and after any rebuild."""
    shown = answer.model_dump_json(include={"items", "next", "key", "value"})
    return f'W/"{hashlib.sha256(shown.encode()).hexdigest()[:32]}"'


class Declaration(Given):
    """A projection that needs no Python: the latest value for each key, a count, or a sum."""

    stream: str
    kind: Literal["latest", "count", "sum"]
    key: str | None = Field(default=None, description="A body field, `$author`, `$type` or `$id`")
    field: str | None = Field(default=None, description="The body field that a sum adds up")
    types: list[str] = Field(default=[], description="Only events of these types")
    deleted_by: list[str] = Field(default=[], description="Types whose events remove their key")
    indexes: list[str] = Field(
        default=[], max_length=MAX_INDEXES, description="Body fields, or `$value`"
    )

    @model_validator(mode="after")
    def _fits_its_kind(self) -> Self:
        if self.kind == "latest" and not self.key:
            raise ValueError("`latest` needs the `key` to keep a value for")
        if (self.kind == "sum") != bool(self.field):
            raise ValueError("a `sum` needs the `field` to add up, and no other kind takes one")
        if self.kind != "latest" and set(self.indexes) - {WHOLE_VALUE}:
            raise ValueError(f"a {self.kind} is a number, so its only index is `{WHOLE_VALUE}`")
        if "" in self.indexes:
            raise ValueError("an index needs a field's name")
        return self


class ProjectionInfo(Value):
    """A projection, and how far it has been built."""

    name: str
    stream: str
    version: int | str
    indexes: list[str]
    declaration: Declaration | None
    # `unloaded`: its views are stored, but the node was started without its code.
    state: Literal["ready", "building", "unloaded"]
    lag: int  # events that it has yet to apply
    failed: int  # events on which it raised


class Failure(Value):
    """An event on which a projection raised."""

    event: Message
    error: str
    traceback: str
