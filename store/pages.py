"""Reading the rows of a damaged LMDB file without LMDB, which a bad page can crash.

The layout is that of LMDB 0.9 on a 64-bit machine, as in its `mdb.c`. Whatever does not parse is
passed over. Rows may be wrong or stale, so the caller checks them as it checks any other.
"""

import mmap
import struct
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

_HEADER = 16
_MAGIC = struct.pack("=I", 0xBEEFC0DE)
_PAGE_SIZES = [4096 << power for power in range(5)]
_BRANCH, _LEAF, _OVERFLOWS = 1, 2, 1
_PAGE = struct.Struct("=10xHH2x")  # flags, and where the pointers to its nodes end
_NODE = struct.Struct("=IHH")  # a size or a page's number, flags, the key's length
_TABLE = struct.Struct("=32xQQ")  # how many rows, and the root page
_META = struct.Struct(f"={_HEADER + 24 + 48}x48s8xQ")  # the table of tables, the commit's number
MAX_KEY = 511


class Pages:
    """The last commit of one file, to which nothing may be written meanwhile."""

    def __init__(self, path: Path) -> None:
        with path.open("rb") as file:
            self._data = data = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
        sizes = (
            size for size in _PAGE_SIZES if data[size + _HEADER : size + _HEADER + 4] == _MAGIC
        )
        self._size = next(sizes, mmap.PAGESIZE)
        self.short: set[bytes] = set()  # the tables that have not given the rows that they count
        self.tables: dict[bytes, bytes] = {}
        with suppress(struct.error):
            metas = (_META.unpack_from(data, offset) for offset in (0, self._size))
            self.tables = dict(self.rows(max(metas, key=lambda meta: meta[1])[0]))

    def close(self) -> None:
        self._data.close()

    def rows(self, table: bytes) -> Iterator[tuple[bytes, bytes]]:
        """Given a value of `tables`."""
        count, root = _TABLE.unpack(table.ljust(_TABLE.size)[: _TABLE.size])
        due, seen = [root], set[int]()
        while due:
            if (number := due.pop()) not in seen:
                seen.add(number)
                page = self._data[number * self._size : (number + 1) * self._size]
                flags, nodes = _nodes(page)
                if flags & _BRANCH:
                    due += [_child(page, at) for at in reversed(nodes)]
                else:
                    rows = [*filter(None, (self._row(page, at) for at in nodes))]
                    count -= len(rows)
                    yield from rows
        if count:
            self.short.add(table)

    def _row(self, page: bytes, at: int) -> tuple[bytes, bytes] | None:
        size, flags, length = _NODE.unpack_from(page, at)
        key, rest = page[at + _NODE.size :][:length], page[at + _NODE.size + length :]
        if flags & _OVERFLOWS and len(rest) >= 8:
            start = struct.unpack_from("=Q", rest)[0] * self._size + _HEADER
            rest = self._data[start : start + min(size, 4 << 20)]
        return (key, rest[:size]) if 0 < len(key) <= MAX_KEY and len(rest) >= size else None


def separators_in(branch: bytes) -> dict[int, bytes]:
    """By each child but the first, the least key that may lie under it."""
    return {
        _child(branch, at): branch[at + _NODE.size :][: _NODE.unpack_from(branch, at)[2]]
        for at in _nodes(branch)[1][1:]
    }


def _nodes(page: bytes) -> tuple[int, list[int]]:
    """A page's flags, and where its nodes are."""
    if len(page) < _PAGE_SIZES[0]:
        return _LEAF, []
    flags, end = _PAGE.unpack_from(page)
    pointers = memoryview(page)[_HEADER : end & ~1].cast("H")
    return flags, [at for at in pointers if _HEADER < at <= len(page) - _NODE.size]


def _child(page: bytes, at: int) -> int:
    low, high, _ = _NODE.unpack_from(page, at)
    return low | high << 32
