"""Tasks that act on what the views say.

A reactor looks at the state and does what is still undone, such as acknowledging a message. So
running it again, after a crash or a rebuild, repeats nothing.
"""

import logging
from collections.abc import Awaitable, Callable
from contextvars import ContextVar

import trio

from ...base.errors import KithError
from ...base.signal import Signal
from ..channels import Topic

_RETRY_SECONDS = 5

logger = logging.getLogger("kithmesh.store")

# Given the topics that changed since it last ran; None when anything may have.
React = Callable[[set[Topic] | None], Awaitable[None]]

# Whether the running task is a reactor's, for whose writes nobody is waiting.
IS_REACTING = ContextVar("is_reacting", default=False)


class Reactor:
    """Calls `react` whenever a stream that it `wants` has changed, one call at a time."""

    def __init__(self, react: React, wants: Callable[[str], bool]) -> None:
        self.idle = False
        self._react, self.wants = react, wants
        self._topics: set[Topic] | None = None
        self._work = Signal()

    def wake(self) -> None:
        """Have it look at everything again."""
        self.notify(None)

    def notify(self, topics: set[Topic] | None) -> None:
        if topics is None or self._topics is None:
            self._topics = None
        else:
            self._topics.update(topic for topic in topics if self.wants(topic.stream))
        if self._topics != set():
            self.idle = False
            self._work.fire()

    async def run(self, settled: Signal, report: Callable[[Exception], None]) -> None:
        """`settled` fires when it has become idle, and `report` is given each unexpected error."""
        said = None
        IS_REACTING.set(True)
        while True:
            topics, self._topics = self._topics, set()
            try:
                await self._react(topics)
            except Exception as error:
                if str(error) != said and isinstance(error, KithError):
                    logger.warning("%s", error)
                elif str(error) != said:
                    logger.exception("a reactor failed, and will be tried again")
                if not isinstance(error, KithError):
                    report(error)
                said = str(error)
                self._topics, self.idle = None, True
                settled.fire()
                await trio.sleep(_RETRY_SECONDS)
                continue
            if self._topics == set():
                self.idle = True
                settled.fire()
            await self._work.until(lambda: not self.idle)
