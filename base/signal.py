"""Waking tasks that wait for a condition."""

from collections.abc import Callable

import trio


class Signal:
    """An event that can fire again and again. Look at the state first, then wait."""

    def __init__(self) -> None:
        self._event = trio.Event()

    def fire(self) -> None:
        self._event.set()
        self._event = trio.Event()

    async def wait(self) -> None:
        await self._event.wait()

    async def until(self, condition: Callable[[], object]) -> None:
        await trio.lowlevel.checkpoint_if_cancelled()
        while not condition():
            await self.wait()
