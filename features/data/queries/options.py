"""Reading a query's options from a URL or a command line, and checking them."""

import json
import math
from contextlib import suppress

from ....base.errors import Invalid
from ....ext import check_body
from ...contract import Scalar
from .values import Query


def _read_scalar(text: str) -> Scalar:
    """A value as it is typed: a JSON number, boolean or string, or else the text itself."""
    with suppress(ValueError, RecursionError):
        if isinstance(value := json.loads(text, parse_constant=str), Scalar):
            return value
    return text


def _read_alternatives(text: str) -> list[Scalar]:
    """As typed, the number 5 and the text "5" look alike, so `equals` takes it for both.

    Quotes ask for only the text, and a space in front for only the number.
    """
    value = _read_scalar(text)
    is_number = not isinstance(value, str) and (isinstance(value, int) or math.isfinite(value))
    if is_number:
        return [value] if text.startswith(" ") else [value, text]
    return [value if isinstance(value, str) else text]


def typed_query(
    index: str | None, equals: list[str] | None, start: str | None, end: str | None
) -> Query:
    """A query from typed text. Keys are text; in an index, what reads as JSON is taken as JSON."""
    if not index:
        return Query(index=index, equals=[*equals] if equals else None, start=start, end=end)
    low, high = (text and _read_scalar(text) for text in (start, end))
    wanted = [value for text in equals or () for value in _read_alternatives(text)]
    return Query(index=index, equals=wanted or None, start=low, end=high)


def alternatives(equals: Scalar | list[Scalar]) -> list[Scalar]:
    return [*equals] if isinstance(equals, list | tuple) else [equals]


def check_key(key: object, what: str = "a key") -> str:
    if not isinstance(key, str):
        raise Invalid(f"{what} is text, not {type(key).__name__}: give it as the events have it")
    return key


def check_query(query: Query) -> None:
    if unknown := query.keys() - Query.__annotations__.keys():
        raise Invalid(f"a query has no option called {min(unknown)!r}")
    given = {name: value for name, value in query.items() if value is not None}
    for name in given.keys() & {"index", "prefix", "after"}:
        check_key(given[name], f"`{name}`")
    values = {name: [given[name]] for name in given.keys() & {"start", "end"}}
    if (equals := query.get("equals")) is not None:
        values["equals"] = [*alternatives(equals)]
        if not values["equals"]:
            raise Invalid("give `equals` at least one value")
    for name, each in values.items():
        for value in each:
            _check_value(name, value, indexed=query.get("index") is not None)


def _check_value(option: str, value: object, *, indexed: bool) -> None:
    if not isinstance(value, Scalar):
        raise Invalid(
            f"`{option}` takes text, a number or a boolean, not {type(value).__name__}: "
            "give the value as the events have it, such as with str()"
        )
    if isinstance(value, float) and not math.isfinite(value):
        raise Invalid("a query's numbers must be finite")
    if isinstance(value, int):
        check_body(int(value), f"`{option}`")
    if not indexed and not isinstance(value, str):
        raise Invalid("keys are text: give an `index` to query by a number")
