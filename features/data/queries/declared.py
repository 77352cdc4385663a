"""Projections that need no Python: the latest value for each key, a count, or a sum."""

import hashlib
import json
import tomllib
from decimal import MAX_PREC, Context, Decimal
from typing import Any, cast

from pydantic import ValidationError

from .... import store
from ....base.errors import Invalid
from ...contract import Scalar, Stream, Table, TypedProjection, Value
from ..streams import check_label
from .keys import EXACT, field_of
from .projection import Event, Projection, View
from .values import Declaration

# The one key of a count or a sum that is not by anything.
ALL = "all"
_OF_THE_EVENT = {"$author": "author", "$type": "type", "$id": "id"}
_UNROUNDED = Context(prec=MAX_PREC)
# From here on, a float cannot hold every whole number.
_COARSE = 1 << 53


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
    """The declarations in a TOML file, each under `[projections.NAME]`."""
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


class Totals(View):
    """A view that keeps the exact total beside each value that has had a float added to it."""

    def add(self, key: str, amount: int | float) -> None:
        """In decimal, so that 0.1 and 0.2 make 0.3."""
        shown, exact = self.get(key, 0), self._view.get(EXACT + key.encode())
        if exact is None and isinstance(amount, int):
            self[key] = shown + amount
            return
        total = _UNROUNDED.add(Decimal(exact.decode() if exact else shown), Decimal(repr(amount)))
        self[key] = _nearest(total)
        self._view.put(EXACT + key.encode(), _UNROUNDED.to_sci_string(total).encode())

    def __delitem__(self, key: str) -> None:
        super().__delitem__(key)
        self._view.delete(EXACT + key.encode())


def _nearest(total: Decimal) -> int | float:
    rounded = float(total)
    return round(total) if abs(rounded) >= _COARSE and Decimal(repr(rounded)) != total else rounded


class Declared(Projection):
    """The projection that a declaration describes."""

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


class DeclarationChange(Value):
    """Declares a projection, or with None drops it."""

    name: str
    declaration: dict[str, Any] | None


DECLARATIONS = Stream("kith.projections", [store.Kind.SELF], {"declaration": DeclarationChange})
# By the name's digest, since a name can be longer than a key.
_DECLARED = Table("declared", tuple[str, Declaration])


class Declarations(TypedProjection):
    """The declarations that the owner has made, which reach all of their devices."""

    name = "declarations"
    events = DECLARATIONS
    version = 2

    def update(self, event: store.Event, body: DeclarationChange, view: store.View) -> None:
        key = hashlib.sha256(body.name.encode()).digest()
        if body.declaration is None:
            _DECLARED(view).discard(key)
        else:
            _DECLARED(view)[key] = body.name, parse_declaration(body.name, body.declaration)


def declared_in(home: store.Store) -> dict[str, Declaration]:
    with home.read() as snapshot:
        return dict(_DECLARED(snapshot.view(Declarations, store.Channel.own(home.me).id)).values())
