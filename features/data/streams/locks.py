"""Appends to one stream run side by side, except one that expects a position, which runs alone."""

from collections.abc import AsyncGenerator
from contextlib import asynccontextmanager

import trio

from ....base.signal import Signal


class SharedLock:
    """A lock that many tasks may share, or that one may hold alone."""

    def __init__(self) -> None:
        self._gate = trio.Lock()
        self._sharing = 0
        self._left = Signal()

    @asynccontextmanager
    async def exclusive(self) -> AsyncGenerator[None]:
        async with self._gate:
            await self._left.until(lambda: not self._sharing)
            yield

    @asynccontextmanager
    async def shared(self) -> AsyncGenerator[None]:
        # Queueing at an open gate would keep concurrent appends from sharing a commit.
        if self._gate.locked():
            await self._gate.acquire()
            self._gate.release()
        self._sharing += 1
        try:
            yield
        finally:
            self._sharing -= 1
            self._left.fire()
