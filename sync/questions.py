"""Questions on a connection that are not logged, such as for a chunk of a file.

A long one is sent only when replication has nothing to say, so it never keeps a message waiting.
A short one goes first, so it never waits for a whole history.
"""

import math
from collections import deque
from collections.abc import Awaitable, Callable, Mapping
from contextlib import suppress

import trio

from ..base.errors import KithError, Malformed, Unavailable
from ..base.signal import Signal
from .frames import Answer, Ask
from .policy import Peer

# Asked and not yet answered, each way.
MAX_OPEN = 16
SHORT_BYTES = 32 << 10

# Gives None alike for what is unknown and what is forbidden, so that a refusal reveals nothing.
Answerer = Callable[[Peer, bytes], Awaitable[bytes | None]]


async def answer(answerers: Mapping[str, Answerer], peer: Peer, ask: Ask) -> Answer:
    with suppress(KithError):
        if answerer := answerers.get(ask.topic):
            return Answer(ask.number, await answerer(peer, ask.body))
    return Answer(ask.number, None)


class Questions:
    """Asks the peer of one connection, and answers what that peer asks."""

    def __init__(self, peer: Peer, answerers: Mapping[str, Answerer], wake: Signal) -> None:
        self.peer, self._answerers, self._wake = peer, answerers, wake
        self._slots = trio.Semaphore(MAX_OPEN)
        self._open: dict[int, tuple[trio.Event, list[bytes | None]]] = {}
        self._asks, self._answers = deque[Ask](), deque[Answer]()
        self._owed = 0
        self._is_closed = False

    async def ask(self, topic: str, body: bytes) -> bytes | None:
        """Raises Unavailable if the connection ends first."""
        await self._slots.acquire()
        done, got = trio.Event(), list[bytes | None]()
        if self._is_closed:
            self._slots.release()
        else:
            number = next(number for number in range(MAX_OPEN) if number not in self._open)
            self._open[number] = done, got
            self._asks.append(Ask(number, topic, body))
            self._wake.fire()
            await done.wait()
        if not got:
            raise Unavailable("the connection was closed")
        return got[0]

    def receive(self, frame: Ask | Answer, nursery: trio.Nursery) -> None:
        if isinstance(frame, Ask):
            self._owed += 1
            if self._owed > MAX_OPEN:
                raise Malformed("too many questions came at once")
            nursery.start_soon(self._answer, frame)
        elif frame.number in self._open:
            self._open[frame.number][1].append(frame.body)
            self._finish(frame.number)
        else:
            raise Malformed("an answer came to no question")

    async def _answer(self, ask: Ask) -> None:
        self._answers.append(await answer(self._answerers, self.peer, ask))
        self._wake.fire()

    def _finish(self, number: int) -> None:
        self._open.pop(number)[0].set()
        self._slots.release()

    def next_frame(self, most: float = math.inf) -> Ask | Answer | None:
        """The next whose body is at most so long."""
        for frames in (self._asks, self._answers):
            for frame in frames:
                if len(frame.body or b"") <= most:
                    frames.remove(frame)  # pyright: ignore[reportArgumentType]
                    self._owed -= frames is self._answers
                    return frame
        return None

    def close(self) -> None:
        self._is_closed = True
        for number in list(self._open):
            self._finish(number)
