"""Slowing a flood of new events during a rebuild, which could otherwise never catch up with it."""

from collections.abc import Generator
from contextlib import contextmanager

import trio

from ...base.signal import Signal

# A few times what a rebuild takes for an event with a plain projection.
_FIRST_SECONDS = 60e-6
_SHORTEST_PAUSE = 0.001


class Brake:
    """While it is applied, steps are followed by pauses in proportion to their events."""

    def __init__(self) -> None:
        self._seconds = self._owed = 0.0
        self._released = Signal()

    @contextmanager
    def applied(self) -> Generator[None]:
        self._seconds = _FIRST_SECONDS
        try:
            yield
        finally:
            self._seconds = self._owed = 0.0
            self._released.fire()

    def tighten(self) -> None:
        self._seconds *= 2

    def note(self, events: int) -> None:
        self._owed += events * self._seconds

    async def pause(self) -> None:
        """For whoever took the steps, once it no longer keeps the rebuild from its turn."""
        if (owed := self._owed) >= _SHORTEST_PAUSE:
            self._owed = 0.0
            with trio.move_on_after(owed):
                await self._released.wait()
