"""Fetching one file, chunk by chunk, from any of the connected peers that have it."""

import itertools
import math
from collections.abc import Callable
from contextlib import suppress
from functools import partial

import trio

from ....base import cbor
from ....base.backoff import Backoff
from ....base.errors import KithError, Malformed, StoreFailed, Unavailable
from ....base.signal import Signal
from ....base.tasks import ThreadQueue
from ....store.blobs import Blob
from ....sync import Questions

HASHES, CHUNK = "file.hashes", "file.chunk"
# Chunks on their way at once: 3 MiB, all that a transfer keeps in memory. Other questions fit too.
_WINDOW = 12
# Synced in steps, so that the disk works while the rest still comes.
_UNSYNCED_BYTES = 32 << 20
# A peer that lacks a file may have it soon, so it is asked again after these delays.
_RETRY = Backoff(0.2, 30.0)
# For one chunk, when there is another peer to ask.
_PATIENCE_SECONDS = 30


class Transfer:
    """The fetching of one file. `seek` is called the first time that no source has it."""

    def __init__(
        self, blob: Blob, sources: Callable[[], list[Questions]], seek: Callable[[], object]
    ) -> None:
        self.blob, self._sources, self._seek = blob, sources, seek
        self.received = 0
        self.is_waiting = False
        self.error: StoreFailed | None = None
        self.scope = trio.CancelScope()
        self.progressed = Signal()
        self._have = bytearray(blob.chunks)
        self._claimed: set[int] = set()
        self._hashes: bytes | None = None
        self._next = 0
        self._writing, self._syncing, self._synced = ThreadQueue(), False, 0
        self._turns = itertools.count()
        self._wake = trio.Event()
        self._alone: trio.CancelScope | None = None
        self.has_waited = False

    @property
    def is_full(self) -> bool:
        return self.received == self.blob.attachment.size

    def has(self, index: int) -> bool:
        return bool(self._have[index])

    def prefer(self, index: int) -> None:
        """A reader waits for this chunk, and will want those after it."""
        self._next = index

    def hurry(self) -> None:
        self.is_waiting = False
        self._wake.set()
        # A lone source is waited for without limit, so it must not stay the only one asked.
        if self._alone and len(self._sources()) > 1:
            self._alone.cancel()

    async def run(self) -> None:
        """Until the file is whole."""
        failures = 1
        while not self.blob.is_whole:
            self._wake, self.is_waiting, before = trio.Event(), False, self.received
            try:
                self.error = None
                with trio.CancelScope() as scope:
                    self._alone = scope if len(sources := self._sources()) == 1 else None
                    await self._attempt(sources)
            except StoreFailed as error:
                self.error = error
            if not self.blob.is_whole:
                failures = 1 if self.received > before else failures + 1
                self.is_waiting = not self._wake.is_set()
                self.progressed.fire()
                if self.is_waiting and not self.has_waited:
                    self.has_waited = True
                    self._seek()
                delay = _RETRY.delay(failures) if self._sources() or self.error else math.inf
                with trio.move_on_after(delay):
                    await self._wake.wait()

    async def _attempt(self, sources: list[Questions]) -> None:
        self._hashes = self._hashes or await trio.to_thread.run_sync(self._resume)
        while self._hashes is None and sources:
            try:
                self._hashes = await self._get_hashes(sources[0], len(sources))
            except (Malformed, Unavailable):
                del sources[0]
        if self._hashes is None:
            return
        async with trio.open_nursery() as workers:
            for _ in range(min(_WINDOW, self.blob.chunks)):
                workers.start_soon(self._work, self._hashes, sources)
        if self.is_full:
            await trio.to_thread.run_sync(self.blob.finish)

    def _resume(self) -> bytes | None:
        hashes = self.blob.hashes() or (self.blob.rehash() if self.blob.is_damaged else None)
        if hashes is not None:
            for index in range(self.blob.chunks):
                trio.from_thread.check_cancelled()
                if not self._have[index] and self.blob.has(hashes, index):
                    self._got(index)
        return hashes

    def _got(self, index: int) -> None:
        self._have[index] = 1
        self.received += self.blob.length_of(index)

    async def _ask(self, source: Questions, topic: str, number: int, sources: int) -> bytes:
        with trio.move_on_after(_PATIENCE_SECONDS if sources > 1 else math.inf):
            if answer := await source.ask(topic, cbor.encode([self.blob.attachment.id, number])):
                return answer
        raise Unavailable("that peer does not give the file")

    async def _get_hashes(self, source: Questions, sources: int) -> bytes:
        pages = [await self._ask(source, HASHES, n, sources) for n in range(self.blob.pages)]
        await trio.to_thread.run_sync(self.blob.put_hashes, hashes := b"".join(pages))
        return hashes

    def _claim(self) -> int | None:
        for start in (self._next, 0):
            index = self._have.find(0, start)
            while index in self._claimed:
                index = self._have.find(0, index + 1)
            if index >= 0:
                self._claimed.add(index)
                return index
        return None

    async def _work(self, hashes: bytes, sources: list[Questions]) -> None:
        while sources and (index := self._claim()) is not None:
            source = sources[next(self._turns) % len(sources)]
            try:
                sealed = await self._ask(source, CHUNK, index, len(sources))
                await self._writing.run(partial(self.blob.put, hashes, index, sealed))
                self._got(index)
                self.progressed.fire()
                await self._sync_if_due()
            except StoreFailed as error:
                self.error = error
                sources.clear()
            except KithError:
                with suppress(ValueError):
                    sources.remove(source)
            finally:
                self._claimed.remove(index)

    async def _sync_if_due(self) -> None:
        if self.received - self._synced >= _UNSYNCED_BYTES and not self._syncing:
            self._syncing, self._synced = True, self.received
            try:
                await trio.to_thread.run_sync(self.blob.sync)
            finally:
                self._syncing = False
