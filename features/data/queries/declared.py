"""Projections that need no Python: the latest value for each key, a count, or a sum."""

import hashlib
import tomllib
from collections.abc import Sequence
from contextlib import suppress
from decimal import MAX_PREC, Context, Decimal
from typing import Any, cast

from pydantic import ValidationError

from .... import store
from ....base.errors import Invalid
from ....ext import check_body, field_of, key_text
from ...contract import Stream, Table, TypedProjection, Value
from ..streams import check_label
from .keys import EXACT, MEMBER, ROW
from .projection import Event, Hosted, Projection, View
from .values import Declaration

# The one key of a count or a sum that is not by anything.
ALL = "all"
_OF_THE_EVENT = {"$author": "author", "$type": "type", "$id": "id"}
_UNROUNDED = Context(prec=MAX_PREC)
# From here on, a float cannot hold every whole number.
_COARSE = 1 << 53
# No sum of such amounts is too long to store, so none fails for what was added before it.
_MAX_AMOUNT = 1 << 4000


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


class _DeclaredView(View):
    """A view with the rows by which a declared projection can take an event back."""

    __slots__ = ()

    def add(self, key: str, amount: int | float, times: int) -> None:
        """In decimal, so that 0.1 and 0.2 make 0.3. `times` is 1, or -1 to take it back."""
        events, floats, exact = (self._row(EXACT + key.encode()) or b"0 0 0").split()
        events, floats = int(events) + times, int(floats) + times * isinstance(amount, float)
        if not events:
            return self.remove(key)
        if floats or isinstance(amount, float):
            total = _UNROUNDED.add(Decimal(exact.decode()), Decimal(repr(times * amount)))
            self[key] = _nearest(total) if floats else int(total)
            text = f"{_UNROUNDED.normalize(total):f}" if total else 0
        else:
            text = self[key] = int(exact) + times * amount
        self._view.staged[EXACT + key.encode()] = f"{events} {floats} {text}".encode()
        return None

    def remove(self, key: str) -> None:
        if key in self:
            del self[key]
            self._view.staged[EXACT + key.encode()] = None

    def list_event(self, key: str, event: Event, *, is_there: bool) -> None:
        self._view.staged[_members(key) + event._stored.place] = b"" if is_there else None


def _members(key: str) -> bytes:
    return MEMBER + hashlib.blake2b(key.encode(), digest_size=16).digest()


def _nearest(total: Decimal) -> int | float:
    rounded = float(total)
    return round(total) if abs(rounded) >= _COARSE and Decimal(repr(rounded)) != total else rounded


class Declared(Projection):
    """The projection that a declaration describes."""

    def __init__(self, name: str, declaration: Declaration) -> None:
        self.name, self.stream, self.indexes = name, declaration.stream, declaration.indexes
        self.declaration = declaration

    def key_of(self, event: Event) -> str | None:
        """None for an event of a type that has no effect."""
        rule = self.declaration
        if rule.types and event.type not in rule.types and event.type not in rule.deleted_by:
            return None
        if not (path := rule.key):
            return ALL
        if path in _OF_THE_EVENT:
            return getattr(event, _OF_THE_EVENT[path])
        if (key := key_text(field_of(event.body, path))) is None:
            raise ValueError(f"the body has no text or number in {path!r}, which is the key")
        return key

    def apply(self, event: Event, view: View, times: int = 1) -> None:
        assert isinstance(view, _DeclaredView)
        rule, key = self.declaration, self.key_of(event)
        if key is None:
            return
        if rule.kind == "latest":
            view.list_event(key, event, is_there=times > 0)
        if event.type in rule.deleted_by:
            view.remove(key)
        elif rule.kind == "latest":
            view[key] = event.body
        else:
            view.add(key, _amount(event, rule.field) if rule.field else 1, times)

    def withdraw(self, event: Event, view: View) -> None:
        """The row of a `latest` is wrong until it is mended."""
        self.apply(event, view, -1)


class HostedDeclaration(Hosted):
    """A declared projection as the engine takes it.

    A latest value and a plain total need no replay: one is set again from its key's last event, and
    the other is added to or taken from. A total that events can delete replays that key's events.
    """

    view_type = _DeclaredView

    def __init__(self, declared: Declared, *, kept: bool) -> None:
        """`kept` says that it is declared in the log, and so goes when it is undeclared."""
        rule = declared.declaration
        # `rules` is raised when the answers change, and `layout` when only the stored rows do.
        super().__init__(declared, declaration=rule.model_dump(), kept=kept, rules=2, layout=2)
        self._declared, self.is_partitioned = declared, True
        self.commutes = rule.kind == "latest" or not rule.deleted_by

    def _key_of(self, event: store.Event) -> str | None:
        with suppress(ValueError):
            return None if event.erased else self._declared.key_of(Event._of(event))
        return None

    def partition_of(self, event: store.Event) -> bytes | None:
        if event.erased:
            return None
        return event.id if (key := self._key_of(event)) is None else ROW + key.encode()

    def partition_of_row(self, key: bytes) -> bytes:
        return ROW + key[1:]  # a row, or its exact total

    def withdraw(self, events: Sequence[store.Event], view: store.View) -> None:
        mapping = self.view_type(view, self._indexes, None)
        mapping._fold(events, Event, self._declared.withdraw, check_body)

    def mend(self, events: Sequence[store.Event], view: store.View) -> None:
        if self._declared.declaration.kind != "latest":
            return
        for key in {key for event in events if (key := self._key_of(event)) is not None}:
            if last := next(view.stored(_members(key), reverse=True), None):
                self.run(view.timeline.many([last[0][-32:]]), view)
            elif view.get(ROW + key.encode()) is not None:
                view.written[ROW + key.encode()] = None


def _amount(event: Event, path: str) -> int | float:
    amount = field_of(event.body, path)
    if isinstance(amount, bool) or not isinstance(amount, int | float):
        raise ValueError(f"the body has no number in {path!r}, which is to be added up")
    if isinstance(amount, int) and abs(amount) >= _MAX_AMOUNT:
        raise ValueError(f"the number in {path!r} is too long to be added up")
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
