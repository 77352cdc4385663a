"""The projections behind conversations, and how to read them.

Messages are counted per log. One that comes late sorts before what was already read, so a single
mark in the conversation would hide it; within one log, order of writing and of sorting agree.
"""

from collections.abc import Iterator, Mapping, Sequence
from itertools import islice
from typing import NamedTuple

from ....store import Channel, Event, Kind, Post, Projection, Snapshot, View
from ....store.database import u64
from ...contract import Hex, Stream, Table, TypedProjection, Value
from ...core.delivery import ACK, CHAT_STREAM, QUIET

MARKS = "kith.marks"
_PAGE, _LARGE = 30, 1 << 20
# Every message writes these rows, and typed tables would slow sending and syncing.
_MESSAGE = b"m"  # + place: its log, and that log's count of messages so far
_REPLY = b"r"  # + the id answered + place
_COUNT = b"n"  # + log: its count of messages, the newest one's place, its author
_NEWEST = b"t"  # + log: the place of its newest event that is not an ack, its author
_ACKED = b"a"  # + log: the place up to which the other side has acknowledged it


class Conversations(Projection):
    """Each conversation's messages and replies in order, with counts and acks by log."""

    name = "conversations"
    stream = CHAT_STREAM
    kinds = (Kind.SELF, Kind.DIRECT, Kind.CHAT)
    version = 2

    def fold(self, events: Sequence[Event], view: View) -> list[Event]:
        """Folds messages in bulk. Quiet events go to `apply`, whose rows suit any order."""
        counts: dict[bytes, int] = {}
        newest: dict[bytes, Event] = {}
        written = view.written
        for event in events:
            id, _, _, log, _, erased, clock, _, type, _, reply_to, _, _ = event
            if type not in QUIET:
                if log not in counts:
                    counts[log] = int.from_bytes((view.get(_COUNT + log) or b"")[:8])
                count = counts[log] = counts[log] + (not erased)
                place, newest[log] = clock.to_bytes(8) + id, event
                written[_MESSAGE + place] = log + count.to_bytes(8)
                if reply_to:
                    written[_REPLY + reply_to + place] = b""
        for log, event in newest.items():
            last = written[_NEWEST + log] = event.place + event.author.encode()
            written[_COUNT + log] = u64(counts[log]) + last
        return [event for event in events if event.type in QUIET]

    def apply(self, event: Event, view: View) -> None:
        if event.type != ACK:
            key, row = _NEWEST + event.log, event.place + event.author.encode()
        elif (received := view.answered(event)) and received.author != event.author:
            key, row = _ACKED + received.log, received.place
        else:
            return
        view.put(key, max(row, view.get(key) or b""))


class Read(Value):
    """Says up to which place each log's messages in a channel have been read."""

    channel: Hex
    places: dict[Hex, Hex]


READ_MARKS = Stream(MARKS, [Kind.SELF], {"read": Read})
# A place, by channel and log.
_READ_UP_TO = Table("read", bytes)


class ReadMarks(TypedProjection):
    """How far the owner has read each log of each conversation, on any of their devices."""

    name = "marks"
    events = READ_MARKS
    version = 2

    def update(self, event: Event, body: Read, view: View) -> None:
        marks = _READ_UP_TO(view)
        for log, place in body.places.items():
            key = bytes.fromhex(body.channel), bytes.fromhex(log)
            marks[key] = max(bytes.fromhex(place), marks.get(key) or b"")


class _Incoming(NamedTuple):
    log: bytes
    total: int
    newest: bytes
    mark: bytes


class ConversationReader:
    """Reads one conversation from one snapshot."""

    def __init__(self, snapshot: Snapshot, me: str, channel: bytes) -> None:
        self._snapshot, self._me, self._channel = snapshot, me, channel
        self._view = snapshot.view(Conversations, channel)

    def events(self, after: bytes | None = None, *, reverse: bool = False) -> Iterator[Event]:
        places = self._view.under(_MESSAGE).after(after, reverse=reverse)
        # A few at first, since bodies may be large and most readers stop after a page.
        most = 1
        while ids := [place[8:] for place, _ in islice(places, most)]:
            events = self._snapshot.timeline.many(ids)
            yield from events
            most = 1 if sum([len(e.content) for e in events]) > _LARGE else min(4 * most, _PAGE)

    def acknowledged(self, log: bytes) -> bytes:
        """The place up to which the other side has acknowledged a log's messages."""
        return self._view.get(_ACKED + log) or b""

    def unacknowledged(self) -> list[bytes]:
        """The id of the newest event of each of the peer's logs, where no ack covers it yet."""
        return [
            row[8:40]
            for log, row in self._view.under(_NEWEST).scan()
            if row[40:].decode() != self._me and row[:40] > self.acknowledged(log)
        ]

    def tree(self, root: bytes, void: Mapping[bytes, list[bytes]]) -> Iterator[tuple[bytes, int]]:
        """(id, depth), depth first. `void` has the places of void replies, by what they answer."""
        # A stack, since a chain of replies can be very long.
        stack = [(root, 0)]
        while stack:
            id, depth = stack.pop()
            yield id, depth
            replies = [*self._view.under(_REPLY + id).keys(), *void.get(id, ())]
            stack += [(place[8:], depth + 1) for place in sorted(replies, reverse=True)]

    def _incoming(self) -> list[_Incoming]:
        marks = _READ_UP_TO(self._snapshot.view(ReadMarks, Channel.own(self._me).id))
        return [
            _Incoming(
                log, int.from_bytes(row[:8]), row[8:48], marks.get((self._channel, log)) or b""
            )
            for log, row in self._view.under(_COUNT).scan()
            if row[48:].decode() != self._me
        ]

    def unread_count(self) -> int:
        unread = 0
        for log, total, newest, mark in self._incoming():
            if mark < newest:
                rows = self._view.under(_MESSAGE).scan(mark, reverse=True) if mark else ()
                read = next((row[32:] for _, row in rows if row[:32] == log), b"")
                unread += total - int.from_bytes(read)
        return unread

    def unread(self, after: bytes | None, *, reverse: bool) -> Iterator[Event]:
        marks = {each.log: each.mark for each in self._incoming() if each.mark < each.newest}
        if not marks:
            return
        oldest = min(marks.values())
        for event in self.events(after if reverse else max(oldest, after or b""), reverse=reverse):
            if event.place <= oldest:
                return
            if not event.erased and event.place > marks.get(event.log, event.place):
                yield event

    def marking(self, up_to: bytes | None) -> list[Post]:
        """The event that marks messages as read, if any are not."""
        places = {
            each.log.hex(): place.hex()
            for each in self._incoming()
            if (place := min(each.newest, up_to or each.newest)) > each.mark
        }
        read = Read(channel=self._channel.hex(), places=places)
        return [READ_MARKS.post(Channel.own(self._me), read)] if places else []
