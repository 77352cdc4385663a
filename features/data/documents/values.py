"""What the documents feature takes and gives."""

import re
from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import Annotated, Any, Literal, Self, cast

from pydantic import (
    AfterValidator,
    Field,
    SkipValidation,
    StrictBool,
    StrictInt,
    StrictStr,
    ValidationError,
    model_validator,
)

from ....base.errors import Invalid
from ....ext import check_body
from ...contract import Given, Value, Wire

_MAX_HEADS = 1024
_HEAD = re.compile("(?:[0-9a-fA-F]{2}){4,32}")


class Operation(Given):
    """One step of a patch to a document."""

    op: Literal["put", "delete", "append", "insert", "splice"]
    path: list[StrictStr | StrictInt] = Field(description="Keys of maps, and indexes of lists")
    value: Any = Field(default=None, description="For put, append and insert: any JSON value")
    index: StrictInt | None = Field(default=None, description="For splice, in code points")
    delete: StrictInt = Field(default=0, description="For splice: how many code points")
    text: StrictStr = Field(default="", description="For splice")
    words: StrictBool = Field(
        default=False, description="For splice: no merge may join its words to another's"
    )

    @model_validator(mode="after")
    def _has_its_fields(self) -> Self:
        needs = {"splice": {"index"}, "delete": set[str]()}.get(self.op, {"value"})
        may = {"op", "path", *needs, *(("delete", "text", "words") if self.op == "splice" else ())}
        if needs - self.model_fields_set or (self.op == "splice" and self.index is None):
            raise ValueError(f"it needs `{min(needs)}`")
        if extra := self.model_fields_set - may:
            raise ValueError(f"it takes no `{min(extra)}`")
        return self


class Doc(Value):
    """A document's value, and the heads that name this version of it."""

    value: dict[str, Any]
    heads: list[str]
    set_aside: int = Field(description="Edits that are damaged or are not JSON, and never count")
    waiting: int = Field(description="Edits that wait for an earlier one")
    void: int = Field(default=0, description="Own edits that are in it only here, after a removal")


class Letters(Value):
    """One text of a document, with what an editor needs to keep its caret in place."""

    text: str | None = Field(description="Null if something else is there")
    heads: list[str]
    kept: Sequence[Sequence[int]] = Field(
        description="Runs of code points that were there before: old index, new index, length"
    )


class Patched(Value):
    """The heads that a patch has led to."""

    heads: list[str]


class Effect(Value):
    """One thing that a change did to a document."""

    op: Literal["put", "delete", "insert", "splice"]
    path: list[str | int | None] = Field(description="Null is a place that a list no longer has")
    value: Any = Field(description="A new map or list is empty here. For a splice, what it inserts")
    deleted: int = Field(description="For a splice, how many code points")


class DocumentChange(Value):
    """One change in a document's history."""

    head: str = Field(description="As `heads`, it gives the document as this change left it")
    author: str
    device: str
    time: datetime = Field(description="By the author's clock")
    effects: list[Effect]
    more: int = Field(description="Effects past those listed")
    void: bool = Field(default=False, description="A removal or a revocation has cut it off")


def check_ops(ops: Sequence[Operation | Mapping[str, Any]]) -> list[Operation]:
    """Says which op is wrong in the same way for every caller."""
    checked: list[Operation] = []
    for index, given in enumerate(ops):
        try:
            checked.append(op := Operation.model_validate(given))
            check_body(op.value, "its value")
        except (ValidationError, Invalid) as error:
            kind = given.get("op") if isinstance(given, Mapping) else getattr(given, "op", None)
            named = Invalid(f"op {index} ({str(kind)[:20]}): {_mistake(error)}")
            named.item = index
            raise named from None
    return checked


def join_heads(heads: Sequence[str]) -> str:
    return ",".join(heads)


def split_heads(text: str) -> list[str]:
    return text.replace(",", " ").split()


Ops = Annotated[
    Sequence[Operation | Mapping[str, Any]], Wire(list[SkipValidation[Operation]], check_ops)
]
Heads = Sequence[str]
CountedAt = Annotated[
    Heads | None, Field(description="The heads at which the indexes were counted")
]
EarlierHeads = Annotated[
    Annotated[Heads, Wire(Annotated[str, AfterValidator(split_heads)], join_heads)] | None,
    Field(description="Earlier heads, joined by commas"),
]


def _mistake(error: ValidationError | Invalid) -> str:
    if isinstance(error, Invalid):
        return str(error)
    first = error.errors()[0]
    if first["loc"][:1] == ("path",):
        return 'its `path` is a list of keys and indexes, such as ["todo", 0]'
    field = "".join(f"`{str(part)[:40]}`: " for part in first["loc"][:1])
    return field + first["msg"].removeprefix("Value error, ")


def parse_heads(heads: Heads | None) -> list[bytes] | None:
    if heads is None:
        return None
    listed = cast("Sequence[object]", heads)
    if len(listed) > _MAX_HEADS or not all(
        isinstance(h, str) and _HEAD.fullmatch(h) for h in listed
    ):
        raise Invalid(
            "heads: give a list of hashes as reading the document does, or their first 8 digits"
        )
    return [bytes.fromhex(head) for head in heads]
