"""The valid events, each once, in the order that every peer agrees on and in order of arrival.

One id can come from several entries: a retry from another device, or a tombstone. One of them
stands, by a rule that does not depend on which came first, and the others are kept as spares.

Arrival numbers are local, and are kept when everything else here is rebuilt.
"""

from collections.abc import Collection, Iterable, Iterator, Sequence
from enum import IntEnum
from itertools import groupby
from operator import attrgetter, itemgetter
from typing import NamedTuple

from ... import ext
from ...crypto import from_did, to_did
from ..database import Txn, u64
from .envelope import Event, with_files
from .ids import Topic
from .known import Known
from .names import Names, digest, topic_name
from .streams import Change, StreamIndex, is_app_stream

ERASED = b"-"
# Under an id: its first arrival, what was last announced of it, and with the id its event's key.
_STATE, _KEY = 8, 9
# Under an arrival: the id, and then a mark if it went, or the start of its key if it is new.
_GONE, _MARKED = b"-", 33


class _Announced(IntEnum):
    LIVE = 0
    VOID = 1
    ERASED = 2


class Arrival(NamedTuple):
    """One numbered change on this node: an event came, moved or went."""

    number: int
    id: bytes
    gone: bool  # the event was erased or became void, as against having come


class Newcomers(NamedTuple):
    """Events that were never here before, under consecutive arrival numbers."""

    first: int
    topic: Topic
    author: str
    ids: list[bytes]
    types: list[str]


class Shift(NamedTuple):
    """How one transaction has changed a topic, all in all."""

    since: bytes  # the earliest place that it touched
    lifted: list[Event]  # as they were before it
    placed: list[Event]  # in their order


_ORDER = attrgetter("clock", "id")


def _rows(events: Sequence[Event]) -> list[bytes]:
    """They have one author."""
    return ext.rows_of(events, from_did(events[0].author))


def _events(rows: Iterable[tuple[bytes, bytes]], channel: bytes) -> list[Event]:
    return ext.events_in(Event, rows, channel, to_did)


def _copy_key(event: Event) -> bytes:
    return event.id + event.log + u64(event.seq)


