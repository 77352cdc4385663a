"""Searching messages, and feeding their text to the index, which works on a thread of its own."""

from collections.abc import Awaitable, Callable, Iterable
from contextlib import closing, suppress
from functools import partial
from itertools import takewhile
from typing import TypeVar

import trio

from ....base.errors import StoreFailed
from ....base.progress import Job
from ....base.tasks import background
from ....ext import text_in
from ....store import Event, Snapshot, Store
from ....store.database import FileDamaged
from ....store.projections import Documents, SearchIndex
from ...contract import AGENT, OWNER, Service, Words, derived_file, on_rebuild, operation, reacts_to
from ...contract.pages import DEFAULT_LIMIT, MAX_LIMIT, After, Limit, Page, place_cursor
from ...core.delivery import CHAT_KINDS, CHAT_STREAM, QUIET, Deliveries, Message
from ...core.places import Place, PlaceName, Places
from .history import by_place, page_of_messages

T = TypeVar("T")

# A stride is one commit of the index, whose segments are fewer to merge if they are large.
_STRIDE = 16_000
_STRIDE_BYTES = 8 << 20
_READ = 500
_FILE = "search.db"


def _add(documents: Documents, events: dict[int, Event | None]) -> int:
    """Add the events' text to what is to be indexed. Returns how many bytes were read."""
    texts, labels, gone = documents
    read = 0
    for number, event in events.items():
        if event is None or event.erased:
            gone.add(number)
            continue
        id, channel, _, _, _, _, clock, _, type, stream, _, _, content = event
        read += len(content)
        if stream == CHAT_STREAM and type not in QUIET and channel[0] in CHAT_KINDS:
            texts[number], labels[number] = text_in(content), clock.to_bytes(8) + id + channel
            for attachment in event.attachments:
                texts[number] += f"\n{attachment.name}"
    return read


class Search(Service):
    """Full-text search of messages, from an index that is kept beside the views."""

    part = "messages"

    def __init__(self, store: Store, places: Places, deliveries: Deliveries) -> None:
        self._store, self._places, self._deliveries = store, places, deliveries
        self._index = store.resources.enter_context(closing(SearchIndex(store.directory / _FILE)))
        self._lock = trio.Lock()
        if self._index.position > self._last_arrival():
            self._index.clear()

    @operation("GET /search", OWNER | AGENT, id="search")
    async def search(
        self,
        query: Words,
        *,
        peer: PlaceName | None = None,
        after: After = None,
        limit: Limit = DEFAULT_LIMIT,
    ) -> Page[Message]:
        """Messages that hold every word and "quoted phrase", newest first. `word*` is a prefix."""
        where = self._places.trusted() if peer is None else [self._places.get(peer)]
        return await self.search_in(where, query, after, limit)

    async def search_in(
        self, where: Iterable[Place], query: str, after: str | None, limit: int
    ) -> Page[Message]:
        """Search only these conversations."""
        channels = [place.chat.id for place in where]
        self._deliveries.check_shown(channels)
        most = max(0, min(limit, MAX_LIMIT)) + 1
        find = partial(self._find, query, channels, place_cursor(after), most)
        places = await self._mending(find)
        with self._store.read() as snapshot:
            found = (self._store.void.get(snapshot, place[8:]) for place in places)
            rows = by_place(filter(None, found))
            page = page_of_messages(self._deliveries, snapshot, rows, limit)
        # One may have been erased while the index was being asked.
        return Page(items=[m for m in page.items if not m.erased], next=page.next)

    def _last_arrival(self) -> int:
        with self._store.read() as snapshot:
            return snapshot.timeline.last_arrival

    @reacts_to(CHAT_STREAM)
    async def _follow(self, _: object) -> None:
        await self._mending(self._feed)

    async def _mending(self, work: Callable[[], Awaitable[T]]) -> T:
        """If the work finds the index damaged, mend the index and try once more."""
        try:
            return await work()
        except FileDamaged:
            await self._store.views_check.check_file(_FILE)
            return await work()

    async def _find(
        self, query: str, channels: list[bytes], before: bytes | None, most: int
    ) -> list[bytes]:
        with suppress(StoreFailed):
            await self._feed()
            async with self._lock:
                return await trio.to_thread.run_sync(
                    self._index.find, query, channels, before, most
                )
        # On a full disk, what the index lacks is indexed in memory.
        async with self._lock:
            with closing(SearchIndex(None)) as rest:
                rest.position = self._index.position
                await self._feed_into(rest, None)
                found: set[bytes] = set()
                for index in (self._index, rest):
                    found.update(
                        await trio.to_thread.run_sync(index.find, query, channels, before, most)
                    )
        return sorted(found, reverse=True)[:most]

    async def _feed(self, job: Job | None = None) -> None:
        if self._index.position < self._last_arrival():
            async with self._lock:
                await self._feed_into(self._index, job)

    async def _feed_into(self, index: SearchIndex, job: Job | None) -> None:
        goal = self._last_arrival()
        documents, position = self._documents_after(index.position)
        while index.position < min(goal, position):
            # The next are read while SQLite works on these.
            async with background(), trio.open_nursery() as nursery:
                nursery.start_soon(trio.to_thread.run_sync, index.update, documents, position)
                if position < goal:
                    await trio.sleep(0.001)  # for its thread to start
                    documents, position = self._documents_after(position)
            if job:
                job.done = index.position

    def _documents_after(self, position: int) -> tuple[Documents, int]:
        """Each arrival says only "look at this id again", so feeding one twice does no harm."""
        documents, size, most, goal = Documents({}, {}, set()), 0, 16, position + _STRIDE
        with self._store.read() as snapshot:
            timeline = snapshot.timeline
            while position < min(goal, timeline.last_arrival) and size < _STRIDE_BYTES:
                start = position
                position, events = timeline.arrived_after(start, most)
                if None in events.values():
                    self._keep_void(snapshot, events, start, position)
                read = _add(documents, events)
                size, most = size + read, 16 if read > _STRIDE_BYTES // 8 else min(4 * most, _READ)
        return documents, position

    async def _is_sound(self) -> bool:
        """Whether the index holds just what feeding it afresh would put there."""
        async with self._lock:
            if not await trio.to_thread.run_sync(self._index.is_sound):
                return False
            held = await trio.to_thread.run_sync(self._index.fingerprints)
            position, due, goal = 0, dict[int, int](), self._index.position
            while position < min(goal, self._last_arrival()):
                documents, position = self._documents_after(position)
                due |= documents.fingerprints()
                await trio.lowlevel.checkpoint()
            wrong = {number for number, _ in held.items() ^ due.items()}
            # What has changed since it was last fed is no fault of the index.
            position = goal
            while wrong and position < self._last_arrival():
                documents, position = self._documents_after(position)
                wrong -= documents.texts.keys() | documents.gone
            return not wrong and goal <= self._last_arrival()

    def _keep_void(
        self, snapshot: Snapshot, events: dict[int, Event | None], start: int, end: int
    ) -> None:
        """Put back the void events that are still shown, so that they can still be found."""
        timeline = snapshot.timeline
        for arrival in takewhile(lambda each: each.number <= end, timeline.arrivals(start)):
            if events.get(first := timeline.first_arrival(arrival.id)) is None:
                events[first] = self._store.void.get(snapshot, arrival.id)

    @on_rebuild()
    @derived_file(_FILE, _is_sound)
    async def _rebuild(self) -> None:
        async with self._lock:
            await trio.to_thread.run_sync(self._index.clear)
        with self._store.jobs.track("index", self._last_arrival()) as job:
            await self._feed(job)
