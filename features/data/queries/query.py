"""Answering a query from one view, by reading ranges of its sorted rows."""

import hashlib
from base64 import b64decode, urlsafe_b64encode
from bisect import bisect_right
from collections.abc import Iterator
from functools import cache

from ....base import cbor
from ....base.errors import Invalid, TooLarge
from ....store import projections
from ....store.projections import end_of
from ...contract import INDEXED_BYTES, Scalar, sortable, text_start
from ...contract.pages import DEFAULT_LIMIT, bad_cursor, is_descending, paged
from .keys import ROW, field_of, index_entries, index_start
from .options import alternatives, check_key, check_query
from .values import Query, Row


def _bound(value: Scalar, *, indexed: bool) -> bytes:
    return value.encode() if isinstance(value, str) and not indexed else sortable(value)


def _ranges(query: Query, base: bytes) -> list[tuple[bytes, bytes]]:
    """The ranges of stored keys that the query selects, in ascending order."""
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
    if key[-4:] != _checksum(scope + key[:-4]) or not key.startswith(base):
        raise bad_cursor()
    return key[:-4]


def _checksum(key: bytes) -> bytes:
    return hashlib.sha256(key).digest()[:4]


def _cursor(key: bytes, scope: bytes) -> str:
    return urlsafe_b64encode(key + _checksum(scope + key)).decode().rstrip("=")


def row_in(rows: projections.Rows, key: str) -> Row | None:
    found = rows.get(ROW + check_key(key).encode(errors="surrogatepass"))
    return None if found is None else Row(key=key, value=cbor.decode_trusted(found))


def answer(
    rows: projections.Rows, indexes: list[str], query: Query, scope: bytes
) -> tuple[list[Row], str | None]:
    """A page of rows and its cursor. `scope` names the view, so as to refuse another's cursor."""
    check_query(query)
    index, after = query.get("index"), query.get("after")
    if index is not None and index not in indexes:
        known = ", ".join(indexes) or "none"
        raise Invalid(f"this projection has no index on {index[:70]!r}; it has: {known}")
    base = ROW if index is None else index_start(indexes.index(index))
    reverse = is_descending(query.get("order", "asc"))
    try:
        ranges = _ranges(query, base)
    except UnicodeError:
        raise Invalid("a query's text is not valid Unicode") from None
    left = ranges
    if after is not None:
        last = _position(after, base, scope)
        left = [
            (low, min(high, last)) if reverse else (max(low, last + b"\0"), high)
            for low, high in ranges
        ]

    def is_selected(entry: bytes) -> bool:
        at = bisect_right(ranges, entry, key=lambda each: each[0])
        return entry.startswith(base) and at > 0 and entry < ranges[at - 1][1]

    @cache
    def first_entry(key: bytes) -> bytes | None:
        """A list has an entry for each item, and its row is given at the first one selected."""
        value = cbor.decode_trusted(rows.get(ROW + key) or b"")
        if not isinstance(field_of(value, index or ""), list):
            return None
        return (max if reverse else min)(filter(is_selected, index_entries(indexes, key, value)))

    is_one_value = query.get("equals") is not None and len(ranges) == 1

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
