"""The shape that an operation has over HTTP, worked out from its signature.

Both its route and its `Client` method are made from this, so they cannot differ.
"""

import inspect
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin, get_type_hints

from pydantic import BaseModel
from pydantic.fields import FieldInfo

from ..features.contract import Operation, Source, Wire

PLACEHOLDER = re.compile(r"\{(\w+)(:\w+)?\}")
# `field` is one of the JSON body's, `body` is all of it, and `fields` are `**keywords`.
# A `verb` is not sent, but is told by whether the request is a PUT or the DELETE that undoes it.
Place = Literal["path", "query", "field", "fields", "body", "header", "caller", "verb"]


@dataclass(frozen=True)
class Parameter:
    """One parameter of an operation, and where in a request it travels."""

    python: inspect.Parameter
    name: str
    place: Place
    kind: Any  # its type over HTTP
    field: FieldInfo  # its description and its bounds
    is_retry_key: bool


@dataclass(frozen=True)
class Shape:
    """An operation's request and answer."""

    operation: Operation
    verb: str
    path: str
    parameters: list[Parameter]
    result: Any

    def at(self, *places: Place) -> list[Parameter]:
        return [each for each in self.parameters if each.place in places]

    @property
    def item(self) -> Any:
        """The type of the items, if the operation returns a list."""
        return get_args(self.result)[0] if get_origin(self.result) in (list, Sequence) else None

    def undoing(self) -> "Shape":
        """The DELETE of an operation that has an `undo`."""
        *rest, last = self.parameters
        return replace(self, verb="DELETE", parameters=[*rest, replace(last, place="verb")])


def _marks(hint: Any) -> tuple[Any, ...]:
    return get_args(hint)[1:] if get_origin(hint) is Annotated else ()


def wire_of(hint: Any) -> Wire | None:
    return next((each for each in reversed(_marks(hint)) if isinstance(each, Wire)), None)


def _over_http(hint: Any) -> Any:
    """The type with each `Wire` in it replaced, and with JSON's own containers."""
    origin, arguments = get_origin(hint), get_args(hint)
    if origin is Annotated:
        kind = wire.kind if (wire := wire_of(hint)) else _over_http(arguments[0])
        rest = [each for each in arguments[1:] if not isinstance(each, Wire | Source)]
        return Annotated[kind, *rest] if rest else kind
    if origin in (Union, UnionType):
        return Union[*map(_over_http, arguments)]  # pyright: ignore
    if origin in (list, Sequence, dict, Mapping):
        container: Any = list if origin in (list, Sequence) else dict
        return container[*map(_over_http, arguments)]
    return hint


def _parameter(python: inspect.Parameter, verb: str) -> Parameter:
    hint = python.annotation
    marks = _marks(hint)
    field = FieldInfo.from_annotation(_over_http(hint))
    place: Place = "query" if verb in ("GET", "DELETE") or Source.QUERY in marks else "field"
    place = "fields" if python.kind is python.VAR_KEYWORD else place
    place = "caller" if Source.CALLER in marks else place
    name = field.alias or python.name
    return Parameter(python, name, place, field.annotation, field, Source.RETRY_HEADER in marks)


def is_model(kind: Any) -> bool:
    kinds = get_args(kind) if get_origin(kind) in (Union, UnionType) else [kind]
    present = [each for each in kinds if each is not NoneType]
    return all(inspect.isclass(each) and issubclass(each, BaseModel) for each in present)


def verb_and_path(operation: Operation) -> tuple[str, str]:
    verb, _, path = (operation.route or "").partition(" ")
    if verb not in ("GET", "POST", "PUT", "PATCH", "DELETE") or not path.startswith("/"):
        raise TypeError(f'the route of {operation.function.__qualname__} is not "METHOD /path"')
    return verb, path


def shape_of(operation: Operation) -> Shape:
    verb, path = verb_and_path(operation)
    hints = get_type_hints(operation.function, include_extras=True)
    _, *given = inspect.signature(operation.function).parameters.values()
    if missing := [name for name in (*(p.name for p in given), "return") if name not in hints]:
        raise TypeError(f"{operation.function.__qualname__} needs an annotation for {missing[0]}")
    found = {p.name: _parameter(p.replace(annotation=hints[p.name]), verb) for p in given}

    placeholders = [name for name, _ in PLACEHOLDER.findall(path)]
    fitting = [name for name, p in found.items() if p.place != "caller" and not is_model(p.kind)]
    spare = (name for name in fitting if name not in placeholders)
    for name in placeholders:
        if (own := name if name in fitting else next(spare, None)) is None:
            raise TypeError(f"{operation.function.__qualname__} has no parameter for {{{name}}}")
        found[own] = replace(found[own], name=name, place="path")
    if operation.undo and (last := found[given[-1].name]).kind is bool:
        found[last.python.name] = replace(last, place="verb")

    fields = [name for name, p in found.items() if p.place == "field" and not p.is_retry_key]
    if len(fields) == 1 and not operation.body and is_model(found[fields[0]].kind):
        for name, each in found.items():
            if each.place == "field":
                found[name] = replace(each, place="header" if each.is_retry_key else "body")
    return Shape(operation, verb, path, [*found.values()], hints["return"])
