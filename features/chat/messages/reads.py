"""Every question that can be asked about messages. Each is answered from one snapshot."""

from collections.abc import AsyncIterator, Iterable, Iterator
from functools import partial
from itertools import chain, dropwhile, islice
from operator import attrgetter

import trio

from ....base.errors import Invalid
from ....store import Event, Snapshot, Store, Topic
from ....store.channels import Role, is_room, room_of
from ....store.void import VoidEntry
from ...contract import (
    DEFAULT_LIMIT,
    MAX_LIMIT,
    Order,
    Page,
    find,
    is_descending,
    number_cursor,
    page_of,
    paged,
    pinned_cursor,
    place_cursor,
)
from ...core.contacts import Contacts, Trust, has_greeted
from ...core.cuts import is_writing
from ...core.delivery import CHAT_STREAM, QUIET, Deliveries, Message, is_message, no_message
from ...core.news import News
from ...core.places import Place, PlaceName, Places
from .conversations import Reader
from .inbox import Inbox
from .recency import recency
from .search import Search
from .values import Conversation, Reply, ReplyTree, Request

_SHOWN_PER_REQUEST = 20


def _size(event: Event) -> int:
    return len(event.content)


class Reads:
    def __init__(
        self, store: Store, contacts: Contacts, places: Places, news: News, deliveries: Deliveries
    ) -> None:
        self._places, self._deliveries = places, deliveries
        self._store, self._contacts, self._news, self._me = store, contacts, news, store.me
        self._search = Search(store)

    def _reader(self, snapshot: Snapshot, place: Place) -> Reader:
        return Reader(snapshot, self._me, place.chat.id)

    def _listed(
        self, snapshot: Snapshot, place: Place, after: bytes | None = None, *, reverse: bool
    ) -> Iterator[Event]:
        """A conversation's messages, with the void ones that are shown here."""
        counting = self._reader(snapshot, place).events(after, reverse=reverse)
        topic = Topic(place.chat.id, CHAT_STREAM)
        events = self._store.void.among(snapshot, topic, counting, after, reverse=reverse)
        return (event for event in events if event.type not in QUIET)

    def _page(
        self, snapshot: Snapshot, rows: Iterable[tuple[str, Event]], limit: int
    ) -> Page[Message]:
        events, cursor = paged(rows, limit, _size)
        return Page(items=self._deliveries.present(snapshot, events), next=cursor)

    def event(self, id: str) -> Event:
        """A message that counts, and so may be acted on."""
        with self._store.read() as snapshot:
            if found := find(snapshot, id, is_message):
                return found
        raise no_message(id)

    def get(self, id: str) -> Message:
        return self._deliveries.get(id)

    def conversation(
        self,
        peer: PlaceName,
        *,
        order: Order = "asc",
        unread: bool = False,
        after: str | None = None,
        limit: int = DEFAULT_LIMIT,
    ) -> Page[Message]:
        """In the order that every member sees. An erased message keeps its place, with no body.

        So does a void one that was shown here, or is one's own. It is never unread.
        """
        where, place = self._places.get(peer), place_cursor(after)
        reverse = is_descending(order)
        with self._store.read() as snapshot:
            if unread:
                events = self._reader(snapshot, where).unread(place, reverse=reverse)
            else:
                events = self._listed(snapshot, where, place, reverse=reverse)
            return self._page(snapshot, ((event.place.hex(), event) for event in events), limit)

    def conversations(
        self, *, after: str | None = None, limit: int = DEFAULT_LIMIT
    ) -> Page[Conversation]:
        """With direct contacts, in rooms and with oneself, the most recent first.

        Later pages keep the order that there was at the first.
        """
        self._deliveries.check_shown()
        with self._store.read() as snapshot:
            timeline, now_ms = snapshot.timeline, self._store.now_ns() // 1_000_000
            end, before = (timeline.last_arrival, None) if after is None else pinned_cursor(after)
            ranked: dict[bytes, tuple[Place, Event]] = {}
            for place in self._places.trusted():
                events = self._listed(snapshot, place, reverse=True)
                if last := next(events, None):
                    then = (e for e in chain([last], events) if timeline.first_arrival(e.id) <= end)
                    rank = (event := next(then, None)) and recency(snapshot, event, now_ms)
                    if rank and (before is None or rank < before):
                        ranked[rank] = place, last
            rows = ((f"{end}.{at.hex()}", ranked[at]) for at in sorted(ranked, reverse=True))
            found, cursor = paged(rows, limit, lambda row: _size(row[1]))
            items = [
                Conversation(
                    peer=place.id,
                    alias=place.label,
                    unread=self._reader(snapshot, place).unread_count(),
                    last=self._deliveries.present(snapshot, [last])[0],
                )
                for place, last in found
            ]
        return Page(items=items, next=cursor)

    def recent(self, *, after: str | None = None, limit: int = DEFAULT_LIMIT) -> Page[Message]:
        """Sent and received, the latest to have come here first."""
        self._deliveries.check_shown()

        def rows(snapshot: Snapshot) -> Iterator[tuple[str, Event]]:
            inbox, start = (
                Inbox(snapshot, self._me),
                None if after is None else number_cursor(after),
            )
            for number, id, _ in snapshot.timeline.arrivals(start, reverse=True):
                event = self._store.void.get(snapshot, id)
                listed = (
                    event and is_message(event) and not event.erased and event.type not in QUIET
                )
                if event and listed and inbox.shows(number, event):
                    yield str(number), event

        with self._store.read() as snapshot:
            return self._page(snapshot, rows(snapshot), limit)

    def thread(self, id: str, *, after: str | None = None, limit: int = DEFAULT_LIMIT) -> ReplyTree:
        """The whole reply tree that a message is part of."""
        with self._store.read() as snapshot:
            get, root = partial(self._store.void.get, snapshot), self._deliveries.find(snapshot, id)
            while (parent := root.reply_to and get(root.reply_to)) and parent.topic == root.topic:
                root = parent
            self._deliveries.check_shown([root.channel])
            void = self._store.void.replies(snapshot, root.topic)
            tree = Reader(snapshot, self._me, root.channel).tree(root.id, void)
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
            nodes, cursor = paged(rows, limit, lambda node: _size(node[0]))
            messages = self._deliveries.present(snapshot, (event for event, _ in nodes))
        items = [
            Reply(**dict(m), depth=depth) for m, (_, depth) in zip(messages, nodes, strict=True)
        ]
        return ReplyTree(root=root.id.hex(), items=items, next=cursor)

    def void(
        self, peer: PlaceName | None = None, *, after: str | None = None, limit: int = DEFAULT_LIMIT
    ) -> Page[Message]:
        """Void messages, events and posts, oldest first.

        They are one's own, those that were shown here, and those that one could accept.
        """
        void, start = self._store.void, place_cursor(after) or b""
        where = None if peer is None else self._places.get(peer)

        def may_read(entry: VoidEntry) -> bool:
            roster = is_room(entry.run.channel) and snapshot.roster(room_of(entry.run.channel))
            is_admin = bool(roster and (roster.role(self._me) or 0) >= Role.ADMIN)
            return is_admin or void.is_readable(snapshot, entry)

        with self._store.read() as snapshot:
            channels = {where.chat.id, where.streams.id} if where else void.channels(snapshot)
            held = (each for channel in channels for each in void.held(snapshot, channel))
            rest = sorted((each for each in held if each.place > start), key=attrgetter("place"))
            events = void.events(snapshot, filter(may_read, filter(is_writing, rest)))
            return self._page(snapshot, ((event.place.hex(), event) for event in events), limit)

    async def inbox(
        self, *, after: str | None = None, limit: int = DEFAULT_LIMIT, wait: float = 0
    ) -> Page[Message]:
        """From direct contacts and rooms, in order of arrival. `next` is where to go on from."""
        position = self._news.position(after or "0")
        with trio.move_on_after(wait):
            await self._store.engine.stepped.until(lambda: self._inbox(position, 1).items)
        return self._inbox(position, limit)

    def _inbox(self, position: int, limit: int) -> Page[Message]:
        with self._store.read() as snapshot:
            inbox = Inbox(snapshot, self._me)
            # Or the reader's cursor would pass for good a message that damage hides.
            if self._store.logs.damage and inbox.has_gap(position):
                self._deliveries.check_shown()
            rows = ((str(n), event) for n, event in inbox.received(position))
            page = self._page(snapshot, rows, limit)
            return Page(items=page.items, next=page.next or str(snapshot.timeline.last_arrival))

    async def follow(self, after: str | None = None) -> AsyncIterator[Message]:
        """The inbox as it grows, by default from when the node was opened."""
        after = self._news.opened if after is None else after
        while True:
            page = await self.inbox(after=after, wait=float("inf"))
            for message in page.items:
                yield message
            after = page.next

    def requests(self, *, after: str | None = None, limit: int = DEFAULT_LIMIT) -> Page[Request]:
        """Strangers who have written or are introduced, and lower tiers whose messages wait."""
        self._deliveries.check_shown()
        people = self._contacts.people
        with self._store.read() as snapshot:
            inbox = Inbox(snapshot, self._me)
            lower = [
                peer
                for peer, record in people.records.items()
                if record.trust in (Trust.PUBLIC, Trust.REFERRED) and any(inbox.waiting(peer))
            ]
            lower += [
                peer
                for peer in people.acquaintances
                if any(inbox.waiting(peer)) or has_greeted(snapshot, peer, self._me)
            ]
            page = page_of(
                sorted({*people.strangers, *people.introduced, *lower}), str, after, limit
            )
            items = [
                self._request(
                    snapshot, peer, [*islice(inbox.waiting(peer), _SHOWN_PER_REQUEST)][::-1]
                )
                for peer in page.items
            ]
        return Page(items=items, next=page.next)

    def _request(self, snapshot: Snapshot, peer: str, events: list[Event]) -> Request:
        contact = self._contacts.people.contact(snapshot, peer)
        return Request(
            address=peer, contact=contact, messages=self._deliveries.present(snapshot, events)
        )

    async def search(
        self,
        query: str,
        *,
        peer: PlaceName | None = None,
        after: str | None = None,
        limit: int = DEFAULT_LIMIT,
    ) -> Page[Message]:
        """Messages that hold every word and "quoted phrase", newest first. `word*` is a prefix."""
        where = self._places.trusted() if peer is None else [self._places.get(peer)]
        return await self.search_in(where, query, after, limit)

    async def search_in(
        self, where: Iterable[Place], query: str, after: str | None, limit: int
    ) -> Page[Message]:
        channels = [place.chat.id for place in where]
        self._deliveries.check_shown(channels)
        most = max(0, min(limit, MAX_LIMIT)) + 1
        places = await self._search.find(query, channels, place_cursor(after), most)
        with self._store.read() as snapshot:
            found = (self._store.void.get(snapshot, place[8:]) for place in places)
            page = self._page(snapshot, ((e.place.hex(), e) for e in found if e), limit)
        # One may have been erased while the index was being asked.
        return Page(items=[m for m in page.items if not m.erased], next=page.next)
