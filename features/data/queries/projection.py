"""What a program writes to have a projection, and how that is run on the engine."""

import heapq
import inspect
from abc import ABC, abstractmethod
from collections.abc import Iterator, MutableMapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any, cast

from .... import store
from ....base.errors import Invalid, describe
from ....ext import RowMapping, SeenEvent, check_body, field_of, key_text
from ..streams import check_label, takes
from .keys import COUNT, MAX_INDEXES, ROW, indexes_on

# Keeps programs' names apart from those of the node's own projections.
PREFIX = "app/"


@dataclass(frozen=True, init=False)
class Event(SeenEvent):
    """An event as a projection sees it. `sent_at` is by the author's clock, and sets no order."""

    __slots__ = ()
    id: str
    stream: str
    author: str
    type: str
    body: Any
    sent_at: datetime

    def __init__(
        self, id: str, stream: str, author: str, type: str, body: Any, sent_at: datetime
    ) -> None:
        """For trying a projection by hand."""
        super().__init__(id, stream, author, type, body, sent_at)


class View(RowMapping, MutableMapping[str, Any]):
    """One channel's mapping of text to JSON values, in key order.

    A list or dictionary that is read from it may be changed in place: when the event ends, every
    value that was handed out is stored as it then is.
    """

    __slots__ = ()

    def __iter__(self) -> Iterator[str]:
        self._check_whole("go through the view")
        added = sorted(key for key in self._touched if self._row(key) is None)
        keys = heapq.merge(self._view.keys(ROW), added)
        return (key[len(ROW) :].decode() for key in keys if key not in self._deleted)

    def __len__(self) -> int:
        self._check_whole("count the view")
        view = self._view
        _, grown = indexes_on().changes(view)
        added = sum(self._row(key) is None for key in self._touched)
        deleted = sum(self._row(key) is not None for key in self._deleted)
        return _count_in(view) + grown + added - deleted

    def clear(self) -> None:
        self._deleted.update([ROW + key.encode() for key in self])
        self._touched.clear()

    def __repr__(self) -> str:
        return "<View>"  # without an address, which would differ between peers


def _count_in(view: store.View) -> int:
    return int.from_bytes(view.get(COUNT) or b"")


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
    # A field of the bodies. `apply` may then touch only the key that equals it, and keys under that
    # and a slash, so a late or erased event replays only those with the same value.
    partition: str | None = None

    @abstractmethod
    def apply(self, event: Event, view: View) -> None: ...


class Hosted(store.Projection):
    """A program's projection as the engine takes it."""

    kinds = (store.Kind.SELF, store.Kind.DIRECT, store.Kind.ROOM)
    background = True

    view_type = View

    def __init__(self, given: Projection | type[Projection], **about: Any) -> None:
        self._projection = projection = checked(given)
        self._indexes, self._partition = indexes_on(*projection.indexes), projection.partition
        self.name, self.stream = PREFIX + projection.name, projection.stream
        if self._partition is not None:
            self.is_partitioned, about = True, about | {"partition": self._partition}
        self.version = repr((projection.version, [*projection.indexes], about))
        self.about = {"version": projection.version, "indexes": [*projection.indexes], **about}

    def partition_of(self, event: store.Event) -> bytes | None:
        if event.erased:
            return None
        value = key_text(field_of(event.body, self._partition or ""))
        # "a" may touch the keys of "a/b", so the two replay together. With no value it is alone.
        return b"/" + event.id if value is None else value.partition("/")[0].encode()

    def partition_of_row(self, key: bytes) -> bytes:
        return key[len(ROW) :].partition(b"/")[0]

    def run(self, events: Sequence[store.Event], view: store.View) -> int:
        mapping = self.view_type(view, self._indexes, self._partition)
        return mapping._fold(events, Event, self._projection.apply, check_body)

    def apply(self, event: store.Event, view: store.View) -> None:
        self.run([event], view)

    def derive(self, view: store.View) -> dict[bytes, bytes | None]:
        is_counted = not (self.is_partitioned or self.commutes)
        if not (is_counted or self.about["indexes"]):
            return {}
        rows, grown = self._indexes.changes(view)
        if grown and is_counted:
            rows[COUNT] = count.to_bytes(8) if (count := _count_in(view) + grown) else None
        return rows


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
        partition = cast("object", projection.partition)
        if not (partition is None or (isinstance(partition, str) and partition)):
            raise Invalid("its `partition` is the name of one field of the events' bodies")
    except Invalid as error:
        raise Invalid(f"{kind.__name__} cannot be a projection: {error}") from None
    return projection
