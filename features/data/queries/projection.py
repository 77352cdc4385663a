"""What a program writes to have a projection, and how that is run on the engine."""

import heapq
import inspect
from abc import ABC, abstractmethod
from collections.abc import Iterator, MutableMapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any, cast

from .... import store
from ....base import cbor
from ....base.errors import Invalid, describe
from ....ext import check_body
from ..streams import check_label, takes
from .keys import COUNT, MAX_INDEXES, MAX_KEY, ROW, index_entries

# Keeps programs' names apart from those of the node's own projections.
PREFIX = "app/"


@dataclass(frozen=True, slots=True)
class Event:
    """An event as a projection sees it. `sent_at` is by the author's clock, and sets no order."""

    id: str
    stream: str
    author: str
    type: str
    body: Any
    sent_at: datetime


class View(MutableMapping[str, Any]):
    """One channel's mapping of text to JSON values, in key order.

    A list or dictionary that is read from it may be changed in place: when the event ends, every
    value that was handed out is stored as it then is.
    """

    def __init__(self, view: store.View, indexes: list[str]) -> None:
        self._view, self._indexes = view, indexes
        self._touched: dict[str, Any] = {}
        self._deleted: set[str] = set()

    def __getitem__(self, key: str) -> Any:
        if key not in self._touched:
            row = None if key in self._deleted else self._view.get(ROW + _encoded(key))
            if row is None:
                raise KeyError(key)
            self._touched[key] = cbor.decode_trusted(row)
        return self._touched[key]

    def __setitem__(self, key: str, value: Any) -> None:
        if len(_encoded(key)) > MAX_KEY:
            raise ValueError(f"a view's key is at most {MAX_KEY:,} bytes")
        self._touched[key] = value
        self._deleted.discard(key)

    def __delitem__(self, key: str) -> None:
        self[key]
        del self._touched[key]
        self._deleted.add(key)

    def _is_stored(self, key: str) -> bool:
        return self._view.get(ROW + key.encode()) is not None

    def __iter__(self) -> Iterator[str]:
        added = sorted(key for key in self._touched if not self._is_stored(key))
        stored = (key[len(ROW) :].decode() for key in self._view.keys(ROW))
        return (key for key in heapq.merge(stored, added) if key not in self._deleted)

    def __len__(self) -> int:
        added = sum(not self._is_stored(key) for key in self._touched)
        return self._count + added - sum(map(self._is_stored, self._deleted))

    @property
    def _count(self) -> int:
        return int.from_bytes(self._view.get(COUNT) or b"")

    def clear(self) -> None:
        self._deleted.update(list(self))
        self._touched.clear()

    def finish(self) -> None:
        """Store what the event has changed."""
        for key in self._deleted:
            self._store(key.encode(), None, None)
        for key, value in self._touched.items():
            check_body(value, f"the value of {key[:40]!r}")
            self._store(key.encode(), cbor.encode(value), value)

    def _store(self, key: bytes, row: bytes | None, value: Any) -> None:
        view, before = self._view, self._view.get(ROW + key)
        if row == before:
            return
        if (row is None) != (before is None):
            view.put(COUNT, (self._count + (1 if before is None else -1)).to_bytes(8))
        if self._indexes and before is not None:
            for entry in index_entries(self._indexes, key, cbor.decode_trusted(before)):
                view.delete(entry)
        if row is None:
            view.delete(ROW + key)
        else:
            view.put(ROW + key, row)
            for entry in index_entries(self._indexes, key, value):
                view.put(entry, len(key).to_bytes(2))


def _encoded(key: object) -> bytes:
    if not isinstance(key, str):
        raise TypeError(f"a view's keys are text, not {type(key).__name__}")
    return key.encode()


class Projection(ABC):
    """Folds a stream into one view for each channel that has it.

    `apply` sees the events in one order, the same on every peer, and never an erased one. It may be
    called for an event more than once, so it must depend on nothing but its arguments and change
    nothing but the view. If it raises, that event has no effect on this view.
    """

    name: str
    stream: str
    # Change this when `apply` changes, and the views are made afresh in the background.
    version: int | str = 1
    # Fields of the values, such as "status" or "owner.name", by which rows can be queried.
    indexes: Sequence[str] = ()

    @abstractmethod
    def apply(self, event: Event, view: View) -> None: ...


class Hosted(store.Projection):
    """A program's projection as the engine takes it."""

    kinds = (store.Kind.SELF, store.Kind.DIRECT, store.Kind.ROOM)
    background = True

    def __init__(
        self, given: Projection | type[Projection], view_type: type[View] = View, **about: Any
    ) -> None:
        self._view_type = view_type
        self._projection = projection = checked(given)
        self._indexes = list(projection.indexes)
        self.name, self.stream = PREFIX + projection.name, projection.stream
        self.version = repr((projection.version, self._indexes, about))
        self.about = {"version": projection.version, "indexes": self._indexes, **about}

    def apply(self, event: store.Event, view: store.View) -> None:
        if not event.erased:
            mapping = self._view_type(view, self._indexes)
            seen = Event(
                event.id.hex(), event.stream, event.author, event.type, event.body, event.time
            )
            self._projection.apply(seen, mapping)
            mapping.finish()


def checked(given: object) -> Projection:
    """An instance of a program's projection. Raises Invalid, saying why, if it cannot be one."""
    kind = given if isinstance(given, type) else type(given)
    try:
        if not issubclass(kind, Projection):
            raise Invalid("it does not derive from kithmesh.api.Projection")
        is_plain = takes(kind.apply, 3) and not inspect.iscoroutinefunction(kind.apply)
        if inspect.isabstract(kind) or not is_plain:
            raise Invalid("give it `def apply(self, event, view)`, which is not async")
        try:
            projection = cast("Projection", kind() if given is kind else given)
        except Exception as error:
            raise Invalid(f"making one raised {describe(error)[0]}") from None
        name, stream, version, indexes = (
            getattr(projection, field, None) for field in ("name", "stream", "version", "indexes")
        )
        if not isinstance(name, str) or not isinstance(stream, str):
            raise Invalid("give it a `name` and a `stream`, as text")
        check_label(name, "a projection")
        check_label(stream, "a stream")
        if not isinstance(version, int | str):
            raise Invalid("its `version` is a whole number or text")
        listed = cast("Sequence[object]", indexes) if isinstance(indexes, list | tuple) else [None]
        if len(listed) > MAX_INDEXES or not all(isinstance(path, str) and path for path in listed):
            raise Invalid(f"its `indexes` is a list of up to {MAX_INDEXES} fields' names")
    except Invalid as error:
        raise Invalid(f"{kind.__name__} cannot be a projection: {error}") from None
    return projection
