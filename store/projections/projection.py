"""What a projection is, and what it sees while it folds."""

from abc import ABC, abstractmethod
from collections.abc import Collection
from typing import ClassVar

from ..channels import Event, Kind, Timeline
from ..database import Table


class View:
    """One projection's rows for one channel. Writes are held back until their event succeeds."""

    def __init__(self, rows: Table, timeline: Timeline) -> None:
        self._rows, self._timeline = rows, timeline
        self.staged: dict[bytes, bytes | None] = {}  # by the current event
        self.written: dict[bytes, bytes | None] = {}  # by those before it, not yet stored

    def get(self, key: bytes) -> bytes | None:
        if key in self.staged:
            return self.staged[key]
        return self.written[key] if key in self.written else self._rows.get(key)

    def put(self, key: bytes, value: bytes) -> None:
        self.staged[key] = value

    def delete(self, key: bytes) -> None:
        self.staged[key] = None

    def answered(self, event: Event) -> Event | None:
        """What the event replies to, if that sorts before it. A change there replays this too."""
        parent = self._timeline.get(event.reply_to) if event.reply_to else None
        return (
            parent
            if parent and parent.topic == event.topic and parent.place < event.place
            else None
        )


class Projection(ABC):
    """Folds one stream into a view per channel.

    `apply` sees a channel's events in the order that every peer sees, and never a change of mind:
    the engine winds the view back instead. If it raises, that event has no effect on this view.
    Keys that begin with the byte 0xff are the engine's.
    """

    name: ClassVar[str]
    stream: ClassVar[str]
    kinds: ClassVar[Collection[Kind]]
    # Raise this when `apply` changes, and the views are folded afresh.
    version: ClassVar[int] = 1

    @abstractmethod
    def apply(self, event: Event, view: View) -> None: ...
