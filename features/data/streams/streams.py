"""Appending to streams and reading them.

Reading gives the history in the order that every peer agrees on, as it stood at the first page.
What comes later follows in order of arrival, since a late event sorts before any cursor. So a
cursor is either `arrival.place`, within the history, or `arrival`, past it.
"""

from collections.abc import AsyncIterator, Callable, Iterator, Sequence
from itertools import islice

import trio

from ....base.errors import Conflict, NotFound, TooLarge
from ....store import Channel, Event, Post, Snapshot, Store, Topic
from ....store.channels import Arrival, Change
from ....store.void import VoidEvent
from ...contract import OWNER, Feature, Json, Service, Value, Wait, all_of, operation, provides
from ...contract.pages import (
    DEFAULT_LIMIT,
    MAX_LIMIT,
    After,
    Limit,
    Order,
    Page,
    first_page,
    is_descending,
    page_of,
    paged,
    place_cursor,
)
from ...core.contacts import SELF
from ...core.delivery import Deliveries, Message, Presented, is_app_event, item_key
from ...core.news import News
from ...core.places import Places
from .checks import check_label
from .values import MAX_BATCH, Events, In, NewEvent, StreamInfo, StreamName

_FEW_LATER = 64


class Streams(Service):
    """A program's own events, in named streams."""

    part = "streams"

    def __init__(self, store: Store, places: Places, deliveries: Deliveries, news: News) -> None:
        self._store, self._places, self._deliveries, self._news = store, places, deliveries, news

    @operation("POST /streams/{name}", OWNER, own_route=True)
    async def append(
        self,
        name: StreamName,
        type: str,
        body: Json,
        *,
        in_: In = SELF,
        idempotency_key: str | None = None,
        expected: int | None = None,
    ) -> Message:
        """Append one event. This works offline.

        With `expected`, it is appended only if that is the stream's position here.
        """
        channel, name = self._places.get(in_, writing=True).streams, check_label(name, "a stream")
        post = Post(channel, name, type, body, None, True, idempotency_key or None)
        check = self._expecting(channel, name, expected)
        events = await self._store.write(post, check=check, may_be_void=True)
        with self._store.read() as snapshot:
            return self._deliveries.present(snapshot, events)[0]

    @operation()
    async def append_batch(
        self,
        name: str,
        items: Sequence[NewEvent],
        *,
        in_: In = SELF,
        idempotency_key: str | None = None,
        expected: int | None = None,
    ) -> Presented:
        """Append many events in one commit: all or none.

        An item with no idempotency key gets one made of the batch's key and its own index.
        """
        if len(items) > MAX_BATCH:
            raise TooLarge(f"a batch holds at most {MAX_BATCH:,} events: split it")
        channel, name = self._places.get(in_, writing=True).streams, check_label(name, "a stream")
        posts = [
            Post(
                channel,
                name,
                item.type,
                item.body,
                None,
                True,
                item_key(item.idempotency_key, idempotency_key, index),
            )
            for index, item in enumerate(all_of(NewEvent, items))
        ]
        del items  # or they would outlive young collections, and so bring on full ones
        check = self._expecting(channel, name, expected)
        events = await self._store.write(*posts, batch=True, check=check, may_be_void=True)
        with self._store.read() as snapshot:
            return self._deliveries.present_later(snapshot, events)

    def _expecting(
        self, channel: Channel, name: str, expected: int | None
    ) -> Callable[[], None] | None:
        if expected is None:
            return None

        def check() -> None:
            if expected != (position := self._position(Topic(channel.id, name))):
                raise Conflict(
                    f"the stream is at position {position}, not {expected}: read it again"
                )

        return check

    def _position(self, topic: Topic) -> int:
        with self._store.read() as snapshot:
            return snapshot.timeline.streams.position(topic)

    @operation("GET /streams/{name}/{id}", OWNER)
    def get(self, name: StreamName, id: str) -> Message:
        """One event of a stream, by its id or the first eight or more digits of that."""
        if (event := self._deliveries.get(id)).stream != name:
            raise NotFound(f"that id is not of an event in {name[:70]!r}: see `kith stream read`")
        return event

    @operation("DELETE /streams/{name}/{id}", OWNER, id="erase_event")
    async def erase(self, name: StreamName, id: str) -> Message:
        """Erase an event of one's own. Projections on every peer go on as if it never was."""
        return await self._deliveries.erase(self.get(name, id).id)

    @operation("GET /streams/{name}", OWNER, id="read")
    async def read(
        self,
        name: StreamName,
        *,
        in_: In = SELF,
        type: str | None = None,
        order: Order = "asc",
        after: After = None,
        limit: Limit = DEFAULT_LIMIT,
        wait: Wait = 0,
    ) -> Events:
        """A stream's events in the order that every peer sees; from its `cursor`, what came since.

        With `wait`, an empty page waits for news, and `next` is always the cursor to resume from.
        """
        topic = Topic(self._places.get(in_).streams.id, check_label(name, "a stream"))
        reverse = is_descending(order)
        page = self._read(topic, type, after, limit, reverse)
        with trio.move_on_after(wait):
            while not page.items:
                # The history may have ended just before events that are here already.
                after = page.cursor
                page = self._read(topic, type, after, limit, reverse)
                if not page.items:
                    await self._store.changed(topic)
        return page.model_copy(update={"next": page.cursor}) if wait else page

    def _read(
        self, topic: Topic, type: str | None, after: str | None, limit: int, reverse: bool
    ) -> Events:
        number, dot, place = (after or "").partition(".")
        with self._store.read() as snapshot:
            end = snapshot.timeline.last_arrival
            if after is None or dot:
                end = end if after is None else self._news.position(number)
                start = place_cursor(place if dot else None)
                history = _history(snapshot, self._store, topic, type, end, start, reverse)
                events, has_more = first_page(history, limit, _size)
                cursor = f"{end}.{events[-1].place.hex()}" if has_more else None
            else:
                rows = _arrivals(snapshot, topic, type, self._news.position(number))
                events, cursor = paged(rows, limit, _size)
            return Events(
                items=self._deliveries.present(snapshot, events),
                next=cursor,
                cursor=cursor or str(end),
                position=snapshot.timeline.streams.position(topic),
            )

    @operation()
    async def follow(
        self, name: str, *, in_: In = SELF, type: str | None = None, after: After = None
    ) -> AsyncIterator[Message]:
        """A stream's history, and then each event as it comes.

        An event that is erased comes again, marked so. Void events are left out.
        """
        while True:
            page = await self.read(
                name, in_=in_, type=type, after=after, limit=MAX_LIMIT, wait=float("inf")
            )
            await trio.lowlevel.checkpoint()
            for event in page.items:
                if not event.void:
                    yield event
            after = page.cursor

    @provides(News.describe, None)
    def _describe(
        self, snapshot: Snapshot, arrival: Arrival, event: Event
    ) -> tuple[str, Value] | None:
        is_first = not arrival.gone and arrival.number == snapshot.timeline.first_arrival(event.id)
        is_news = arrival.gone if event.erased else is_first
        if is_news and is_app_event(event) and self._places.heeds(event):
            return "stream", self._deliveries.present(snapshot, [event])[0]
        return None

    @operation("GET /streams", OWNER)
    def list(
        self, *, in_: In = SELF, after: After = None, limit: Limit = DEFAULT_LIMIT
    ) -> Page[StreamInfo]:
        """The streams of one channel, each with its position."""
        with self._store.read() as snapshot:
            positions = snapshot.timeline.streams.positions(self._places.get(in_).streams.id)
        items = [StreamInfo(name=name, position=positions[name]) for name in sorted(positions)]
        return page_of(items, lambda item: item.name, after, limit)


