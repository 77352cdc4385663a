"""Telling of each step only those who have asked for one of the streams that it changed."""

import logging
from collections.abc import Callable, Generator
from contextlib import contextmanager
from typing import NamedTuple

import trio

from ..channels import Topic

Listener = Callable[[set[Topic]], object]
# Peers choose the names of streams, so only so many sets of so many are remembered.
_REMEMBERED, _FEW_STREAMS = 1024, 8

logger = logging.getLogger("kithmesh.store")


class _Subscription(NamedTuple):
    listener: Listener
    wants: Callable[[str], bool] | None


class Subscriptions:
    """The listeners of the engine's steps, in order, and the tasks that wait for a topic."""

    def __init__(self) -> None:
        self._all: list[_Subscription] = []
        self._by_streams: dict[frozenset[str], list[Listener]] = {}
        self._waiting: dict[Topic, set[trio.Event]] = {}

    def add(
        self,
        listener: Listener,
        wants: Callable[[str], bool] | None = None,
        *,
        first: bool = False,
    ) -> None:
        """`wants` must always say the same of a stream. Without it, every step is told of."""
        self._all.insert(0 if first else len(self._all), _Subscription(listener, wants))
        self._by_streams = {}

    @contextmanager
    def during(self, listener: Listener) -> Generator[None]:
        """Tell `listener` of every step, for the length of the block."""
        self.add(listener)
        try:
            yield
        finally:
            self._all.remove(_Subscription(listener, None))
            self._by_streams = {}

    async def wait(self, topic: Topic) -> None:
        """Until a step changes the topic. Look at its state first."""
        waiting, changed = self._waiting.setdefault(topic, set()), trio.Event()
        waiting.add(changed)
        try:
            await changed.wait()
        finally:
            waiting.remove(changed)
            if not waiting:
                del self._waiting[topic]

    def tell(self, topics: set[Topic]) -> None:
        streams = frozenset([topic.stream for topic in topics])
        if (listeners := self._by_streams.get(streams)) is None:
            listeners = [f for f, wants in self._all if not wants or any(map(wants, streams))]
            if len(self._by_streams) < _REMEMBERED and len(streams) <= _FEW_STREAMS:
                self._by_streams[streams] = listeners
        for listener in listeners:
            try:
                listener(topics)
            except Exception:
                logger.exception("a listener failed")
        for topic in self._waiting.keys() & topics if self._waiting else ():
            for changed in self._waiting[topic]:
                changed.set()
