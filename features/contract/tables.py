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

    def __call__(self, view: View | database.Table) -> "TableRows[V]":
        """Its rows in a view that is being folded, or in one from `Snapshot.view`."""
        return TableRows(self, view)

    def pack(self, key: Key, value: V) -> bytes:
        if self._kind is bytes:
            return cbor.encode([_parts(key), value])
        plain = adapter(self._kind).dump_json(value, exclude_unset=self._sparse)
        return cbor.encode([_parts(key), plain])

    def unpack(self, row: bytes) -> tuple[tuple[Any, ...], V]:
        key, plain = cbor.decode_trusted(row)
        value = plain if self._kind is bytes else adapter(self._kind).validate_json(plain)
        return tuple(key), value


class TableRows(Generic[V]):
    """One table in one channel's view. Only a projection's own view can be written."""

    def __init__(self, table: Table[V], view: View | database.Table) -> None:
        self._table, self._view, self._start = table, view, sortable(table.name)

    def _stored(self, key: Key) -> bytes:
        return self._start + _encoded(*_parts(key))

    def get(self, key: Key) -> V | None:
        row = self._view.get(self._stored(key))
        return None if row is None else self._table.unpack(row)[1]

    def __getitem__(self, key: Key) -> V:
        if (row := self._view.get(self._stored(key))) is None:
            raise KeyError(key)
        return self._table.unpack(row)[1]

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
        start = (self._start if index is None else self._index_start(index)) + _encoded(*prefix)
        last = None if after is None else _encoded(*_parts(after))
        for row in self._scan(start, last, reverse):
            yield self._table.unpack(row if index is None else self._view.get(row) or b"")

    def values(
        self,
        *prefix: Part,
        index: str | None = None,
        after: Key | None = None,
        reverse: bool = False,
    ) -> Iterator[V]:
        """As `items`, without the keys."""
        return (row for _, row in self.items(*prefix, index=index, after=after, reverse=reverse))

    def _scan(self, start: bytes, last: bytes | None, reverse: bool) -> Iterator[bytes]:
        if not isinstance(view := self._view, View):
            return (row for _, row in view.under(start).after(last, reverse=reverse))
        # Listed first, since a projection may change the rows as it goes through them.
        keys = sorted(view.keys(start), reverse=reverse)
        if last is not None:
            keys = [key for key in keys if (key < start + last if reverse else key > start + last)]
        return filter(None, map(view.get, keys))