def _history(
    snapshot: Snapshot,
    store: Store,
    topic: Topic,
    type: str | None,
    end: int,
    place: bytes | None,
    reverse: bool,
) -> Iterator[Event]:
    timeline = snapshot.timeline
    if type is None:
        events = timeline.scan(topic, place, reverse=reverse)
    else:
        events = timeline.scan_type(topic, type, place, reverse=reverse)
    # Looking each event's arrival up is needed only if some have come since the first page.
    steps = list(islice(timeline.streams.steps(topic, end), _FEW_LATER))
    later, has_many_later = {step.id for step in steps}, len(steps) == _FEW_LATER
    for event in store.void.among(snapshot, topic, events, place, reverse=reverse):
        # A program that adds up what it reads must not count what a removed member wrote.
        if isinstance(event, VoidEvent) and (
            event.author != store.me or type not in (None, event.type)
        ):
            continue
        if not (has_many_later or event.id in later) or timeline.first_arrival(event.id) <= end:
            yield event


def _size(event: Event) -> int:
    return len(event.content)


def _arrivals(
    snapshot: Snapshot, topic: Topic, type: str | None, after: int
) -> Iterator[tuple[str, Event]]:
    for step in snapshot.timeline.streams.steps(topic, after):
        event = snapshot.timeline.get(step.id)
        if event and event.erased == (step.change is Change.WENT) and type in (None, event.type):
            yield str(step.number), event


FEATURE = Feature("streams", services=[Streams])
