"""Reading conversations and threads, and marking them as read."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import chain, dropwhile, islice
from operator import attrgetter

from ....base.errors import Invalid
from ....store import Event, Snapshot, Store, Topic
from ....store.channels import Role, is_room, room_of
from ....store.database import u64
from ....store.void import VoidEntry
from ...contract import AGENT, OWNER, Service, operation
from ...contract.pages import (
    DEFAULT_LIMIT,
    After,
    Limit,
    Order,
    Page,
    is_descending,
    paged,
    pinned_cursor,
    place_cursor,
)
from ...core.cuts import is_writing
from ...core.delivery import CHAT_STREAM, QUIET, Deliveries, Message
from ...core.places import Place, PlaceName, Places
from .conversations import ConversationReader
from .values import Conversation, Reply, ReplyTree, Unread

# Clocks may differ by this much before one is taken to be wrong.
_SKEW_MS = 5 * 60_000
_EARLIER_ARRIVALS = 64


def _recency(snapshot: Snapshot, event: Event, now_ms: int) -> bytes:
    """How recent a message is, for an order of conversations that no wrong clock can hijack.

    Sorts as a place does. One that is dated ahead comes just after what arrived before it.
    """
    latest, timeline = now_ms + _SKEW_MS, snapshot.timeline
    if event.clock // 1000 <= latest:
        return event.place
    if event.sent_at <= latest:
        return u64(event.sent_at * 1000) + event.id
    number = timeline.first_arrival(event.id)
    before = islice(timeline.arrivals(number, reverse=True), _EARLIER_ARRIVALS)
    dates = [each.sent_at for each in timeline.many(arrival.id for arrival in before)]
    # With no date to go by, the arrival number at least keeps such messages in order.
    return (
        u64(max((1000 * date + 999 for date in dates if date <= latest), default=number)) + event.id
    )


def by_place(events: Iterable[Event]) -> Iterator[tuple[str, Event]]:
    return ((event.place.hex(), event) for event in events)


def page_of_messages(
    deliveries: Deliveries, snapshot: Snapshot, rows: Iterable[tuple[str, Event]], limit: int
) -> Page[Message]:
    """The first of the (cursor, event) rows, as messages."""
    events, cursor = paged(rows, limit, lambda event: len(event.content))
    return Page(items=deliveries.present(snapshot, events), next=cursor)


@dataclass(eq=False)
class MessageHistory(Service):
    """Conversations and threads. Each answer comes from one snapshot."""

    part = "messages"

    store: Store
    places: Places
    deliveries: Deliveries

    def _reader(self, snapshot: Snapshot, place: Place) -> ConversationReader:
        return ConversationReader(snapshot, self.store.me, place.chat.id)

    def _listed(
        self, snapshot: Snapshot, place: Place, after: bytes | None = None, *, reverse: bool
    ) -> Iterator[Event]:
        """A conversation's messages, with the void ones that are shown here."""
        counting = self._reader(snapshot, place).events(after, reverse=reverse)
        topic = Topic(place.chat.id, CHAT_STREAM)
        events = self.store.void.among(snapshot, topic, counting, after, reverse=reverse)
        return (event for event in events if event.type not in QUIET)

    @operation("GET /conversations/{address}/messages", OWNER | AGENT, id="conversation")
    def conversation(
        self,
        peer: PlaceName,
        *,
        order: Order = "asc",
        unread: bool = False,
        after: After = None,
        limit: Limit = DEFAULT_LIMIT,
    ) -> Page[Message]:
        """The messages with a peer or in a room, in the order that every member sees.

        Acks and presence are left out. An erased message keeps its place, with no body. So does a
        void one that was shown here or is one's own, and it is never unread.
        """
        where, place = self.places.get(peer), place_cursor(after)
        reverse = is_descending(order)
        with self.store.read() as snapshot:
            if unread:
                events = self._reader(snapshot, where).unread(place, reverse=reverse)
            else:
                events = self._listed(snapshot, where, place, reverse=reverse)
            return page_of_messages(self.deliveries, snapshot, by_place(events), limit)

    @operation("GET /conversations", OWNER, id="list_conversations")
    def conversations(
        self, *, after: After = None, limit: Limit = DEFAULT_LIMIT
    ) -> Page[Conversation]:
        """Each conversation with its last message and its unread count, the most recent first.

        Later pages keep the order that there was at the first.
        """
        self.deliveries.check_shown()
        with self.store.read() as snapshot:
            timeline, now_ms = snapshot.timeline, self.store.now_ns() // 1_000_000
            end, before = (timeline.last_arrival, None) if after is None else pinned_cursor(after)
            ranked: dict[bytes, tuple[Place, Event]] = {}
            for place in self.places.trusted():
                events = self._listed(snapshot, place, reverse=True)
                if last := next(events, None):
                    then = (e for e in chain([last], events) if timeline.first_arrival(e.id) <= end)
                    rank = (event := next(then, None)) and _recency(snapshot, event, now_ms)
                    if rank and (before is None or rank < before):
                        ranked[rank] = place, last
            rows = ((f"{end}.{at.hex()}", ranked[at]) for at in sorted(ranked, reverse=True))
            found, cursor = paged(rows, limit, lambda row: len(row[1].content))
            items = [
                Conversation(
                    peer=place.id,
                    alias=place.label,
                    unread=self._reader(snapshot, place).unread_count(),
                    last=self.deliveries.present(snapshot, [last])[0],
                )
                for place, last in found
            ]
        return Page(items=items, next=cursor)

    @operation("GET /threads/{id}", OWNER, id="thread")
    def thread(self, id: str, *, after: After = None, limit: Limit = DEFAULT_LIMIT) -> ReplyTree:
        """The whole reply tree that a message is part of, depth first."""
        with self.store.read() as snapshot:
            get, root = partial(self.store.void.get, snapshot), self.deliveries.find(snapshot, id)
            while (parent := root.reply_to and get(root.reply_to)) and parent.topic == root.topic:
                root = parent
            self.deliveries.check_shown([root.channel])
            void = self.store.void.replies(snapshot, root.topic)
            tree = ConversationReader(snapshot, self.store.me, root.channel).tree(root.id, void)
            if after is not None:
                tree = dropwhile(lambda node: node[0].hex() != after, tree)
                if next(tree, None) is None:
                    raise Invalid("that cursor is not from this thread: start again without one")
            found = ((event, depth) for i, depth in tree if (event := get(i)))
            rows = (
                (node[0].id.hex(), node)
                for node in found
                if node[0].type not in QUIET or not node[1]
            )
            nodes, cursor = paged(rows, limit, lambda node: len(node[0].content))
            messages = self.deliveries.present(snapshot, (event for event, _ in nodes))
        items = [
            Reply(**dict(m), depth=depth) for m, (_, depth) in zip(messages, nodes, strict=True)
        ]
        return ReplyTree(root=root.id.hex(), items=items, next=cursor)

    @operation("GET /void", OWNER, id="list_void")
    def void(
        self, peer: PlaceName | None = None, *, after: After = None, limit: Limit = DEFAULT_LIMIT
    ) -> Page[Message]:
        """The messages, events and posts that a removal or a revocation has cut off, oldest first.

        They are one's own, those that were shown here, and those that one could accept.
        """
        void, start = self.store.void, place_cursor(after) or b""
        where = None if peer is None else self.places.get(peer)

        def may_read(entry: VoidEntry) -> bool:
            roster = is_room(entry.run.channel) and snapshot.roster(room_of(entry.run.channel))
            is_admin = bool(roster and (roster.role(self.store.me) or 0) >= Role.ADMIN)
            return is_admin or void.is_readable(snapshot, entry)

        with self.store.read() as snapshot:
            channels = {where.chat.id, where.streams.id} if where else void.channels(snapshot)
            held = (each for channel in channels for each in void.held(snapshot, channel))
            rest = sorted((each for each in held if each.place > start), key=attrgetter("place"))
            events = void.events(snapshot, filter(may_read, filter(is_writing, rest)))
            return page_of_messages(self.deliveries, snapshot, by_place(events), limit)

    @operation("POST /conversations/{address}/read", OWNER, own_route=True, wrapped=Unread)
    async def mark_read(self, peer: PlaceName, *, up_to: str | None = None) -> int:
        """Mark a conversation as read, or its messages up to one. Returns how many stay unread.

        The peer is not told.
        """
        place = self.places.get(peer)
        with self.store.read() as snapshot:
            last = None if up_to is None else self.deliveries.find(snapshot, up_to)
            if last and last.channel != place.chat.id:
                raise Invalid("that message is in another conversation")
            posts = self._reader(snapshot, place).marking(last.place if last else None)
        await self.store.write(*posts)
        with self.store.read() as snapshot:
            return self._reader(snapshot, place).unread_count()
