"""What the timeline keeps besides for the streams that programs name."""

from collections.abc import Iterator
from enum import IntEnum
from typing import NamedTuple

from ..database import Txn, u64
from .envelope import Event
from .ids import Topic
from .names import Names, digest, topic_name

# Streams and types that the node itself acts on.
RESERVED = "kith."


def is_app_stream(stream: str) -> bool:
    """Neither messages, whose stream is empty, nor the node's own events."""
    return bool(stream) and not stream.startswith(RESERVED)


class Change(IntEnum):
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
    def __init__(self, txn: Txn, names: Names) -> None:
        self._names = names
        self._typed, self._tips = txn["typed"], txn["tips"]
        self._steps, self._positions = txn["steps"], txn["positions"]

    def placed(self, number: bytes, event: Event) -> None:
        self._typed.put(number + digest(event.type)[:16] + event.place, b"")
        if event.clock > self._tips.number(event.channel + event.log):
            self._tips.put(event.channel + event.log, u64(event.clock))

    def lifted(self, number: bytes, event: Event) -> None:
        self._typed.delete(number + digest(event.type)[:16] + event.place)

    def arrived(self, arrival: int, event: Event, change: Change, *, first: bool = False) -> None:
        topic = event.topic
        position = u64(self.position(topic) + first)
        self._positions.put(topic.channel + digest(topic.stream), position + topic.stream.encode())
        key = self._names.number(topic_name(topic)) + u64(arrival)
        self._steps.put(key, event.id + position + bytes([change]))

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
