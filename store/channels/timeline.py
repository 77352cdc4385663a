"""The valid events, each once, in the order that every peer agrees on and in order of arrival.

One id can come from several entries: a retry from another device, or a tombstone. One of them
stands, by a rule that does not depend on which came first, and the others are kept as spares.

Arrival numbers are local, and are kept when everything else here is rebuilt.
"""

from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import groupby, islice, takewhile
from operator import attrgetter
from typing import NamedTuple

from ... import ext
from ..database import Table, Txn, u64
from .arrivals import FIRST, GONE, NOWHERE, Arrival, Arrivals, Known, Standing
from .envelope import Event, with_files
from .event_rows import EventRows
from .ids import Topic
from .names import Names, digest, topic_name
from .streams import Change, StreamIndex, is_app_stream, period_of

ERASED = b"-"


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


_ORDER, _STREAM = attrgetter("clock", "id"), attrgetter("stream")
# A scan decodes up to so many rows at a time, unless they are large.
_DECODED_ROWS, _LARGE_ROW = 64, 16 << 10


def _copy_key(event: Event) -> bytes:
    return event.id + event.log + u64(event.seq)


class Timeline:
    """The events that count, as one transaction sees them."""

    def __init__(self, txn: Txn) -> None:
        self._txn, self.names = txn, Names(txn["names"])
        self._arrivals, self._rows, self._events = Arrivals(txn), EventRows(txn), txn["events"]
        self.streams = StreamIndex(txn, self.names, self._arrivals)
        self._stretch: tuple[object, list[Event]] = None, []
        # What this transaction did: the earliest place changed in each topic, what was new, and
        # the ids whose place another of their copies changed.
        self.changed: dict[Topic, bytes] = {}
        self.arrived: list[Newcomers] = []
        self.moved: list[bytes] = []
        # By topic: each list of events that was placed, and each single one that was lifted.
        self._shifts: dict[Topic, list[tuple[bool, Sequence[Event]]]] = {}

    @property
    def file_news(self) -> Table:
        """By file id and arrival: it was attached, or its message erased. Its reader clears it."""
        return self._txn["file_news"]

    def get(self, id: bytes) -> Event | None:
        if (known := self._arrivals.find(id)) is None:
            return None
        row = self._events.get(key := known.where + id)
        return self._decode([(key, row)])[0] if row else None

    def many(self, ids: Iterable[bytes]) -> list[Event]:
        """Those that are here, in the order given."""
        known = self._arrivals.find_many(listed := list(ids))
        keys = [known[id].where + id for id in listed if id in known]
        rows = self._events.get_many(keys)
        return self._decode([(key, rows[key]) for key in keys if key in rows])

    def _decode(self, rows: Collection[tuple[bytes, bytes]]) -> list[Event]:
        decode, name = self._rows.decode, self.names.name
        if len(topics := {key[:4] for key, _ in rows}) == 1:
            return decode(rows, name(topics.pop())[-32:])
        by_topic = groupby(rows, lambda row: row[0][:4])
        return [event for number, same in by_topic for event in decode(same, name(number)[-32:])]

    def starting(self, prefix: bytes) -> Iterator[bytes]:
        """The ids that begin with the prefix."""
        return self._arrivals.starting(prefix)

    def first_arrival(self, id: bytes) -> int:
        self._txn.make_durable()
        return known.number if (known := self._arrivals.find(id)) else 0

    def is_as_announced(self, id: bytes) -> bool:
        """Whether the event is here, or is not, just as the local tables say."""
        known = self._arrivals.find(id)
        return bool(known and (known.standing == Standing.VOID) == (self.get(id) is None))

    def channel_of(self, id: bytes) -> bytes | None:
        """Of an event that is here, or has been."""
        known = self._arrivals.find(id)
        return known and self.names.name(known.where[:4])[-32:]

    def attaching(self, file: bytes) -> Iterator[Event]:
        """The events that have a file with this id, or with one that begins so."""
        return filter(
            None, (self.get(key[-32:]) for key, _ in self._txn["attached"].under(file).scan())
        )

    def files(self) -> set[bytes]:
        return {key[:32] for key, _ in self._txn["attached"].scan()}

    def channels(self, stream: str) -> list[bytes]:
        return self.names.starting(b"t" + digest(stream))

    def scan(
        self, topic: Topic, after: bytes | None = None, *, reverse: bool = False
    ) -> Iterator[Event]:
        rows = self._events.under(self.names.find(topic_name(topic))).after(after, reverse=reverse)
        return self._decoded(rows, topic.channel)

    def _decoded(self, rows: Iterator[tuple[bytes, bytes]], channel: bytes) -> Iterator[Event]:
        """In stretches that grow, so that a reader who wants few events is given few more."""
        most = 1
        while some := list(islice(rows, most)):
            yield from self._rows.decode(some, channel)
            most = 1 if len(some[-1][1]) > _LARGE_ROW else min(2 * most, _DECODED_ROWS)

    def scan_type(
        self, topic: Topic, type: str, after: bytes | None = None, *, reverse: bool = False
    ) -> Iterator[Event]:
        """As `scan`, of a program's stream, but only the events of one type."""
        number, clock = (
            self.names.find(topic_name(topic)),
            int.from_bytes(after[:8]) if after else None,
        )
        for period in self.streams.periods_of_type(number, type, clock, reverse=reverse):
            edge = u64(period.stop if reverse else period.start)
            start = (min if reverse else max)(edge, after or edge)
            yield from (e for e in self._within(topic, period, start, reverse) if e.type == type)

    def _within(self, topic: Topic, period: range, after: bytes, reverse: bool) -> Iterator[Event]:
        return takewhile(lambda e: e.clock in period, self.scan(topic, after, reverse=reverse))

    def within(self, channel: bytes) -> Iterator[Event]:
        """Of all its streams, in no useful order."""
        for name in self.names.starting(b"t"):
            if name.endswith(channel):
                yield from self.numbered(self.names.find(b"t" + name))

    def numbered(self, number: bytes) -> Iterator[Event]:
        """Of the topic that has this number among the names."""
        return self._decoded(self._events.under(number).scan(), self.names.name(number)[-32:])

    def stretch(self, topic: Topic, after: bytes | None, most: int) -> list[Event]:
        """The last answer is kept, since a stream's projections ask for the same in turn."""
        if self._stretch[0] != (topic, after, most):
            rows = self._events.under(self.names.find(topic_name(topic))).first(most, after)
            self._stretch = (topic, after, most), self._rows.decode(rows, topic.channel)
        return self._stretch[1]

    def at(self, topic: Topic, places: Sequence[bytes]) -> list[Event]:
        """The events at those of the places that have one, in the order given."""
        rows = self._events.under(self.names.find(topic_name(topic))).get_many(places)
        return self._rows.decode(
            [(place, rows[place]) for place in places if place in rows], topic.channel
        )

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

    def shifted(self) -> list[Event]:
        """Each event that this transaction has placed or lifted, as often as it did so."""
        return [e for shifts in self._shifts.values() for _, events in shifts for e in events]

    def copies(self, event: Event) -> list[Event]:
        """The event, and the spares of its id."""
        rows = self._txn["spares"].under(event.id).scan()
        spares = [(row[:8] + event.id, row[8:]) for _, row in rows]
        return [event, *self._rows.decode(spares, event.channel)]

    @property
    def last_arrival(self) -> int:
        # Whoever learns an arrival number may keep it, so no power cut may give it out again.
        self._txn.make_durable()
        return self._arrivals.last

    def arrivals(self, after: int | None = None, *, reverse: bool = False) -> Iterator[Arrival]:
        self._txn.make_durable()
        return self._arrivals.listed(after, reverse=reverse)

    def arrived_after(self, number: int, most: int) -> tuple[int, dict[int, Event | None]]:
        """The number reached, and by their first arrivals the events as they now are."""
        self._txn.make_durable()
        entries = list(islice(self._arrivals.entries(number, reverse=False), most))
        keys = {entry[33:] + entry[:32]: n for n, entry in entries if entry[32] & FIRST}
        placed = self._events.get_many(keys)
        found: dict[int, Event | None] = dict(
            zip([keys[key] for key in placed], self._decode(placed.items()), strict=True)
        )
        for each, entry in entries if len(found) < len(entries) else ():
            if each not in found:
                found[self.first_arrival(entry[:32])] = self.get(entry[:32])
        return entries[-1][0] if len(entries) == most else max(number, self._arrivals.last), found

    def _arrive(self, id: bytes, flags: int = 0) -> int:
        """For an event that has arrived before."""
        return self._arrivals.add(id + bytes([flags]) + NOWHERE)

    def _announce(self, number: int, events: Sequence[Event], *, first: bool) -> None:
        """They arrived from this number on, are of one topic, and are all tombstones or not."""
        one = events[0]
        for event in with_files(events):
            for attachment in event.attachments:
                self.file_news.put(attachment.id + u64(number), b"")
        if is_app_stream(one.stream):
            self.streams.arrived(number, events, Change(one.erased), first=first)

    def arrive_again(self, number: int, id: bytes) -> int:
        """Move an arrival to the end, for readers who have passed over it."""
        renewed = self._arrive(id)
        self._arrivals.hide(number)
        return renewed

    def move_arrival(self, number: int) -> int:
        """The same, but as if it had only come now: an event's first arrival stays its first."""
        renewed = self._arrivals.add(entry := self._arrivals.entry(number))
        self._arrivals.hide(number)
        if entry[32] & FIRST:
            self._arrivals.index([entry[:32]], renewed)
        return renewed

    def announce_moves(self) -> None:
        """For indexes and cursors that keep places. Such an arrival is not the id's first."""
        for id in self.moved:
            number, event = self._arrive(id), self.get(id)
            if event and is_app_stream(event.stream):
                self.streams.arrived(number, [event], Change.MOVED)

    def _rank(self, event: Event) -> tuple[bool, int, bool, bytes, int]:
        # An original stands before its repost, or what was read of its log would be unread again.
        is_repost = self._txn["reposts"].get(_copy_key(event)) is not None
        return not event.erased, event.clock, is_repost, event.log, event.seq

    def note_reposts(self, events: Sequence[Event]) -> None:
        self._txn["reposts"].put_many([(_copy_key(event), b"") for event in events])

    def add(self, events: Sequence[Event]) -> list[Event]:
        """They are from one run, and are all tombstones or all not.

        Returns the copies that a tombstone has displaced, whose payloads are now to go.
        """
        ids = [event.id for event in events]
        known = self._arrivals.find_many(ids)
        is_here = known and self._events.get_many([each.where + id for id, each in known.items()])
        if not is_here and len(set(ids)) == len(ids):
            for _, same in groupby(events, _STREAM):
                self._place(list(same), known)
            return []
        if len(events) > 1:
            return [copy for event in events for copy in self.add([event])]
        (event,), (standing,) = events, self.many(ids)
        if (standing.log, standing.seq) == (event.log, event.seq):
            return []
        best, spare = sorted((standing, event), key=self._rank)
        self._txn["spares"].put(_copy_key(spare), u64(spare.clock) + self._rows.encode([spare])[0])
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
        self._txn["spares"].delete(id + log + u64(seq))
        standing = self.get(id)
        if standing is None or (standing.log, standing.seq) != (log, seq):
            return
        self._lift(standing)
        if spare := min(self.copies(standing)[1:], key=self._rank, default=None):
            self._txn["spares"].delete(_copy_key(spare))
            self._place([spare], self._arrivals.find_many([id]))
            self.moved.append(id)
        else:
            self._void(id)

    def _void(self, id: bytes) -> None:
        if (known := self._arrivals.find(id)) and known.standing != Standing.VOID:
            self._arrive(id, GONE)
            self._arrivals.update(known._replace(standing=Standing.VOID))

    def void_missing(self) -> None:
        """Announce the loss of events that the logs no longer hold, so that they can come again."""
        for id in [id for id in self.starting(b"") if self.get(id) is None]:
            self._void(id)

    def _touch(self, topic: Topic, place: bytes) -> None:
        """Note that the topic has changed from that place on."""
        self.changed[topic] = min(place, self.changed.get(topic, place))
        self._stretch = None, []

    def _lift(self, event: Event) -> None:
        self._touch(event.topic, event.place)
        number = self.names.number(topic_name(event.topic))
        self._shifts.setdefault(event.topic, []).append((False, [event]))
        self._events.delete(number + event.place)
        for attachment in event.attachments:
            self._txn["attached"].delete(attachment.id + event.id)
        if is_app_stream(event.stream):
            period = period_of(event.clock)
            others = self._within(event.topic, period, u64(period.start), False)
            self.streams.lifted(number, event, others)

    def _place(self, events: Sequence[Event], known: dict[bytes, Known]) -> None:
        one = events[0]
        number = self.names.number(topic_name(topic := one.topic))
        keys = ext.keys_of(events, number)
        self._touch(topic, min(keys)[len(number) :])
        self._shifts.setdefault(topic, []).append((True, events))
        self._events.put_many(zip(keys, self._rows.encode(events), strict=True))
        for event in with_files(events):
            for attachment in event.attachments:
                self._txn["attached"].put(attachment.id + event.id, b"")
        if is_app_stream(one.stream):
            self.streams.placed(number, events)
        standing = Standing.ERASED if one.erased else Standing.LIVE
        for event, key in zip(events, keys, strict=True) if known else ():
            if (old := known.get(event.id)) and old[1:] != (standing, key[:-32]):
                self._return(event, old, standing, key[:-32])
        if new := [event for event in events if event.id not in known] if known else events:
            flags, ids = FIRST | GONE * one.erased | standing, [event.id for event in new]
            first = self._arrivals.add(ext.arrivals_of(new, flags, number))
            self._arrivals.index(ids, first)
            self._announce(first, new, first=True)
            self.arrived.append(Newcomers(first, topic, one.author, ids, [e.type for e in new]))

    def _return(self, event: Event, old: Known, standing: int, where: bytes) -> None:
        """Its id has been here before, and it now stands otherwise or elsewhere."""
        if old.standing == Standing.ERASED:
            standing = old.standing
        elif old.standing != standing:
            self._announce(self._arrive(event.id, GONE * event.erased), [event], first=False)
        self._arrivals.update(Known(old.number, standing, where))
