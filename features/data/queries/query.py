"""One question to one view, as stretches of its sorted rows."""

import hashlib
import json
import math
from base64 import b64decode, urlsafe_b64encode
from bisect import bisect_right
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from typing import Any, TypedDict

from pydantic import Field

from ....base import cbor
from ....base.errors import Invalid, TooLarge
from ....ext import check_body
from ....store import projections
from ....store.projections import end_of
from ...contract import (
    DEFAULT_LIMIT,
    INDEXED_BYTES,
    Order,
    Page,
    Scalar,
    Value,
    bad_cursor,
    is_descending,
    paged,
    sortable,
    text_start,
)
from ...core.places import PlaceName
from .keys import (
    ROW,
    field_of,
    index_entries,
    index_start,
)


class Query(TypedDict, total=False):
    """`prefix`, `start`, `end` and `equals` are about keys, or with `index` about that field."""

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
    key: str
    value: Any


class Rows(Page[Row]):
    position: int = Field(description="Of the stream, as far as this answer has it")
    lag: int = Field(description="Events left before a newer version takes this view's place")


def etag_of(answer: Rows | Row) -> str:
    """The same for the same rows, on any peer and after any rebuild."""
    shown = answer.model_dump_json(include={"items", "next", "key", "value"})
    return f'W/"{hashlib.sha256(shown.encode()).hexdigest()[:32]}"'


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
    """From a URL or a command line. Keys are text; in an index, what reads as JSON is that."""
    if not index:
        return Query(index=index, equals=[*equals] if equals else None, start=start, end=end)
    low, high = (text and _read_scalar(text) for text in (start, end))
    wanted = [value for text in equals or () for value in _read_alternatives(text)]
    return Query(index=index, equals=wanted or None, start=low, end=high)


def alternatives(equals: Scalar | list[Scalar]) -> list[Scalar]:
    return [*equals] if isinstance(equals, list | tuple) else [equals]


def check_key(key: object, what: str = "a key") -> None:
    if not isinstance(key, str):
        raise Invalid(f"{what} is text, not {type(key).__name__}: give it as the events have it")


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


def _bound(value: Scalar, *, indexed: bool) -> bytes:
    return value.encode() if isinstance(value, str) and not indexed else sortable(value)


def _stretches(query: Query, base: bytes) -> list[tuple[bytes, bytes]]:
    """From a key up to another, in ascending order."""
    indexed = base != ROW
    prefix, equals = query.get("prefix"), query.get("equals")
    start, end = query.get("start"), query.get("end")
    low, high = base, end_of(base)
    if prefix:
        if indexed and len(prefix.encode()) > INDEXED_BYTES:
            raise TooLarge(f"a prefix in an index is at most {INDEXED_BYTES:,} bytes")
        low = base + (text_start(prefix) if indexed else prefix.encode())
        high = end_of(low)
    if start is not None:
        low = max(low, base + _bound(start, indexed=indexed))
    if end is not None:
        high = min(high, base + _bound(end, indexed=indexed))
    if equals is None:
        return [(low, high)]
    exact = sorted({base + _bound(value, indexed=indexed) for value in alternatives(equals)})
    return [(max(low, key), min(high, end_of(key) if indexed else key + b"\0")) for key in exact]


def _position(cursor: str, base: bytes, scope: bytes) -> bytes:
    try:
        key = b64decode(cursor + "=" * (-len(cursor) % 4), b"-_", validate=True)
    except ValueError:
        raise bad_cursor() from None
    if key[-4:] != _check(scope + key[:-4]) or not key.startswith(base):
        raise bad_cursor()
    return key[:-4]


def _check(key: bytes) -> bytes:
    return hashlib.sha256(key).digest()[:4]


def _cursor(key: bytes, scope: bytes) -> str:
    return urlsafe_b64encode(key + _check(scope + key)).decode().rstrip("=")


def row_in(rows: projections.Rows, key: str) -> Row | None:
    check_key(key)
    found = rows.get(ROW + key.encode(errors="surrogatepass"))
    return None if found is None else Row(key=key, value=cbor.decode_trusted(found))


def answer(
    rows: projections.Rows, indexes: list[str], query: Query, scope: bytes
) -> tuple[list[Row], str | None]:
    """`scope` names the view, so that another's cursor is refused."""
    check_query(query)
    index, after = query.get("index"), query.get("after")
    if index is not None and index not in indexes:
        known = ", ".join(indexes) or "none"
        raise Invalid(f"this projection has no index on {index[:70]!r}; it has: {known}")
    base = ROW if index is None else index_start(indexes.index(index))
    reverse = is_descending(query.get("order", "asc"))
    try:
        stretches = _stretches(query, base)
    except UnicodeError:
        raise Invalid("a query's text is not valid Unicode") from None
    left = stretches
    if after is not None:
        last = _position(after, base, scope)
        left = [
            (low, min(high, last)) if reverse else (max(low, last + b"\0"), high)
            for low, high in stretches
        ]

    def is_selected(entry: bytes) -> bool:
        at = bisect_right(stretches, entry, key=lambda stretch: stretch[0])
        return entry.startswith(base) and at > 0 and entry < stretches[at - 1][1]

    @cache
    def first_entry(key: bytes) -> bytes | None:
        """A list has an entry for each item, and its row is given at the first one selected."""
        value = cbor.decode_trusted(rows.get(ROW + key) or b"")
        if not isinstance(field_of(value, index or ""), list):
            return None
        return (max if reverse else min)(filter(is_selected, index_entries(indexes, key, value)))

    is_one_value = query.get("equals") is not None and len(stretches) == 1

    def found() -> Iterator[tuple[str, tuple[bytes, bytes]]]:
        for low, high in left[:: -1 if reverse else 1]:
            for stored, value in rows.between(low, high, reverse=reverse):
                if index is None:
                    yield _cursor(stored, scope), (stored[len(ROW) :], value)
                    continue
                key = stored[len(stored) - int.from_bytes(value) :]
                if is_one_value or first_entry(key) in (None, stored):
                    yield _cursor(stored, scope), (key, rows.get(ROW + key) or b"")

    pairs, cursor = paged(found(), query.get("limit", DEFAULT_LIMIT), lambda pair: len(pair[1]))
    return [Row(key=key.decode(), value=cbor.decode_trusted(value)) for key, value in pairs], cursor
