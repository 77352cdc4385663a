"""Answering a query from one view, by reading ranges of its sorted rows."""

import hashlib
from base64 import b64decode, urlsafe_b64encode
from bisect import bisect_right
from collections.abc import Iterator

from ....base.errors import Invalid, TooLarge
from ....ext import field_of, row_value
from ....store.projections import ReadableRows, end_of
from ...contract import INDEXED_BYTES, Scalar, sortable, text_start
from ...contract.pages import DEFAULT_LIMIT, bad_cursor, is_descending, paged
from .keys import ROW, index_start, indexes_on
from .live import Selection
from .options import alternatives, check_key, check_query
from .values import Query, Row

# Stands for each row's cursor, since only the last one's is worth making.
_MORE = "more"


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


def row_in(rows: ReadableRows, key: str) -> Row | None:
    found = rows.get(ROW + check_key(key).encode(errors="surrogatepass"))
    return None if found is None else Row(key=key, value=row_value(found))


def answer(
    rows: ReadableRows, indexes: list[str], query: Query, scope: bytes
) -> tuple[list[Row], str | None, Selection]:
    """A page of rows, its cursor, and what it depends on.

    `scope` names the view, so as to refuse another's cursor.
    """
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

    firsts: dict[bytes, bytes | None] = {}

    def first_entry(key: bytes) -> bytes | None:
        """A list has an entry for each item, and its row is given at the first one selected."""
        value = row_value(rows.get(ROW + key) or b"")
        if not isinstance(field_of(value, index or ""), list):
            return None
        return (max if reverse else min)(
            filter(is_selected, indexes_on(*indexes).entries(key, value))
        )

    is_one_value = query.get("equals") is not None and len(ranges) == 1

    def found() -> Iterator[tuple[str, tuple[bytes, bytes, bytes]]]:
        for low, high in left[:: -1 if reverse else 1]:
            if high == low + b"\0":
                pairs = [] if (row := rows.get(low)) is None else [(low, row)]
            else:
                pairs = rows.between(low, high, reverse=reverse)
            for stored, value in pairs:
                if index is None:
                    yield _MORE, (stored, stored, value)
                    continue
                key = stored[len(stored) - int.from_bytes(value) :]
                if not is_one_value and key not in firsts:
                    firsts[key] = first_entry(key)
                if firsts.get(key) in (None, stored):
                    yield _MORE, (stored, ROW + key, rows.get(ROW + key) or b"")

    page, more = paged(found(), query.get("limit", DEFAULT_LIMIT), lambda each: len(each[2]))
    items = [Row(key=key[len(ROW) :].decode(), value=row_value(row)) for _, key, row in page]
    shown = [] if index is None else [key for _, key, _ in page]
    if not more:
        return items, None, Selection(ranges, None, shown)
    end = page[-1][0]
    beyond = (base, end) if reverse else (end + b"\0", end_of(base))
    return items, _cursor(end, scope), Selection(ranges, beyond, shown)
