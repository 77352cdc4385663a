"""Which messages have reached the owner, in what order, and which wait as requests.

A waiting message arrives anew when its author is accepted, or it is released. A reader who follows
the inbox by cursor therefore sees it once, and misses none.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import cache
from typing import Any

from ....store import Channel, Event, Kind, Post, Snapshot
from ....store.channels import Newcomers
from ....store.database import Table, u64
from ...contract import Digest, Stream
from ...core.contacts import CONTACTS, Change, Record, Trust, record_in
from ...core.delivery import QUIET, carries_messages
from ...core.policy import Action, allows

# The body is the id of the message that is let in.
_MessageId: Any = Digest
RELEASES = Stream[str]("kith.releases", [Kind.SELF], {"release": _MessageId}, version=2)

Rows = list[tuple[bytes, bytes]]  # arrival numbers and ids


def release(me: str, id: str) -> Post:
    """The event that lets one waiting message into the inbox."""
    return RELEASES.post(Channel.own(me), id, type="release")


class Inbox:
    """The records of received and waiting messages, in one snapshot."""

    def __init__(self, snapshot: Snapshot, me: str) -> None:
        self._snapshot, self._me = snapshot, me
        self._received = snapshot.records("inbox")

    def _held(self, author: str) -> Table:
        return self._snapshot.records("requests").under(author.encode())

    def record(
        self, arrived: Sequence[Newcomers], is_refused: Callable[[Snapshot, bytes], bool]
    ) -> Rows:
        """File new messages. Returns those that reached the owner outside rooms, their own too."""
        snapshot, timeline, own = self._snapshot, self._snapshot.timeline, Channel.own(self._me).id

        @cache
        def record(peer: str) -> Record:
            return record_in(snapshot, self._me, peer)

        def changes(stream: str) -> list[Event]:
            return timeline.many(
                i for new in arrived if new.topic == (own, stream) for i in new.ids
            )

        edits = (event for event in changes(CONTACTS) if event.type == "contact")
        changed = [Change.model_validate(event.body).address for event in edits]
        accepted = [peer for peer in changed if allows(record(peer), Action.MESSAGE)]
        released, reached = snapshot.records("released"), Rows()
        for first, topic, author, ids, types in arrived:
            if not carries_messages(topic) or (author == self._me and topic.channel != own):
                continue
            numbered = zip(range(first, first + len(ids)), ids, types, strict=True)
            rows = [(n.to_bytes(8), id) for n, id, type in numbered if type not in QUIET]
            if topic.channel == own:
                reached += rows
            elif topic.channel[0] == Kind.CHAT:
                if record(author).trust is not Trust.BLOCKED:
                    self._received.put_many(rows)
            # Behind any that wait, so that a peer's messages keep their order.
            elif author in accepted or not allows(record(author), Action.MESSAGE):
                self._held(author).put_many(rows)
                # Another device may have released them before they came here.
                reached += self._let_in(author, [row for row in rows if released.get(row[1])])
            else:
                self._received.put_many(rows)
                reached += rows
        for id in (bytes.fromhex(RELEASES.decode(each)) for each in changes(RELEASES.name)):
            released.put(id, b"+")
            number = timeline.first_arrival(id)
            if (event := timeline.get(id)) and self.holds(number, event):
                reached += self._let_in(event.author, [(u64(number), id)])
        for peer in accepted:
            held = self._held(peer).scan()
            reached += self._let_in(peer, [r for r in held if not is_refused(snapshot, r[1])])
        return reached

    def _let_in(self, author: str, held: Rows) -> Rows:
        timeline = self._snapshot.timeline
        rows = [(u64(timeline.arrive_again(int.from_bytes(key), id)), id) for key, id in held]
        self._received.put_many(rows)
        for key, _ in held:
            self._held(author).delete(key)
        return rows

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

    def numbers_before(self, number: int | None) -> Iterator[tuple[int, bytes]]:
        """The arrivals of received messages with their ids, the latest first."""
        rows = self._received.after(None if number is None else u64(number), reverse=True)
        return ((int.from_bytes(key), id) for key, id in rows)

    def has_gap(self, after: int) -> bool:
        """Whether a message that arrived after this number is no longer in the timeline."""
        rows = self._received.after(u64(after))
        return any(self._snapshot.timeline.get(id) is None for _, id in rows)

    def waiting(self, author: str) -> Iterator[Event]:
        """An author's messages that wait to be let in, newest first."""
        return (event for _, event in self._live(self._held(author).scan(reverse=True)))

    def _live(self, rows: Iterator[tuple[bytes, bytes]]) -> Iterator[tuple[int, Event]]:
        for key, id in rows:
            if (event := self._snapshot.timeline.get(id)) and not event.erased:
                yield int.from_bytes(key), event
