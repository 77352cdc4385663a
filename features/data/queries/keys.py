"""How a view's keys and its indexes are laid out, as bytes that sort as the values do.

k + key                    the value, as CBOR
i + index + value + key    the key's length
n                          how many keys there are
x + key                    a declared sum's exact total, as decimal text
"""

from typing import Any, cast

from ...contract import Scalar, sortable

MAX_KEY = 16 << 10
MAX_INDEXES = 16
WHOLE_VALUE = "$value"
ROW = b"k"
COUNT = b"n"
EXACT = b"x"
# Each item of a list gets an entry with the whole key, which a peer could multiply without end.
MAX_INDEX_BYTES = 256 << 10


def field_of(value: Any, path: str) -> Any:
    """What `a.b` names in the value, or None."""
    if path == WHOLE_VALUE:
        return value
    if not isinstance(value, dict):
        return None
    fields = cast("dict[str, Any]", value)
    head, dot, rest = path.partition(".")
    return field_of(fields.get(head), rest) if dot and path not in fields else fields.get(path)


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
