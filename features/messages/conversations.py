"""The projections behind conversations, and how to read them.

Messages are counted per log. One that comes late sorts before what was already read, so a single
mark in the conversation would hide it; within one log, order of writing and of sorting agree.
"""

from collections.abc import Iterator
from typing import NamedTuple

from ...store import Channel, Event, Kind, Post, Projection, Snapshot, View
from ...store.database import u64
from ..pages import Value

STREAM = ""
MARKS = "kith.marks"
ACK = "ack"
PRESENCE = "presence"
# Carried like any message, but left out of conversations and the inbox.
QUIET = (ACK, PRESENCE)

_MESSAGE = b"m"  # + place: its log, and that log's count of messages so far
_REPLY = b"r"  # + the id answered + place
_COUNT = b"n"  # + log: its count of messages, the newest one's place, its author
_NEWEST = b"t"  # + log: the place of its newest event that is not an ack, its author
_ACKED = b"a"  # + log: the place up to which the other side has acknowledged it


class Conversations(Projection):
    name = "conversations"
    stream = STREAM
    kinds = (Kind.SELF, Kind.DIRECT, Kind.CHAT)

    def apply(self, event: Event, view: View) -> None:
        if event.type == ACK:
            received = view.answered(event)
            if received and received.author != event.author:
                key = _ACKED + received.log
                view.put(key, max(received.place, view.get(key) or b""))
            return
        place, author = event.place, event.author.encode()
        view.put(_NEWEST + event.log, place + author)
        if event.type != PRESENCE:
            count = u64(
                int.from_bytes((view.get(_COUNT + event.log) or b"")[:8]) + (not event.erased)
            )
            view.put(_COUNT + event.log, count + place + author)
            view.put(_MESSAGE + place, event.log + count)
            if event.reply_to:
                view.put(_REPLY + event.reply_to + place, b"")


class Read(Value):
    channel: str
    places: dict[str, str]  # by log


class Marks(Projection):
    name = "marks"
    stream = MARKS
    kinds = (Kind.SELF,)

    def apply(self, event: Event, view: View) -> None:
        read = Read.model_validate(event.body)
        for log, place in read.places.items():
            key = bytes.fromhex(read.channel + log)
            view.put(key, max(bytes.fromhex(place), view.get(key) or b""))


class _Incoming(NamedTuple):
    log: bytes
    total: int
    newest: bytes
    mark: bytes


class Reader:
    """One conversation in one snapshot."""

    def __init__(self, snapshot: Snapshot, me: str, channel: bytes) -> None:
        self._snapshot, self._me, self._channel = snapshot, me, channel
        self._view = snapshot.view(Conversations, channel)

    def events(self, after: bytes | None = None, *, reverse: bool = False) -> Iterator[Event]:
        for place, _ in self._view.under(_MESSAGE).after(after, reverse=reverse):
            if event := self._snapshot.timeline.get(place[8:]):
                yield event

    def is_acknowledged(self, event: Event) -> bool:
        return event.place <= (self._view.get(_ACKED + event.log) or b"")

    def unacknowledged(self) -> list[bytes]:
        """The id of the newest event of each of the peer's logs, where no ack covers it yet."""
        return [
            row[8:40]
            for log, row in self._view.under(_NEWEST).scan()
            if row[40:].decode() != self._me and row[:40] > (self._view.get(_ACKED + log) or b"")
        ]

    def tree(self, root: bytes) -> Iterator[tuple[bytes, int]]:
        """(id, depth), depth first. A stack, since a chain of replies can be very long."""
        stack = [(root, 0)]
        while stack:
            id, depth = stack.pop()
            yield id, depth
            replies = self._view.under(_REPLY + id).scan(reverse=True)
            stack += [(place[8:], depth + 1) for place, _ in replies]

    def _incoming(self) -> list[_Incoming]:
        marks = self._snapshot.view(Marks, Channel.own(self._me).id).under(self._channel)
        return [
            _Incoming(log, int.from_bytes(row[:8]), row[8:48], marks.get(log) or b"")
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
        return [Post(Channel.own(self._me), MARKS, "read", read.model_dump())] if places else []
