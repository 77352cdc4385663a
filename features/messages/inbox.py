"""Which messages have reached the owner, in what order, and which wait as requests.

A waiting message arrives anew when its author is accepted. A reader who follows the inbox by
cursor therefore sees it once, and misses none.
"""

from collections.abc import Iterator, Sequence
from functools import cache

from ...store import Channel, Event, Kind, Snapshot, Topic
from ...store.channels import Newcomers, is_app_stream
from ...store.database import Table, u64
from ..contacts import CONTACTS, Trust, trust_in
from .conversations import QUIET, STREAM

KINDS = (Kind.DIRECT, Kind.SELF, Kind.CHAT)


def _carries_messages(topic: Topic) -> bool:
    return topic.stream == STREAM and topic.channel[0] in KINDS


def is_message(event: Event) -> bool:
    return _carries_messages(event.topic)


def is_app_event(event: Event) -> bool:
    return is_app_stream(event.stream) and event.channel[0] not in (Kind.PUBLIC, Kind.CHAT)


class Inbox:
    def __init__(self, snapshot: Snapshot, me: str) -> None:
        self._snapshot, self._me = snapshot, me
        self._received = snapshot.records("inbox")

    def _held(self, author: str) -> Table:
        return self._snapshot.records("requests").under(author.encode())

    def record(self, arrived: Sequence[Newcomers]) -> None:
        @cache
        def trust(peer: str) -> Trust:
            return trust_in(self._snapshot, self._me, peer)

        def is_direct(peer: str) -> bool:
            return trust(peer) is Trust.DIRECT

        book, timeline = Topic(Channel.own(self._me).id, CONTACTS), self._snapshot.timeline
        changes = timeline.many(id for new in arrived if new.topic == book for id in new.ids)
        accepted = [
            peer for e in changes if e.type == "contact" and is_direct(peer := e.body["address"])
        ]
        for first, topic, author, ids, types in arrived:
            if not _carries_messages(topic) or author == self._me:
                continue
            numbered = zip(range(first, first + len(ids)), ids, types, strict=True)
            rows = [(n.to_bytes(8), id) for n, id, type in numbered if type not in QUIET]
            if topic.channel[0] != Kind.CHAT:
                # Behind any that wait, so that a peer's messages keep their order.
                waits = author in accepted or not is_direct(author)
                (self._held(author) if waits else self._received).put_many(rows)
            elif trust(author) is not Trust.BLOCKED:
                self._received.put_many(rows)
        for peer in accepted:
            held = self._held(peer)
            for key, id in list(held.scan()):
                renewed = self._snapshot.timeline.arrive_again(int.from_bytes(key), id)
                self._received.put(u64(renewed), id)
                held.delete(key)

    def shows(self, number: int, event: Event) -> bool:
        """Whether this is the arrival under which a message, sent or received, is listed."""
        if event.author == self._me:
            return number == self._snapshot.timeline.first_arrival(event.id)
        return self._received.get(u64(number)) is not None

    def holds(self, number: int, event: Event) -> bool:
        return self._held(event.author).get(u64(number)) is not None

    def received(self, after: int | None, *, reverse: bool = False) -> Iterator[tuple[int, Event]]:
        rows = self._received.after(None if after is None else u64(after), reverse=reverse)
        return self._live(rows)

    def waiting(self, author: str) -> Iterator[Event]:
        """Newest first."""
        return (event for _, event in self._live(self._held(author).scan(reverse=True)))

    def _live(self, rows: Iterator[tuple[bytes, bytes]]) -> Iterator[tuple[int, Event]]:
        for key, id in rows:
            if (event := self._snapshot.timeline.get(id)) and not event.erased:
                yield int.from_bytes(key), event
