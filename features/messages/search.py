"""Feeding the text of messages to the search index, which works on a thread of its own."""

from contextlib import closing

import trio

from ...base.progress import Job
from ...ext import text_in
from ...store import Store
from ...store.channels import with_files
from ...store.projections import Documents, SearchIndex
from .conversations import QUIET, STREAM
from .inbox import KINDS

# Each is one commit of the index, whose segments are fewer to merge if they are large.
_STRIDE = 20_000
_STRIDE_BYTES = 8 << 20
_READ = 500


class Search:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._index = store.resources.enter_context(
            closing(SearchIndex(store.directory / "search.db"))
        )
        self._lock = trio.Lock()
        if self._index.position > self._last_arrival():
            self._index.clear()
        store.react(lambda _: self._feed(), STREAM)
        store.rebuilders.append(self._rebuild)

    def _last_arrival(self) -> int:
        with self._store.read() as snapshot:
            return snapshot.timeline.last_arrival

    async def find(
        self, query: str, channels: list[bytes], before: bytes | None, most: int
    ) -> list[bytes]:
        await self._feed()
        async with self._lock:
            return await trio.to_thread.run_sync(self._index.find, query, channels, before, most)

    async def _feed(self, job: Job | None = None) -> None:
        goal = self._last_arrival()
        while self._index.position < goal:
            async with self._lock:
                await trio.to_thread.run_sync(self._index.update, *self._next_documents())
            if job:
                job.done = self._index.position

    def _next_documents(self) -> tuple[Documents, int]:
        """Each arrival says only "look at this id again", so feeding one twice does no harm."""
        documents, position, size, most = Documents({}, {}, set()), self._index.position, 0, 16
        goal = position + _STRIDE
        with self._store.read() as snapshot:
            timeline = snapshot.timeline
            while position < min(goal, timeline.last_arrival) and size < _STRIDE_BYTES:
                position, ids, firsts = timeline.arrivals_after(position, most)
                numbers, events = dict(zip(ids, firsts, strict=True)), timeline.many(ids)
                live = [event for event in events if not event.erased]
                if len(live) < len(ids):
                    documents.gone.update(numbers[id] for id in {*ids} - {e.id for e in live})
                wanted = [
                    e
                    for e in live
                    if e.stream == STREAM and e.type not in QUIET and e.channel[0] in KINDS
                ]
                texts = {numbers[event.id]: text_in(event.content) for event in wanted}
                for event in with_files(wanted):
                    texts[numbers[event.id]] += "".join(
                        f"\n{each.name}" for each in event.attachments
                    )
                documents.texts.update(texts)
                documents.labels.update(
                    {numbers[e.id]: e.clock.to_bytes(8) + e.id + e.channel for e in wanted}
                )
                read = sum([len(event.content) for event in events])
                size, most = size + read, 16 if read > _STRIDE_BYTES // 8 else min(4 * most, _READ)
        return documents, position

    async def _rebuild(self) -> None:
        async with self._lock:
            await trio.to_thread.run_sync(self._index.clear)
        with self._store.jobs.track("index", self._last_arrival()) as job:
            await self._feed(job)
