"""Which messages have reached the owner, in what order, and which wait as requests.

A waiting message arrives anew when its author is accepted. A reader who follows the inbox by
cursor therefore sees it once, and misses none.
"""

from collections.abc import Iterator, Sequence
from functools import cache

from ...store import Event, Kind, Snapshot
from ...store.database import Table, u64
from ..contacts import CONTACTS, Trust, trust_in
from .conversations import QUIET, STREAM


def is_message(event: Event) -> bool:
    return event.stream == STREAM and event.channel[0] in (Kind.DIRECT, Kind.SELF)


class Inbox:
    def __init__(self, snapshot: Snapshot, me: str) -> None:
        self._snapshot, self._me = snapshot, me
        self._received = snapshot.records("inbox")

    def _held(self, author: str) -> Table:
        return self._snapshot.records("requests").under(author.encode())

    def record(self, arrived: Sequence[tuple[int, Event]]) -> None:
        @cache
        def is_direct(peer: str) -> bool:
            return trust_in(self._snapshot, self._me, peer) is Trust.DIRECT

        accepted: list[str] = []
        for _, event in arrived:
            if (
                event.stream == CONTACTS
                and event.type == "contact"
                and event.channel[0] == Kind.SELF
            ):
                accepted += filter(is_direct, [event.body["address"]])
        for number, event in arrived:
            if is_message(event) and event.author != self._me and event.type not in QUIET:
                # Behind any that wait, so that a peer's messages keep their order.
                waits = event.author in accepted or not is_direct(event.author)
                (self._held(event.author) if waits else self._received).put(u64(number), event.id)
        for peer in accepted:
            held = self._held(peer)
            for key, id in list(held.scan()):
                renewed = self._snapshot.timeline.arrive_again(int.from_bytes(key), id)
                self._received.put(u64(renewed), id)
                held.delete(key)

    def has(self, number: int) -> bool:
        return self._received.get(u64(number)) is not None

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