class Timeline:
    """The events that count, as one transaction sees them."""

    def __init__(self, txn: Txn) -> None:
        self._txn, self.names = txn, Names(txn["names"])
        self.streams = StreamIndex(txn, self.names)
        self._events, self._spares, self._ids = txn["events"], txn["spares"], Known(txn)
        self._reposts = txn["reposts"]
        self._arrivals, self._attached = txn["arrivals"], txn["attached"]
        # By file id and arrival: a file was attached, or its message erased. Its reader clears it.
        self.file_news = txn["file_news"]
        self._last: int | None = None
        self._stretch: tuple[object, list[Event]] = None, []
        # What this transaction did: the earliest place changed in each topic, what was new, and
        # the ids whose place another of their copies changed.
        self.changed: dict[Topic, bytes] = {}
        self.arrived: list[Newcomers] = []
        self.moved: list[bytes] = []
        # By topic: each list of events that was placed, and each single one that was lifted.
        self._shifts: dict[Topic, list[tuple[bool, Sequence[Event]]]] = {}

    def get(self, id: bytes) -> Event | None:
        if (known := self._ids.get(id)) is None:
            return None
        row = self._events.get(key := known[_KEY:] + id)
        return _events([(key, row)], self.names.name(key[:4])[-32:])[0] if row else None

    def many(self, ids: Iterable[bytes]) -> list[Event]:
        """Those that are here, in the order given."""
        known = self._ids.get_many(listed := list(ids))
        keys = [known[id][_KEY:] + id for id in listed if id in known]
        rows = self._events.get_many(keys)
        return self._decode([(key, rows[key]) for key in keys if key in rows])

    def _decode(self, rows: Collection[tuple[bytes, bytes]]) -> list[Event]:
        if len(topics := {key[:4] for key, _ in rows}) == 1:
            return _events(rows, self.names.name(topics.pop())[-32:])
        by_topic = groupby(rows, lambda row: row[0][:4])
        return [e for n, same in by_topic for e in _events(same, self.names.name(n)[-32:])]

    def starting(self, prefix: bytes) -> Iterator[bytes]:
        """The ids that begin with the prefix."""
        return self._ids.starting(prefix)

    def first_arrival(self, id: bytes) -> int:
        self._txn.make_durable()
        return int.from_bytes((self._ids.get(id) or b"")[:8])

    def is_as_announced(self, id: bytes) -> bool:
        """Whether the event is here, or is not, just as the local tables say."""
        known = self._ids.get(id)
        return bool(known and (known[_STATE] == _Announced.VOID) == (self.get(id) is None))

    def channel_of(self, id: bytes) -> bytes | None:
        """Of an event that is here, or has been."""
        known = self._ids.get(id)
        return known and self.names.name(known[_KEY:][:4])[-32:]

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
        return (_events([row], topic.channel)[0] for row in rows)

    def within(self, channel: bytes) -> Iterator[Event]:
        """Of all its streams, in no useful order."""
        for name in self.names.starting(b"t"):
            if name.endswith(channel):
                rows = self._events.under(self.names.find(b"t" + name)).scan()
                yield from (_events([row], channel)[0] for row in rows)

    def stretch(self, topic: Topic, after: bytes | None, most: int) -> list[Event]:
        """The last answer is kept, since a stream's projections ask for the same in turn."""
        if self._stretch[0] != (topic, after, most):
            rows = self._events.under(self.names.find(topic_name(topic))).first(most, after)
            self._stretch = (topic, after, most), _events(rows, topic.channel)
        return self._stretch[1]

    def at(self, topic: Topic, places: Sequence[bytes]) -> list[Event]:
        """The events at those of the places that have one, in the order given."""
        rows = self._events.under(self.names.find(topic_name(topic))).get_many(places)
        return _events([(place, rows[place]) for place in places if place in rows], topic.channel)

    def shift(self, topic: Topic) -> Shift:
        """Of a topic that is in `changed`."""
        shifts, lifted = self._shifts[topic], list[Event]()
        if len(shifts) == 1 and shifts[0][0]:
            return Shift(self.changed[topic], lifted, sorted(shifts[0][1], key=_ORDER))
        placed: dict[bytes, Event] = {}
        for is_placed, events in shifts:
            if is_placed:
                placed.update({event.id: event for event in events})
            else:
                lifted += [event for event in events if placed.pop(event.id, None) is None]
        return Shift(self.changed[topic], lifted, sorted(placed.values(), key=_ORDER))

    def copies(self, event: Event) -> list[Event]:
        """The event, and the spares of its id."""
        rows = self._spares.under(event.id).scan()
        return [event, *_events(((event.id, row) for _, row in rows), event.channel)]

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
            yield Arrival(int.from_bytes(key), row[:32], len(row) == _MARKED)

    def arrived_after(self, number: int, most: int) -> tuple[int, dict[int, Event | None]]:
        """The last one's number, and by their first arrivals the events as they now are."""
        rows = self._arrivals.first(most, u64(number))
        # A first arrival says where its event was put, which is nearly always where it still is.
        keys = {row[32:] + row[:32]: key for key, row in rows if len(row) > _MARKED}
        placed = self._events.get_many(keys)
        numbers = [int.from_bytes(keys[key]) for key in placed]
        found: dict[int, Event | None] = dict(
            zip(numbers, self._decode(placed.items()), strict=True)
        )
        for key, row in rows if len(found) < len(rows) else ():
            if int.from_bytes(key) not in found:
                found[self.first_arrival(row[:32])] = self.get(row[:32])
        return int.from_bytes(rows[-1][0]) if rows else number, found

    def _arrive(self, *rows: bytes) -> int:
        """Returns the first of their numbers."""
        first = self.last_arrival + 1
        self._last = first + len(rows) - 1
        self._arrivals.put_many([(n.to_bytes(8), row) for n, row in enumerate(rows, first)])
        self._ids.age(first, self._last)
        return first

    def _announce(self, events: Sequence[Event], *, first: bool) -> int:
        """They are of one topic, and are all tombstones or all not."""
        one = events[0]
        if first and not one.erased:
            topic = self.names.number(topic_name(one.topic))
            number = self._arrive(*[e.id + topic + e.clock.to_bytes(8) for e in events])
        else:
            number = self._arrive(*[event.id + _GONE * one.erased for event in events])
        for event in with_files(events):
            for attachment in event.attachments:
                self.file_news.put(attachment.id + u64(number), b"")
        if is_app_stream(one.stream):
            self.streams.arrived(number, events, Change(one.erased), first=first)
        return number

    def arrive_again(self, number: int, id: bytes) -> int:
        """Move an arrival to the end, for readers who have passed over it."""
        renewed = self._arrive(id)
        self._arrivals.delete(u64(number))
        return renewed

    def move_arrival(self, number: int) -> int:
        """The same, but as if it had only come now: an event's first arrival stays its first."""
        row = self._arrivals.get(u64(number)) or b""
        renewed, known = self._arrive(row), self._ids.get(id := row[:32]) or b""
        self._arrivals.delete(u64(number))
        if known[:_STATE] == u64(number):
            self._ids.put_many([(id, u64(renewed) + known[_STATE:])])
        return renewed

    def announce_moves(self) -> None:
        """For indexes and cursors that keep places. Such an arrival is not the id's first."""
        for id in self.moved:
            number, event = self._arrive(id), self.get(id)
            if event and is_app_stream(event.stream):
                self.streams.arrived(number, [event], Change.MOVED)

    def _rank(self, event: Event) -> tuple[bool, int, bool, bytes, int]:
        # An original stands before its repost, or what was read of its log would be unread again.
        is_repost = self._reposts.get(_copy_key(event)) is not None
        return not event.erased, event.clock, is_repost, event.log, event.seq

    def note_reposts(self, events: Sequence[Event]) -> None:
        self._reposts.put_many([(_copy_key(event), b"") for event in events])

    def add(self, events: Sequence[Event]) -> list[Event]:
        """They are from one run, and are all tombstones or all not.

        Returns the copies that a tombstone has displaced, whose payloads are now to go.
        """
        ids = {event.id for event in events}
        # In key order, as in `_place`: ids are scattered, and a cursor then rarely leaves its page.
        known = self._ids.get_many(sorted(ids))
        keys = [row[_KEY:] + id for id, row in known.items()]
        if len(ids) == len(events) and not self._events.get_many(sorted(keys)):
            for _, same in groupby(events, attrgetter("stream")):
                self._place(list(same), known)
            return []
        if len(events) > 1:
            return [copy for event in events for copy in self.add([event])]
        (event,), (standing,) = events, self.many(ids)
        if (standing.log, standing.seq) == (event.log, event.seq):
            return []
        best, spare = sorted((standing, event), key=self._rank)
        self._spares.put(_copy_key(spare), _rows([spare])[0])
        if best is event:
            self._lift(standing)
            self._place([event], known)
            if event.erased:
                self.release_files(standing)
            else:
                self.moved.append(event.id)
        if best.erased and not spare.erased:
            return [copy for copy in self.copies(best) if not copy.erased]
        return []

    def release_files(self, erased: Event) -> None:
        for attachment in erased.attachments:
            self.file_news.put(attachment.id + u64(self.last_arrival), ERASED)

    def remove(self, id: bytes, log: bytes, seq: int) -> None:
        """Take back what one entry added, if it added anything."""
        self._spares.delete(id + log + u64(seq))
        standing = self.get(id)
        if standing is None or (standing.log, standing.seq) != (log, seq):
            return
        self._lift(standing)
        known = self._ids.get(id) or b""
        if spare := min(self.copies(standing)[1:], key=self._rank, default=None):
            self._spares.delete(_copy_key(spare))
            self._place([spare], {id: known})
            self.moved.append(id)
        else:
            self._void(id, known)

    def _void(self, id: bytes, known: bytes) -> None:
        if known[_STATE] != _Announced.VOID:
            self._arrive(id + _GONE)
            self._ids.put_many([(id, known[:_STATE] + bytes([_Announced.VOID]) + known[_KEY:])])

    def void_missing(self) -> None:
        """Announce the loss of events that the logs no longer hold, so that they can come again."""
        for id in [id for id in self._ids.starting(b"") if self.get(id) is None]:
            self._void(id, self._ids.get(id) or b"")

    def restore_ids(self) -> int:
        """Know again each id that only its first arrival still names. Returns how many."""
        lost = [
            (row[:32], number + bytes([_Announced.LIVE]) + row[32:])
            for number, row in self._arrivals.scan()
            if len(row) > _MARKED and self._ids.get(row[:32]) is None
        ]
        self._ids.put_many(lost)
        return len(lost)

    def _touch(self, topic: Topic, place: bytes) -> bytes:
        """The topic's number, noting that it has changed from that place on."""
        self.changed[topic] = min(place, self.changed.get(topic, place))
        self._stretch = None, []
        return self.names.number(topic_name(topic))

    def _lift(self, event: Event) -> None:
        number = self._touch(event.topic, event.place)
        self._shifts.setdefault(event.topic, []).append((False, [event]))
        self._events.delete(number + event.place)
        for attachment in event.attachments:
            self._attached.delete(attachment.id + event.id)
        if is_app_stream(event.stream):
            self.streams.lifted(number, event)

    def _place(self, events: Sequence[Event], known: dict[bytes, bytes]) -> None:
        one, places = events[0], [event.clock.to_bytes(8) + event.id for event in events]
        number = self._touch(one.topic, min(places))
        self._shifts.setdefault(one.topic, []).append((True, events))
        self._events.put_many(zip([number + place for place in places], _rows(events), strict=True))
        for event in with_files(events):
            for attachment in event.attachments:
                self._attached.put(attachment.id + event.id, b"")
        if is_app_stream(one.stream):
            self.streams.placed(number, events, places)
        state = _Announced.ERASED if one.erased else _Announced.LIVE
        middle = bytes([state]) + number
        rows = self._return(events, known, middle) if known else []
        if new := [event for event in events if event.id not in known] if known else events:
            first, ids = self._announce(new, first=True), [event.id for event in new]
            self.arrived.append(Newcomers(first, one.topic, one.author, ids, [e.type for e in new]))
            rows += [
                (event.id, n.to_bytes(8) + middle + event.clock.to_bytes(8))
                for n, event in enumerate(new, first)
            ]
        self._ids.put_many(sorted(rows, key=itemgetter(0)))

    def _return(
        self, events: Sequence[Event], known: dict[bytes, bytes], middle: bytes
    ) -> list[tuple[bytes, bytes]]:
        """The changed rows of those whose ids have been here before, as all have in a rebuild."""
        rows: list[tuple[bytes, bytes]] = []
        for event in events:
            old = known.get(event.id)
            if old and old[_STATE:] != (rest := middle + event.clock.to_bytes(8)):
                if old[_STATE] == _Announced.ERASED:
                    rest = old[_STATE:_KEY] + rest[1:]
                elif old[_STATE] != rest[0]:
                    self._announce([event], first=False)
                rows.append((event.id, old[:_STATE] + rest))
        return rows
