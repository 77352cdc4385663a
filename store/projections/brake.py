"""Slowing a flood of new events during a rebuild, which could otherwise never catch up with it."""

import math
from collections.abc import Generator
from contextlib import contextmanager

import trio

from ...base.signal import Signal

# A few times what a rebuild takes for an event with a plain projection.
_FIRST_SECONDS = 60e-6
_SHORTEST_PAUSE = 0.001
# The pause for more events than this would be too long to hold up other writers with.
_FEW_EVENTS = 256


class Brake:
    """While it is applied, those who bring events pause afterwards, for a time per event."""

    def __init__(self) -> None:
        self._seconds = self._owed = self._until = 0.0
        self._released = Signal()

    @contextmanager
    def applied(self) -> Generator[None]:
        self._seconds, self._owed, self._until = _FIRST_SECONDS, 0.0, -math.inf
        try:
            yield
        finally:
            self._seconds = 0.0
            self._released.fire()

    def tighten(self) -> None:
        self._seconds *= 2

    async def after_few(self, events: int) -> None:
        """For a small commit, before the next begins. So all writers pause together."""
        if self._seconds and events <= _FEW_EVENTS:
            self._owed += events * self._seconds
            if (owed := self._owed) >= _SHORTEST_PAUSE:
                self._owed = 0.0
                await self._pause(trio.current_time() + owed)

    async def after_many(self, events: int) -> None:
        """For a large write, once others can go on. Large writes queue for their pauses."""
        if self._seconds and events > _FEW_EVENTS:
            self._until = max(self._until, trio.current_time()) + events * self._seconds
            await self._pause(self._until)

    async def _pause(self, until: float) -> None:
        """Shielded, since the events are written."""
        with trio.CancelScope(deadline=until, shield=True):
            await self._released.wait()
