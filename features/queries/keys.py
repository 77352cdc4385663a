"""How a view's keys and its indexes are laid out, as bytes that sort as the values do.

    k + key                    the value, as CBOR
    i + index + value + key    the key's length
    n                          how many keys there are
    x + key                    a declared sum's exact total, as decimal text

In an index, false sorts before true, then come numbers by size, then text by code point.
"""

import hashlib
from decimal import Decimal
from typing import Any, cast

MAX_KEY = 16 << 10
# Longer text is indexed by this much of it and its hash, so equality stays exact.
INDEXED_BYTES = 4096
WHOLE_VALUE = "$value"
ROW = b"k"
COUNT = b"n"
EXACT = b"x"
# Each item of a list gets an entry with the whole key, which a peer could multiply without end.
MAX_INDEX_BYTES = 256 << 10

_FALSE, _TRUE, _NEGATIVE, _ZERO, _POSITIVE, _TEXT = (bytes([n]) for n in range(1, 7))
_COMPLEMENT = bytes(range(255, -1, -1))

Scalar = bool | int | float | str


def field_of(value: Any, path: str) -> Any:
    """What `a.b` names in the value, or None."""
    if path == WHOLE_VALUE:
        return value
    if not isinstance(value, dict):
        return None
    fields = cast("dict[str, Any]", value)
    head, dot, rest = path.partition(".")
    return field_of(fields.get(head), rest) if dot and path not in fields else fields.get(path)


def text_start(text: str) -> bytes:
    """What the index entries of all text with this beginning start with."""
    return _TEXT + text.encode()[:INDEXED_BYTES].replace(b"\0", b"\0\xff")


def sortable(value: Scalar) -> bytes:
    """No result is the beginning of another, so a key can follow it."""
    if isinstance(value, bool):
        return _TRUE if value else _FALSE
    if isinstance(value, str):
        whole = value.encode()
        rest = b"\1" + hashlib.sha256(whole).digest() if len(whole) > INDEXED_BYTES else b"\0"
        return text_start(value) + b"\0" + rest
    if not value:
        return _ZERO
    # As the plain type, since a subclass such as an enum has a repr of its own.
    exact = Decimal(repr(float(value)) if isinstance(value, float) else int(value))
    digits = "".join(map(str, exact.as_tuple().digits)).rstrip("0")
    size = (exact.adjusted() + (1 << 15)).to_bytes(2) + digits.encode() + b"\0"
    return _POSITIVE + size if value > 0 else _NEGATIVE + size.translate(_COMPLEMENT)


def index_start(number: int) -> bytes:
    return b"i" + bytes([number])


def index_entries(indexes: list[str], key: bytes, value: Any) -> set[bytes]:
    """One for each scalar that an indexed field is or lists. Null is not indexed."""
    entries: set[bytes] = set()
    size = 0
    for number, path in enumerate(indexes):
        found = field_of(value, path)
        for item in cast("list[Any]", found) if isinstance(found, list | tuple) else [found]:
            if isinstance(item, Scalar):
                entries.add(entry := index_start(number) + sortable(item) + key)
                if (size := size + len(entry)) > MAX_INDEX_BYTES:
                    raise ValueError(f"a row's index entries are past {MAX_INDEX_BYTES:,} bytes")
    return entries
