"""Projections that need no Python: the latest value for each key, a count, or a sum."""

import hashlib
import json
import tomllib
from typing import Any, Literal, Self, cast

from pydantic import Field, ValidationError, model_validator

from .... import store
from ....base.errors import Invalid
from ...contract import Given, Scalar
from ..streams import check_label
from .keys import WHOLE_VALUE, field_of
from .projection import MAX_INDEXES, Event, Projection, View
from .totals import Totals

STREAM = "kith.projections"
# The one key of a count or a sum that is not by anything.
ALL = "all"
_OF_THE_EVENT = {"$author": "author", "$type": "type", "$id": "id"}


class Declaration(Given):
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


def parse_declaration(name: str, given: object) -> Declaration:
    try:
        declaration = Declaration.model_validate(given)
    except ValidationError as error:
        mistake = error.errors()[0]
        where = ".".join(map(str, (name, *mistake["loc"])))
        raise Invalid(f"{where}: {mistake['msg'].removeprefix('Value error, ')}") from None
    check_label(name, "a projection")
    check_label(declaration.stream, "a stream")
    return declaration


def declarations_in(text: str) -> dict[str, Declaration]:
    """Those of a TOML file, each under `[projections.NAME]`."""
    try:
        document = tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        raise Invalid(f"it is not TOML: {error}") from None
    tables = document.pop("projections", None)
    if document or not tables or not isinstance(tables, dict):
        found = f", not [{next(iter(document))}]" if document else ""
        raise Invalid(f"put each projection under [projections.NAME]{found}")
    return {
        name: parse_declaration(name, table)
        for name, table in cast("dict[str, Any]", tables).items()
    }


class Declared(Projection):
    def __init__(self, name: str, declaration: Declaration) -> None:
        self.name, self.stream, self.indexes = name, declaration.stream, declaration.indexes
        self.declaration = declaration

    def apply(self, event: Event, view: View) -> None:
        rule = self.declaration
        if event.type in rule.deleted_by:
            view.pop(self._key(event), None)
        elif not rule.types or event.type in rule.types:
            key = self._key(event)
            if rule.kind == "latest":
                view[key] = event.body
            else:
                assert isinstance(view, Totals)
                view.add(key, _amount(event, rule.field) if rule.field else 1)

    def _key(self, event: Event) -> str:
        path = self.declaration.key
        if not path:
            return ALL
        key = (
            getattr(event, _OF_THE_EVENT[path])
            if path in _OF_THE_EVENT
            else field_of(event.body, path)
        )
        if not isinstance(key, Scalar):
            raise ValueError(f"the body has no text or number in {path!r}, which is the key")
        if isinstance(key, float) and key.is_integer():
            key = int(key)  # 12.0 and 12 are one number in JSON
        return key if isinstance(key, str) else json.dumps(key)


def _amount(event: Event, path: str) -> int | float:
    amount = field_of(event.body, path)
    if isinstance(amount, bool) or not isinstance(amount, int | float):
        raise ValueError(f"the body has no number in {path!r}, which is to be added up")
    return amount


class Declarations(store.Projection):
    """The declarations that the owner has made, which reach all of their devices."""

    name = "declarations"
    stream = STREAM
    kinds = (store.Kind.SELF,)

    def apply(self, event: store.Event, view: store.View) -> None:
        name, given = event.body["name"], event.body["declaration"]
        key = b"d" + hashlib.sha256(name.encode()).digest()
        if given is None:
            view.delete(key)
        else:
            view.put(key, json.dumps([name, parse_declaration(name, given).model_dump()]).encode())


def declared_in(snapshot: store.Snapshot, me: str) -> dict[str, Declaration]:
    rows = snapshot.view(Declarations, store.Channel.own(me).id).under(b"d").scan()
    return {name: Declaration(**fields) for name, fields in (json.loads(row) for _, row in rows)}
