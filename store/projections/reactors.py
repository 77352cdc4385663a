"""Tasks that act on what the views say.

A reactor looks at the state and does what is still undone, such as acknowledging a message. So
running it again, after a crash or a rebuild, repeats nothing.
"""

import logging
from collections.abc import Awaitable, Callable

import trio

from ...base.errors import KithError
from ...base.signal import Signal
from ..channels import Topic

_RETRY_SECONDS = 5

logger = logging.getLogger("kithmesh.store")

# Given the topics that changed since it last ran; None when anything may have.
React = Callable[[set[Topic] | None], Awaitable[None]]


class Reactor:
    def __init__(self, react: React, wants: Callable[[str], bool], settled: Signal) -> None:
        self.idle = False
        self._react, self._wants, self._settled = react, wants, settled
        self._topics: set[Topic] | None = None
        self._work = Signal()

    def notify(self, topics: set[Topic] | None) -> None:
        if topics is None or self._topics is None:
            self._topics = None
        else:
            self._topics.update(topic for topic in topics if self._wants(topic.stream))
        if self._topics != set():
            self.idle = False
            self._work.fire()

    async def run(self) -> None:
        said = None
        while True:
            topics, self._topics = self._topics, set()
            try:
                await self._react(topics)
            except Exception as error:
                if str(error) != said and isinstance(error, KithError):
                    logger.warning("%s", error)
                elif str(error) != said:
                    logger.exception("a reactor failed, and will be tried again")
                said = str(error)
                self._topics, self.idle = None, True
                self._settled.fire()
                await trio.sleep(_RETRY_SECONDS)
                continue
            if self._topics == set():
                self.idle = True
                self._settled.fire()
            await self._work.until(lambda: not self.idle)
