"""The valid events, each once, in the order that every peer agrees on and in order of arrival.

One id can come from several entries: a retry from another device, or a tombstone. One of them
stands, by a rule that does not depend on which came first, and the others are kept as spares.

Arrival numbers are local, and are kept when everything else here is rebuilt.
"""

import struct
from collections.abc import Iterator
from enum import IntEnum
from typing import NamedTuple

from ...base import cbor
from ...crypto import from_did, to_did
from ..database import Txn, u64
from .envelope import Event
from .ids import Topic
from .names import Names, digest, topic_name
from .streams import Change, StreamIndex, is_app_stream

ERASED = b"-"
_ORIGIN = struct.Struct(">32s32sQ?")
_KNOWN = struct.Struct(">QB4sQ")


class _Announced(IntEnum):
    LIVE = 0
    VOID = 1
    ERASED = 2


class Arrival(NamedTuple):
    number: int
    id: bytes
    gone: bool  # the event was erased or became void, as against having come


class Newcomer(NamedTuple):
    """An event that was never here before. Without its content, since a step may admit many."""

    number: int
    id: bytes
    topic: Topic
    author: str
    type: str


def _row(event: Event) -> bytes:
    origin = _ORIGIN.pack(from_did(event.author), event.log, event.seq, event.erased)
    return origin + cbor.encode(event[6:])


def _event(id: bytes, channel: bytes, row: bytes) -> Event:
    author, log, seq, erased = _ORIGIN.unpack_from(row)
    envelope = cbor.decode_trusted(row[_ORIGIN.size :])
    return Event(id, channel, to_did(author), log, seq, erased, *envelope)


def _rank(event: Event) -> tuple[bool, int, bytes, int]:
    return not event.erased, event.clock, event.log, event.seq


