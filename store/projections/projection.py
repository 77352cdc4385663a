"""What a projection is, and what it sees while it folds."""

import hashlib
import heapq
import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from functools import lru_cache
from typing import Any

from ...base import cbor
from ...base.errors import describe
from ...ext import PendingRows
from ..channels import Event, Kind, Timeline
from ..database import is_local_fault
from .rows import LEVELS, MAX_KEY, Rows, end_of

# Raise this to fold all of the node's own views afresh, as when more events count as malformed.
_OWN_RULES = 1


class View(PendingRows):
    """One projection's rows for one channel. Writes are held back until their event succeeds."""

    __slots__ = ()
    rows: Rows
    timeline: Timeline

    def stored(self, prefix: bytes, *, reverse: bool = False) -> Iterator[tuple[bytes, bytes]]:
        """Leaving out what has been written through this view."""
        return self.rows.between(prefix, end_of(prefix), reverse=reverse)

    def fail(self, event: Event, error: BaseException) -> None:
        """Note that the event has no effect, unless the error is this machine's own."""
        if is_local_fault(error):
            raise error
        if isinstance(error, RecursionError):
            self.spend(math.inf)  # not on the event loop, whose stack is deeper by chance
        self.failures[event.place] = describe(error)

    def put(self, key: bytes, value: bytes) -> None:
        if not _is_usable(key) or len(key) > self.longest_key:
            raise ValueError(f"a key is 1 to {self.longest_key} bytes, and begins below {LEVELS!r}")
        self.staged[key] = value

    def delete(self, key: bytes) -> None:
        if _is_usable(key):
            self.staged[key] = None

    def keys(self, prefix: bytes) -> Iterator[bytes]:
        """In order, read as they are asked for."""
        changed = {k: v for k, v in (self.written | self.staged).items() if k.startswith(prefix)}
        stored = (key for key, _ in self.stored(prefix) if key not in changed)
        return heapq.merge(stored, sorted(k for k, value in changed.items() if value is not None))

    def answered(self, event: Event) -> Event | None:
        """What the event replies to, if that sorts before it. A change there replays this too."""
        parent = self.timeline.get(event.reply_to) if event.reply_to else None
        is_earlier = parent and parent.topic == event.topic and parent.place < event.place
        return parent if is_earlier else None


def _is_usable(key: bytes) -> bool:
    return b"" < key < LEVELS and len(key) <= MAX_KEY


class Projection(ABC):
    """Folds one stream into a view per channel.

    `apply` sees a channel's events in the order that every peer sees, and never a change of mind:
    the engine winds the view back instead. If it raises, that event has no effect on this view.
    """

    name: str
    stream: str
    kinds: Collection[Kind]
    # Change this when `apply` changes, and the views are folded afresh.
    version: int | str = 1
    # Whether the node may start before this has caught up.
    background = False
    # Stored with the views, for reading them when the projection is not loaded.
    about: Mapping[str, Any] = {}
    # With this, a change replays only the events that `partition_of` puts with the changed one.
    is_partitioned = False
    # With this, nothing is replayed: `apply` takes events in any order, and `withdraw` undoes one.
    commutes = False

    def fold(self, events: Sequence[Event], view: View) -> list[Event]:
        """Those of a stretch that `apply` is to be given.

        For speed, one may pass over events, or deal with some itself by `view.written`.
        """
        return list(events)

    @abstractmethod
    def apply(self, event: Event, view: View) -> None: ...

    def partition_of(self, event: Event) -> bytes | None:
        """Events of different partitions touch different rows. None passes over the event."""
        return b""

    def partition_of_row(self, key: bytes) -> bytes:
        """The one partition whose events may touch it."""
        return b""

    def withdraw(self, events: Sequence[Event], view: View) -> None:
        """Take back what these events did, for a projection that `commutes`."""
        raise NotImplementedError

    def mend(self, events: Sequence[Event], view: View) -> None:  # noqa: B027
        """Called when these have been withdrawn or applied out of order, and that is stored."""

    def derive(self, view: View) -> dict[bytes, bytes | None]:
        """Rows that follow from those written, such as index entries. They need no undoing."""
        return {}

    def run(self, events: Sequence[Event], view: View) -> int:
        """Fold a stretch, and return how much of it. One may stop early at the view's deadline."""
        for event in self._chosen(events, view):
            view.spend(0)
            try:
                self.apply(event, view)
                view.written.update(view.staged)
            except BaseException as error:
                view.fail(event, error)
            view.staged.clear()
        return len(events)

    def _chosen(self, events: Sequence[Event], view: View) -> list[Event]:
        """Those that `apply` is to be given. An event on which `fold` raises has no effect."""
        before = dict(view.written)
        try:
            return self.fold(events, view)
        except Exception as error:
            view.written.clear()
            view.written.update(before)
            if len(events) > 1 and not is_local_fault(error):
                return [each for event in events for each in self._chosen([event], view)]
            view.fail(events[0], error)
            return []


class Schema(Projection):
    """For a stream that needs no view: an event on which `parse` raises is malformed."""

    def __init__(
        self,
        stream: str,
        kinds: Collection[Kind],
        parse: Callable[[Event], object] | None = None,
        version: int = 1,
    ) -> None:
        self.version = version
        self.name, self.stream, self.kinds, self._parse = f"{stream} schema", stream, kinds, parse

    def apply(self, event: Event, view: View) -> None:
        if self._parse and not event.erased:
            self._parse(event)


def generation_of(projection: Projection | type[Projection]) -> bytes:
    """Names the views that this version of a projection makes."""
    rules = () if projection.background else (_OWN_RULES,)
    return _generation(projection.name, projection.stream, projection.version, *rules)


@lru_cache(maxsize=1024)
def _generation(*identity: int | str) -> bytes:
    return hashlib.sha256(cbor.encode(identity)).digest()[:16]
