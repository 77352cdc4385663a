"""What a projection is, and what it sees while it folds."""

import hashlib
import heapq
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from functools import lru_cache
from typing import Any

from ...base import cbor
from ..channels import Event, Kind, Timeline
from .rows import LEVELS, MAX_KEY, Rows, end_of

# Raise this to fold all of the node's own views afresh, as when more events count as malformed.
_OWN_RULES = 1


class View:
    """One projection's rows for one channel. Writes are held back until their event succeeds."""

    def __init__(self, rows: Rows, timeline: Timeline, longest_key: int) -> None:
        self._rows, self._timeline, self._longest = rows, timeline, longest_key
        self.staged: dict[bytes, bytes | None] = {}  # by the current event
        self.written: dict[bytes, bytes | None] = {}  # by those before it, not yet stored

    def get(self, key: bytes) -> bytes | None:
        if key in self.staged:
            return self.staged[key]
        if key in self.written:
            return self.written[key]
        return self._rows.get(key) if _is_usable(key) else None

    def put(self, key: bytes, value: bytes) -> None:
        if not _is_usable(key) or len(key) > self._longest:
            raise ValueError(f"a key is 1 to {self._longest} bytes, and begins below {LEVELS!r}")
        self.staged[key] = value

    def delete(self, key: bytes) -> None:
        if _is_usable(key):
            self.staged[key] = None

    def keys(self, prefix: bytes) -> Iterator[bytes]:
        """In order, read as they are asked for."""
        changed = {k: v for k, v in (self.written | self.staged).items() if k.startswith(prefix)}
        stored = (
            key for key, _ in self._rows.between(prefix, end_of(prefix)) if key not in changed
        )
        return heapq.merge(stored, sorted(k for k, value in changed.items() if value is not None))

    def answered(self, event: Event) -> Event | None:
        """What the event replies to, if that sorts before it. A change there replays this too."""
        parent = self._timeline.get(event.reply_to) if event.reply_to else None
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

    def fold(self, events: Sequence[Event], view: View) -> list[Event]:
        """Those of a stretch that `apply` is to be given.

        For speed, one may pass over events, or deal with some itself by `view.written`.
        """
        return list(events)

    @abstractmethod
    def apply(self, event: Event, view: View) -> None: ...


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
