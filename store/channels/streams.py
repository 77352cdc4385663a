"""What the timeline keeps besides for the streams that programs name."""

import struct
from collections.abc import Iterable, Iterator, Sequence
from enum import IntEnum
from operator import attrgetter
from typing import NamedTuple

from ..database import Txn, u64
from .arrivals import Arrivals
from .envelope import Event
from .ids import Topic
from .names import Names, digest, topic_name

# Streams and types that the node itself acts on.
RESERVED = "kith."
# Those of them that hold people's words, and so may be erased.
WORDS = "kith.words."
# A period is about a millisecond of clocks, in which one log has at most so many events.
_PERIOD_BITS = 10
_TYPE_BYTES = 8
# Under a topic and an arrival: how many, the position at the first, and their change.
_STEPS = struct.Struct(">QQB")
_CLOCK = attrgetter("clock")


def period_of(clock: int) -> range:
    start = clock >> _PERIOD_BITS << _PERIOD_BITS
    return range(start, start + (1 << _PERIOD_BITS))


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


def type_key(topic: bytes, type_hash: bytes, clock: int) -> bytes:
    """Says that a topic has an event of about that type at about that clock."""
    return topic + type_hash[:_TYPE_BYTES] + u64(clock >> _PERIOD_BITS)


class StreamIndex:
    """Indexes of programs' streams: their events by type, their arrivals and their positions.

    A stream's events mostly come in runs, so neither index has a row for each. One row lists the
    consecutive arrivals that each added an event, and one says that a short period has a type.
    """

    def __init__(self, txn: Txn, names: Names, arrivals: Arrivals) -> None:
        self._txn, self._names, self._arrivals = txn, names, arrivals
        self._positions = txn["positions"]

    def placed(self, number: bytes, events: Sequence[Event]) -> None:
        """They are of one topic and one log."""
        periods = {(event.type, event.clock >> _PERIOD_BITS): event.clock for event in events}
        keys = [type_key(number, digest(type), clock) for (type, _), clock in periods.items()]
        self._txn["typed"].put_many([(key, b"") for key in keys])
        tips, name = self._txn["tips"], events[0].channel + events[0].log
        tips.put(name, max(u64(max(map(_CLOCK, events))), tips.get(name) or b""))

    def lifted(self, number: bytes, event: Event, others: Iterable[Event]) -> None:
        """`others` are the events that are left in its period."""
        key = type_key(number, digest(event.type), event.clock)
        if all(type_key(number, digest(each.type), each.clock) != key for each in others):
            self._txn["typed"].delete(key)

    def arrived(
        self, arrival: int, events: Sequence[Event], change: Change, *, first: bool = False
    ) -> None:
        """They are of one topic, and have consecutive arrival numbers. Only new ones are many."""
        topic = events[0].topic
        number, before = self._names.number(topic_name(topic)), self.position(topic)
        self.add_steps(number, arrival, len(events), before + first, change)
        position = u64(before + first * len(events))
        self._positions.put(topic.channel + digest(topic.stream), position + topic.stream.encode())

    def add_steps(
        self, topic: bytes, arrival: int, count: int, position: int, change: Change
    ) -> None:
        """Consecutive arrivals, of which each after the first raised the position by one."""
        rows = self._txn["steps"].under(topic)
        if last := rows.last():
            start, (length, began, did) = int.from_bytes(last[0]), _STEPS.unpack(last[1])
            if (start + length, began + length, did) == (arrival, position, change):
                arrival, count, position = start, length + count, began
        rows.put(u64(arrival), _STEPS.pack(count, position, change))

    def position(self, topic: Topic) -> int:
        """How many events have come here. Erasing does not lower it."""
        return int.from_bytes(
            (self._positions.get(topic.channel + digest(topic.stream)) or b"")[:8]
        )

    def positions(self, channel: bytes) -> dict[str, int]:
        rows = self._positions.under(channel).scan()
        return {row[8:].decode(): int.from_bytes(row[:8]) for _, row in rows}

    def steps(self, topic: Topic, after: int) -> Iterator[Step]:
        rows = self._txn["steps"].under(self._names.find(topic_name(topic)))
        around = rows.last(u64(after))
        for key, row in rows.scan(around[0] if around else None):
            start, (count, position, change) = int.from_bytes(key), _STEPS.unpack(row)
            for number in range(max(start, after + 1), start + count):
                id = self._arrivals.entry(number)[:32]
                yield Step(number, id, Change(change), position + number - start)

    def periods_of_type(
        self, number: bytes, type: str, clock: int | None, *, reverse: bool
    ) -> Iterator[range]:
        """From the one that has this clock on, the ranges of clocks in which the type may be."""
        rows = self._txn["typed"].under(number + digest(type)[:_TYPE_BYTES])
        start = None if clock is None else u64(clock >> _PERIOD_BITS)
        for key, _ in rows.scan(start, reverse=reverse):
            yield period_of(int.from_bytes(key) << _PERIOD_BITS)

    def tips(self, channel: bytes) -> dict[bytes, int]:
        """The highest clock of each log's events in any of the channel's streams."""
        return {log: int.from_bytes(row) for log, row in self._txn["tips"].under(channel).scan()}