class Timeline:
    def __init__(self, txn: Txn) -> None:
        self.names = Names(txn["names"])
        self.streams = StreamIndex(txn, self.names)
        self._events, self._spares, self._ids = txn["events"], txn["spares"], txn["ids"]
        self._arrivals, self._attached = txn["arrivals"], txn["attached"]
        # By file id and arrival: a file was attached, or its message erased. Its reader clears it.
        self.file_news = txn["file_news"]
        self._last: int | None = None
        # What this transaction did: the earliest place changed in each topic, what was new, and
        # the ids whose place another of their copies changed.
        self.changed: dict[Topic, bytes] = {}
        self.arrived: list[Newcomer] = []
        self.moved: list[bytes] = []

    def get(self, id: bytes) -> Event | None:
        if (known := self._ids.get(id)) is None:
            return None
        _, _, topic, clock = _KNOWN.unpack(known)
        row = self._events.get(topic + u64(clock) + id)
        return _event(id, self.names.name(topic)[-32:], row) if row else None

    def starting(self, prefix: bytes) -> Iterator[bytes]:
        """The ids that begin with the prefix."""
        return (prefix + rest for rest, _ in self._ids.under(prefix).scan())

    def first_arrival(self, id: bytes) -> int:
        return int.from_bytes((self._ids.get(id) or b"")[:8])

    def attaching(self, file: bytes) -> Iterator[Event]:
        """The events that have a file with this id, or with one that begins so."""
        return filter(None, (self.get(key[-32:]) for key, _ in self._attached.under(file).scan()))

    def files(self) -> set[bytes]:
        return {key[:32] for key, _ in self._attached.scan()}

    def channels(self, stream: str) -> list[bytes]:
        return self.names.starting(b"t" + digest(stream))

    def scan(
        self, topic: Topic, after: bytes | None = None, *, reverse: bool = False
    ) -> Iterator[Event]:
        rows = self._events.under(self.names.find(topic_name(topic))).after(after, reverse=reverse)
        return (_event(place[8:], topic.channel, row) for place, row in rows)

    def copies(self, event: Event) -> list[Event]:
        """The event, and the spares of its id."""
        rows = self._spares.under(event.id).scan()
        return [event, *(_event(event.id, event.channel, row) for _, row in rows)]

    @property
    def last_arrival(self) -> int:
        if self._last is None:
            row = self._arrivals.last()
            self._last = int.from_bytes(row[0]) if row else 0
        return self._last

    def arrivals(self, after: int | None = None, *, reverse: bool = False) -> Iterator[Arrival]:
        for key, row in self._arrivals.after(
            None if after is None else u64(after), reverse=reverse
        ):
            yield Arrival(int.from_bytes(key), row[:32], len(row) > 32)

    def _arrive(self, id: bytes, *, gone: bool = False) -> int:
        self._last = self.last_arrival + 1
        self._arrivals.put(u64(self._last), id + b"-" if gone else id)
        return self._last

    def _announce(self, event: Event, *, gone: bool, first: bool = False) -> int:
        number = self._arrive(event.id, gone=gone)
        for attachment in event.attachments:
            self.file_news.put(attachment.id + u64(number), b"")
        if is_app_stream(event.stream):
            self.streams.arrived(number, event, Change(gone), first=first)
        return number

    def arrive_again(self, number: int, id: bytes) -> int:
        """Move an arrival to the end, for readers who have passed over it."""
        renewed = self._arrive(id)
        self._arrivals.delete(u64(number))
        return renewed

    def announce_moves(self) -> None:
        """For indexes and cursors that keep places. Such an arrival is not the id's first."""
        for id in self.moved:
            number, event = self._arrive(id), self.get(id)
            if event and is_app_stream(event.stream):
                self.streams.arrived(number, event, Change.MOVED)

    def add(self, event: Event) -> list[Event]:
        """Returns the copies that a tombstone has displaced, whose payloads are now to go."""
        known = self._ids.get(event.id)
        standing = self.get(event.id) if known else None
        if standing and (standing.log, standing.seq) == (event.log, event.seq):
            return []
        if standing is None:
            self._place(event, known)
            return []
        best, spare = sorted((standing, event), key=_rank)
        self._spares.put(spare.id + spare.log + u64(spare.seq), _row(spare))
        if best is event:
            self._lift(standing)
            self._place(event, known)
            for attachment in standing.attachments if event.erased else ():
                self.file_news.put(attachment.id + u64(self.last_arrival), ERASED)
            if not event.erased:
                self.moved.append(event.id)
        if best.erased and not spare.erased:
            return [copy for copy in self.copies(best) if not copy.erased]
        return []

    def remove(self, id: bytes, log: bytes, seq: int) -> None:
        """Take back what one entry added, if it added anything."""
        self._spares.delete(id + log + u64(seq))
        standing = self.get(id)
        if standing is None or (standing.log, standing.seq) != (log, seq):
            return
        self._lift(standing)
        known = self._ids.get(id) or b""
        if spare := min(self.copies(standing)[1:], key=_rank, default=None):
            self._spares.delete(id + spare.log + u64(spare.seq))
            self._place(spare, known)
            self.moved.append(id)
        else:
            self._void(id, known)

    def _void(self, id: bytes, known: bytes) -> None:
        if known[8] != _Announced.VOID:
            self._arrive(id, gone=True)
            self._ids.put(id, known[:8] + bytes([_Announced.VOID]) + known[9:])

    def void_missing(self) -> None:
        """Announce the loss of events that the logs no longer hold, so that they can come again."""
        for id, known in [row for row in self._ids.scan() if self.get(row[0]) is None]:
            self._void(id, known)

    def _touch(self, event: Event) -> bytes:
        """The event's key, noting that its place has changed."""
        topic, place = event.topic, event.place
        if place <= self.changed.get(topic, place):
            self.changed[topic] = place
        return self.names.number(topic_name(topic)) + place

    def _lift(self, event: Event) -> None:
        key = self._touch(event)
        self._events.delete(key)
        for attachment in event.attachments:
            self._attached.delete(attachment.id + event.id)
        if is_app_stream(event.stream):
            self.streams.lifted(key[:4], event)

    def _place(self, event: Event, known: bytes | None) -> None:
        key = self._touch(event)
        self._events.put(key, _row(event))
        for attachment in event.attachments:
            self._attached.put(attachment.id + event.id, b"")
        if is_app_stream(event.stream):
            self.streams.placed(key[:4], event)
        state = _Announced.ERASED if event.erased else _Announced.LIVE
        if known is None:
            first = self._announce(event, gone=event.erased, first=True)
            self.arrived.append(Newcomer(first, event.id, event.topic, event.author, event.type))
        else:
            first, before, _, _ = _KNOWN.unpack(known)
            if before == _Announced.ERASED:
                state = before
            elif before != state:
                self._announce(event, gone=event.erased)
        self._ids.put(event.id, _KNOWN.pack(first, state, key[:4], event.clock))
