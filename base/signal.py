"""Waking tasks that wait for a condition."""

from collections.abc import Callable

import trio


class Signal:
    """An event that can fire again and again. Look at the state first, then wait."""

    def __init__(self) -> None:
        self._event: trio.Event | None = None  # made for the first waiter, since most fire unheard

    def fire(self) -> None:
        if (event := self._event) is not None:
            self._event = None
            event.set()

    async def wait(self) -> None:
        if self._event is None:
            self._event = trio.Event()
        await self._event.wait()

    async def until(self, condition: Callable[[], object]) -> None:
        await trio.lowlevel.checkpoint_if_cancelled()
        while not condition():
            await self.wait()
