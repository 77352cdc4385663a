"""The inbox, requests from strangers, and the news that each arrival makes."""

from collections.abc import AsyncIterator, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice

import trio

from ....store import Event, Kind, Snapshot, Store
from ....store.channels import Arrival, Newcomers, is_app_stream
from ...contract import (
    AGENT,
    OWNER,
    Service,
    Value,
    Wait,
    multiport,
    operation,
    port,
    provides,
    recorder,
)
from ...contract.pages import DEFAULT_LIMIT, After, Limit, Page, number_cursor, page_of
from ...core.contacts import Contacts, Trust, awaits_decision, has_greeted
from ...core.delivery import ACK, CHAT_STREAM, PRESENCE, QUIET, Deliveries, Message, is_message
from ...core.news import News
from ...core.places import Places
from .history import page_of_messages
from .inbox import Inbox, Rows
from .recent import listed_before, note_sent
from .values import Delivery, Request

_SHOWN_PER_REQUEST = 20


@dataclass(eq=False)
class IncomingMessages(Service):
    """Messages in the order in which they came here, and those that wait to be let in."""

    part = "messages"

    store: Store
    contacts: Contacts
    places: Places
    news: News
    deliveries: Deliveries

    @multiport
    def on_reached(self, snapshot: Snapshot, arrived: Sequence[Newcomers], rows: Rows, /) -> None:
        """Called like a recorder, and also given the messages that have reached the owner."""

    @port
    def is_refused(self, snapshot: Snapshot, id: bytes, /) -> bool:
        """Whether the owner refused a message, which then stays out when its author is accepted."""
        return False

    @recorder("inbox")
    def _record(self, snapshot: Snapshot, arrived: Sequence[Newcomers]) -> None:
        if all(is_app_stream(new.topic.stream) for new in arrived):
            return
        reached = Inbox(snapshot, self.store.me).record(arrived, self.is_refused)
        note_sent(snapshot, self.store.me, arrived)
        self.on_reached(snapshot, arrived, reached)

    @operation("GET /messages", OWNER, id="recent")
    def recent(self, *, after: After = None, limit: Limit = DEFAULT_LIMIT) -> Page[Message]:
        """Sent and received messages, the latest to have come here first."""
        self.deliveries.check_shown()

        def rows(snapshot: Snapshot) -> Iterator[tuple[str, Event]]:
            inbox = Inbox(snapshot, self.store.me)
            start = None if after is None else number_cursor(after)
            for number, id in listed_before(snapshot, start, inbox.numbers_before(start)):
                event = self.store.void.get(snapshot, id)
                is_live = event and is_message(event) and not event.erased
                if event and is_live and event.type not in QUIET and inbox.shows(number, event):
                    yield str(number), event

        with self.store.read() as snapshot:
            return page_of_messages(self.deliveries, snapshot, rows(snapshot), limit)

    @operation("GET /inbox", OWNER | AGENT, own_route=True)
    async def inbox(
        self, *, after: After = None, limit: Limit = DEFAULT_LIMIT, wait: Wait = 0
    ) -> Page[Message]:
        """Messages from direct contacts and rooms, in order of arrival. Resume from `next`."""
        position = self.news.position(after or "0")
        with trio.move_on_after(wait):
            await self.store.engine.stepped.until(lambda: self._inbox(position, 1).items)
        return self._inbox(position, limit)

    def _inbox(self, position: int, limit: int) -> Page[Message]:
        with self.store.read() as snapshot:
            inbox = Inbox(snapshot, self.store.me)
            # The reader's cursor must not pass a message that damage hides for now.
            if self.store.logs.damage and inbox.has_gap(position):
                self.deliveries.check_shown()
            rows = ((str(n), event) for n, event in inbox.received(position))
            page = page_of_messages(self.deliveries, snapshot, rows, limit)
            return Page(items=page.items, next=page.next or str(snapshot.timeline.last_arrival))

    @operation()
    async def follow(self, after: After = None) -> AsyncIterator[Message]:
        """The inbox as it grows, by default from when the node was opened."""
        after = self.news.opened if after is None else after
        while True:
            page = await self.inbox(after=after, wait=float("inf"))
            for message in page.items:
                yield message
            after = page.next

    @operation("GET /requests", OWNER, id="list_requests")
    def requests(self, *, after: After = None, limit: Limit = DEFAULT_LIMIT) -> Page[Request]:
        """Those who are not direct contacts and wait for an answer, with their messages."""
        self.deliveries.check_shown()
        people = self.contacts.people
        with self.store.read() as snapshot:
            inbox = Inbox(snapshot, self.store.me)
            lower = [
                peer
                for peer, record in people.records.items()
                if record.trust in (Trust.PUBLIC, Trust.REFERRED) and any(inbox.waiting(peer))
            ]
            lower += [
                peer
                for peer in people.acquaintances
                if any(inbox.waiting(peer)) or has_greeted(snapshot, peer, self.store.me)
            ]
            peers = sorted({*people.strangers, *people.introduced, *lower})
            page = page_of(peers, str, after, limit)
            items = [self._request(snapshot, peer, inbox.waiting(peer)) for peer in page.items]
        return Page(items=items, next=page.next)

    def _request(self, snapshot: Snapshot, peer: str, newest_first: Iterable[Event]) -> Request:
        shown = self.deliveries.present(snapshot, [*islice(newest_first, _SHOWN_PER_REQUEST)][::-1])
        contact = self.contacts.people.contact(snapshot, peer)
        return Request(address=peer, contact=contact, messages=shown)

    @provides(News.describe, CHAT_STREAM)
    def _describe(
        self, snapshot: Snapshot, arrival: Arrival, event: Event
    ) -> tuple[str, Value] | None:
        trust = self.contacts.people.trust(event.author)
        if not is_message(event) or event.erased != arrival.gone or trust is Trust.BLOCKED:
            return None
        ours = event.author == self.store.me
        if event.type == ACK:
            if ours or not event.reply_to or event.channel[0] == Kind.CHAT:
                return None
            return "delivered", Delivery(id=event.reply_to.hex(), to=event.author)
        message = self.deliveries.present(snapshot, [event])[0]
        if event.type in QUIET - {PRESENCE}:
            return ("progress", message) if self.places.heeds(event) else None
        if event.erased:
            return "erased", message  # a stranger's too, whose words may show as a request
        if event.type == PRESENCE:
            return (PRESENCE, message) if self.places.heeds(event) else None
        inbox = Inbox(snapshot, self.store.me)
        if inbox.shows(arrival.number, event):
            return "sent" if ours else "message", message
        is_back = arrival.number != snapshot.timeline.first_arrival(event.id)
        if is_back and self.places.heeds(event):
            return "restored", message
        undecided = awaits_decision(snapshot, self.store.me, self.store.logs.own, event.author)
        if undecided or trust is Trust.DIRECT or not inbox.holds(arrival.number, event):
            return None
        return "request", self._request(snapshot, event.author, [event])
