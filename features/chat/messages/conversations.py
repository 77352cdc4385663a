"""The projections behind conversations, and how to read them.

Messages are counted per log. One that comes late sorts before what was already read, so a single
mark in the conversation would hide it; within one log, order of writing and of sorting agree.

Each row belongs to one event or is a count, so a late or erased message replays no other. A log's
messages are counted by spans of the clock, of three lengths. A few of those counts add up to the
unread ones, and the last of them says where to look for the newest.
"""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from itertools import islice
from typing import NamedTuple

from ....store import Channel, Event, Kind, Post, Projection, Snapshot, Topic, View
from ...contract import Hex, Stream, Table, TypedProjection, Value
from ...core.delivery import ACK, CHAT_STREAM, QUIET

MARKS = "kith.marks"
_PAGE, _LARGE = 30, 1 << 20
# Every message writes these rows, and typed tables would slow sending and syncing.
_MESSAGE = b"m"  # + place: its log, and whether it is not erased
_REPLY = b"r"  # + the id answered + place
_LOG = b"n"  # + log: its count of events that are not acks, and its author
_SPAN = b"s"  # + log + a length + that much of a clock: its count of messages, as `_ONE` adds up
_QUIET = b"q"  # + log + place, of a quiet event that is not an ack
_ACK = b"k"  # + the id answered + place: the key of its row under `_ACKED`, if it has one
_ACKED = b"a"  # + log + the place of an event that the other side has acknowledged + the ack's id
# How many bytes of a clock name a span: 13 days, 17 seconds and a quarter of a millisecond.
_SPANS = (3, 5, 7)
# A span's count has all of its messages in the upper half, and in the lower those not erased.
_ONE = 1 << 32
_LIVE, _ERASED = b"\1", b"\0"


def _add(view: View, key: bytes, amount: int, rest: bytes = b"") -> None:
    count = int.from_bytes((view.get(key) or b"")[:8]) + amount
    view.written[key] = count.to_bytes(8) + rest if count else None


class Conversations(Projection):
    """Each conversation's messages and replies in order, with counts and acks by log."""

    name = "conversations"
    stream = CHAT_STREAM
    kinds = (Kind.SELF, Kind.DIRECT, Kind.CHAT)
    version = 3
    commutes = True

    def fold(self, events: Sequence[Event], view: View) -> list[Event]:
        """Folds all but acks in bulk."""
        self._count(events, view, 1)
        return [event for event in events if event.type == ACK]

    def _count(self, events: Sequence[Event], view: View, times: int) -> None:
        """`times` is 1 to add their rows, and -1 to take them back."""
        written, empty = view.written, b"" if times > 0 else None
        logs: dict[tuple[bytes, str], int] = {}
        shortest: dict[tuple[bytes, int], int] = {}
        for id, _, author, log, _, erased, clock, _, type, _, reply_to, _, _ in events:
            if type == ACK:
                continue
            place = clock.to_bytes(8) + id
            logs[log, author] = logs.get((log, author), 0) + times
            if type in QUIET:
                written[_QUIET + log + place] = empty
                continue
            written[_MESSAGE + place] = log + (_ERASED if erased else _LIVE) if times > 0 else None
            if reply_to:
                written[_REPLY + reply_to + place] = empty
            span = log, clock >> 8
            shortest[span] = shortest.get(span, 0) + _ONE + (not erased)
        spans = Counter[bytes]()
        for (log, start), count in shortest.items():
            for length in _SPANS:
                spans[_spans(log, length) + start.to_bytes(7)[:length]] += count
        for key, count in spans.items():
            _add(view, key, times * count)
        for (log, author), count in logs.items():
            _add(view, _LOG + log, count, author.encode())

    def apply(self, event: Event, view: View) -> None:
        """Of an ack."""
        received, key = view.answered(event), b""
        if received and received.author != event.author:
            view.written[key := _ACKED + received.log + received.place + event.id] = b""
        if event.reply_to:
            view.written[_ACK + event.reply_to + event.place] = key

    def withdraw(self, events: Sequence[Event], view: View) -> None:
        self._count(events, view, -1)
        for event in events:
            if event.type == ACK and event.reply_to:
                _forget_ack(view, _ACK + event.reply_to + event.place)

    def mend(self, events: Sequence[Event], view: View) -> None:
        """Acks may have come before these events, or have lost them."""
        for event in events if any(view.stored(_ACK)) else ():
            for key, _ in view.stored(_ACK + event.id):
                _forget_ack(view, key)
                for ack in view.timeline.many([key[-32:]]):
                    self.apply(ack, view)


def _spans(log: bytes, length: int) -> bytes:
    return _SPAN + log + length.to_bytes()


def _forget_ack(view: View, key: bytes) -> None:
    if acked := view.get(key):
        view.written[acked] = None
    view.written[key] = None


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
    newest: bytes
    mark: bytes


class ConversationReader:
    """Reads one conversation from one snapshot."""

    def __init__(self, snapshot: Snapshot, me: str, channel: bytes) -> None:
        self._snapshot, self._me, self._channel = snapshot, me, channel
        self._view = snapshot.view(Conversations, channel)

    def events(self, after: bytes | None = None, *, reverse: bool = False) -> Iterator[Event]:
        rows = self._view.under(_MESSAGE).after(after, reverse=reverse)
        timeline, topic = self._snapshot.timeline, Topic(self._channel, CHAT_STREAM)
        # A few at first, since bodies may be large and most readers stop after a page.
        most = 1
        while places := [place for place, _ in islice(rows, most)]:
            events = timeline.at(topic, places)
            yield from events
            most = 1 if sum([len(e.content) for e in events]) > _LARGE else min(4 * most, _PAGE)

    def acknowledged(self, log: bytes) -> bytes:
        """The place up to which the other side has acknowledged a log's messages."""
        row = self._view.under(_ACKED + log).last()
        return row[0][:40] if row else b""

    def _peers_logs(self) -> list[bytes]:
        return [log for log, row in self._view.under(_LOG).scan() if row[8:].decode() != self._me]

    def _newest_message(self, log: bytes) -> bytes:
        if (span := self._view.under(_spans(log, _SPANS[-1])).last()) is None:
            return b""
        rows = self._view.under(_MESSAGE + span[0]).scan(reverse=True)
        return span[0] + next(rest for rest, row in rows if row.startswith(log))

    def _newest_event(self, log: bytes) -> bytes:
        """Acks aside."""
        quiet = self._view.under(_QUIET + log).last()
        return max(self._newest_message(log), quiet[0] if quiet else b"")

    def unacknowledged(self) -> list[bytes]:
        """The id of the newest event of each of the peer's logs, where no ack covers it yet."""
        newest = ((log, self._newest_event(log)) for log in self._peers_logs())
        return [place[8:] for log, place in newest if place > self.acknowledged(log)]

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
            _Incoming(log, self._newest_message(log), marks.get((self._channel, log)) or b"")
            for log in self._peers_logs()
        ]

    def unread_count(self) -> int:
        incoming = self._incoming()
        return sum(self._count_after(log, mark) for log, newest, mark in incoming if mark < newest)

    def _count_after(self, log: bytes, mark: bytes) -> int:
        """Of each length, the later spans within the longer one that has the mark."""
        count, within, mark = 0, 0, mark.ljust(40, b"\0")
        for length in _SPANS:
            spans = self._view.under(_spans(log, length) + mark[:within]).after(mark[within:length])
            count, within = count + sum(int.from_bytes(row) % _ONE for _, row in spans), length
        rest = self._view.under(_MESSAGE + mark[:within]).after(mark[within:])
        return count + sum(row == log + _LIVE for _, row in rest)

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
