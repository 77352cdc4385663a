"""How a view's keys and its indexes are laid out, as bytes that sort as the values do.

k + key                    the value, as CBOR
i + index + value + key    the key's length
n                          how many keys there are, where `apply` may ask
x + key                    a declared total's events, how many were floats, and its exact sum
m + key's hash + place     an event of a declared `latest`
"""

from functools import lru_cache

from ....ext import Indexes
from ...contract import sortable

MAX_INDEXES = 16
WHOLE_VALUE = "$value"
ROW = b"k"
COUNT = b"n"
EXACT = b"x"
MEMBER = b"m"


def index_start(number: int) -> bytes:
    return b"i" + bytes([number])


@lru_cache(maxsize=256)
def indexes_on(*paths: str) -> Indexes:
    return Indexes(paths, map(index_start, range(len(paths))), sortable)
