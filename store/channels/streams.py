"""What the timeline keeps besides for the streams that programs name."""

from collections.abc import Iterator, Sequence
from enum import IntEnum
from typing import NamedTuple

from ..database import Txn, u64
from .envelope import Event
from .ids import Topic
from .names import Names, digest, topic_name

# Streams and types that the node itself acts on.
RESERVED = "kith."
# Those of them that hold people's words, and so may be erased.
WORDS = "kith.words."


def is_app_stream(stream: str) -> bool:
    """Neither messages, whose stream is empty, nor the node's own events."""
    return bool(stream) and not stream.startswith(RESERVED)


class Change(IntEnum):
    """What an arrival did to an event of a stream."""

    CAME = 0
    WENT = 1
    MOVED = 2  # another copy of it, with another clock, took its place


class Step(NamedTuple):
    """An arrival in one stream."""

    number: int
    id: bytes
    change: Change
    position: int  # how many events the stream had come to hold


class StreamIndex:
    """Indexes of programs' streams: their events by type, their arrivals and their positions."""

    def __init__(self, txn: Txn, names: Names) -> None:
        self._names = names
        self._typed, self._tips = txn["typed"], txn["tips"]
        self._steps, self._positions = txn["steps"], txn["positions"]

    def placed(self, number: bytes, events: Sequence[Event], places: list[bytes]) -> None:
        """They are of one topic and one log."""
        pairs = zip(events, places, strict=True)
        self._typed.put_many([(number + digest(e.type)[:16] + place, b"") for e, place in pairs])
        name = events[0].channel + events[0].log
        self._tips.put(name, max(max(places)[:8], self._tips.get(name) or b""))

    def lifted(self, number: bytes, event: Event) -> None:
        self._typed.delete(number + digest(event.type)[:16] + event.place)

    def arrived(
        self, arrival: int, events: Sequence[Event], change: Change, *, first: bool = False
    ) -> None:
        """They are of one topic, and have consecutive arrival numbers."""
        topic, mark = events[0].topic, bytes([change])
        number, before = self._names.number(topic_name(topic)), self.position(topic)
        self._steps.put_many(
            (number + u64(arrival + n), event.id + u64(before + first * (n + 1)) + mark)
            for n, event in enumerate(events)
        )
        position = u64(before + first * len(events))
        self._positions.put(topic.channel + digest(topic.stream), position + topic.stream.encode())

    def position(self, topic: Topic) -> int:
        """How many events have come here. Erasing does not lower it."""
        return int.from_bytes(
            (self._positions.get(topic.channel + digest(topic.stream)) or b"")[:8]
        )

    def positions(self, channel: bytes) -> dict[str, int]:
        rows = self._positions.under(channel).scan()
        return {row[8:].decode(): int.from_bytes(row[:8]) for _, row in rows}

    def steps(self, topic: Topic, after: int) -> Iterator[Step]:
        for key, row in self._steps.under(self._names.find(topic_name(topic))).after(u64(after)):
            yield Step(int.from_bytes(key), row[:32], Change(row[40]), int.from_bytes(row[32:40]))

    def ids_of_type(
        self, topic: Topic, type: str, after: bytes | None, *, reverse: bool
    ) -> Iterator[bytes]:
        rows = self._typed.under(self._names.find(topic_name(topic)) + digest(type)[:16])
        return (place[8:] for place, _ in rows.after(after, reverse=reverse))

    def tips(self, channel: bytes) -> dict[bytes, int]:
        """The highest clock of each log's events in any of the channel's streams."""
        return {log: int.from_bytes(row) for log, row in self._tips.under(channel).scan()}
