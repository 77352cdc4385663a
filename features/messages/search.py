"""Feeding the text of messages to the search index, which works on a thread of its own."""

from collections.abc import Iterator
from contextlib import closing
from itertools import islice
from typing import Any, cast

import trio

from ...base.progress import Job
from ...store import Store
from ...store.projections import Document, SearchIndex
from .conversations import QUIET, STREAM
from .inbox import is_message

_STRIDE = 2000
_STRIDE_BYTES = 4 << 20


def _strings(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for item in cast("list[Any]", value.values() if isinstance(value, dict) else value):
            yield from _strings(item)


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

    def _next_documents(self) -> tuple[list[Document], int]:
        """Each arrival says only "look at this id again", so feeding one twice does no harm."""
        documents: list[Document] = []
        position, size = self._index.position, 0
        with self._store.read() as snapshot:
            timeline = snapshot.timeline
            for number, id, _ in islice(timeline.arrivals(position), _STRIDE):
                position, event = number, timeline.get(id)
                if event is None or event.erased:
                    documents.append(Document(timeline.first_arrival(id), None))
                elif is_message(event) and event.type not in QUIET:
                    text = "\n".join(
                        [*_strings(event.body), *(each.name for each in event.attachments)]
                    )
                    documents.append(
                        Document(timeline.first_arrival(id), text, event.channel, event.place)
                    )
                    size += len(text)
                    if size > _STRIDE_BYTES:
                        break
        return documents, position

    async def _rebuild(self) -> None:
        async with self._lock:
            await trio.to_thread.run_sync(self._index.clear)
        with self._store.jobs.track("index", self._last_arrival()) as job:
            await self._feed(job)
