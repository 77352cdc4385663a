"""Typed tables in a projection's view, so that no feature lays out bytes itself.

    LINKS = Table("links", Link, indexes={"owner": lambda link: link.owner})

    LINKS(view)[device, digest] = link                  # while folding
    LINKS(snapshot.view(Links, channel)).values(device)  # while reading

A key is text, bytes or a whole number, or a tuple of those. Rows sort by their keys, in the order
that programs' indexes use, and can be listed by any leading parts of a key.
"""

from collections.abc import Callable, Iterator, Mapping
from typing import Any, Generic, TypeVar

from ...base import cbor
from ...store import View, database
from .events import adapter
from .keys import sortable

V = TypeVar("V")
Part = str | bytes | int
Key = Part | tuple[Part, ...]


def _parts(key: Key) -> tuple[Part, ...]:
    return key if isinstance(key, tuple) else (key,)


def _encoded(*parts: Part) -> bytes:
    return b"".join(map(sortable, parts))


class Table(Generic[V]):
    """Rows of one type. An index gives the key under which it lists a row, or None to leave it out.

    With the table's name, an encoded key must stay under 500 bytes. A `sparse` table remembers
    which fields of a model were set. Raise the projection's `version` when a table changes.
    """

    def __init__(
        self,
        name: str,
        kind: type[V],
        *,
        indexes: Mapping[str, Callable[[V], Key | None]] = {},
        sparse: bool = False,
    ) -> None:
        self.name, self.indexes, self._kind, self._sparse = name, indexes, kind, sparse
        self.start = sortable(name)

    def __call__(self, view: View | database.Table) -> "TableRows[V]":
        """Its rows in a view that is being folded, or in one from `Snapshot.view`."""
        return TableRows(self, view)

    def pack(self, key: Key, value: Any) -> bytes:
        """A row: the length of its key, that key as CBOR, and then its value."""
        if self._kind is not bytes:
            value = adapter(self._kind).dump_json(value, exclude_unset=self._sparse)
        return len(parts := cbor.encode(_parts(key))).to_bytes(2) + parts + value

    def value_in(self, row: bytes) -> V:
        value: Any = row[2 + int.from_bytes(row[:2]) :]
        return value if self._kind is bytes else adapter(self._kind).validator.validate_json(value)


def _key_in(row: bytes) -> tuple[Any, ...]:
    return tuple(cbor.decode_trusted(row[2 : 2 + int.from_bytes(row[:2])]))


class TableRows(Generic[V]):
    """One table in one channel's view. Only a projection's own view can be written."""

    def __init__(self, table: Table[V], view: View | database.Table) -> None:
        self._table, self._view, self._start = table, view, table.start

    def _stored(self, key: Key) -> bytes:
        return self._start + (_encoded(*key) if isinstance(key, tuple) else sortable(key))

    def get(self, key: Key) -> V | None:
        row = self._view.get(self._stored(key))
        return None if row is None else self._table.value_in(row)

    def __getitem__(self, key: Key) -> V:
        if (row := self._view.get(self._stored(key))) is None:
            raise KeyError(key)
        return self._table.value_in(row)

    def __contains__(self, key: Key) -> bool:
        return self._view.get(self._stored(key)) is not None

    def __setitem__(self, key: Key, value: V) -> None:
        self._unindex(key)
        self._view.put(stored := self._stored(key), self._table.pack(key, value))
        for entry in self._index_entries(key, value):
            self._view.put(entry, stored)

    def discard(self, key: Key) -> None:
        """Delete a row, if it is there."""
        self._unindex(key)
        self._view.delete(self._stored(key))

    def _unindex(self, key: Key) -> None:
        if self._table.indexes and (before := self.get(key)) is not None:
            for entry in self._index_entries(key, before):
                self._view.delete(entry)

    def _index_start(self, index: str) -> bytes:
        if index not in self._table.indexes:
            raise ValueError(f"the table {self._table.name!r} has no index called {index!r}")
        return sortable(f"{self._table.name}.{index}")

    def _index_entries(self, key: Key, value: V) -> Iterator[bytes]:
        for index, key_of in self._table.indexes.items():
            if (listed := key_of(value)) is not None:
                yield self._index_start(index) + _encoded(*_parts(listed), *_parts(key))

    def items(
        self,
        *prefix: Part,
        index: str | None = None,
        after: Key | None = None,
        reverse: bool = False,
    ) -> Iterator[tuple[tuple[Any, ...], V]]:
        """The rows whose keys begin so, each with its whole key as a tuple, in the keys' order.

        With an `index`, they are found and ordered by that index's key, followed by their own.
        `after` is the rest of the key, past the prefix, of a row that was given before.
        """
        rows = self._rows(prefix, index, after, reverse)
        return ((_key_in(row), self._table.value_in(row)) for row in rows)

    def values(
        self,
        *prefix: Part,
        index: str | None = None,
        after: Key | None = None,
        reverse: bool = False,
    ) -> Iterator[V]:
        """As `items`, without the keys."""
        return map(self._table.value_in, self._rows(prefix, index, after, reverse))

    def _rows(
        self, prefix: tuple[Part, ...], index: str | None, after: Key | None, reverse: bool
    ) -> Iterator[bytes]:
        start = (self._start if index is None else self._index_start(index)) + _encoded(*prefix)
        found = self._scan(start, None if after is None else _encoded(*_parts(after)), reverse)
        return found if index is None else filter(None, map(self._view.get, found))

    def _scan(self, start: bytes, last: bytes | None, reverse: bool) -> Iterator[bytes]:
        if not isinstance(view := self._view, View):
            return (row for _, row in view.under(start).after(last, reverse=reverse))
        # Listed first, since a projection may change the rows as it goes through them.
        keys = sorted(view.keys(start), reverse=reverse)
        if last is not None:
            keys = [key for key in keys if (key < start + last if reverse else key > start + last)]
        return filter(None, map(view.get, keys))
