"""Runs a session over a connection: all the waiting that the protocol itself leaves out."""

import math
from collections.abc import Awaitable, Callable, Mapping
from contextlib import closing, suppress
from functools import partial

import trio

from ..base.errors import KithError, Malformed, Unavailable
from ..base.signal import Signal
from ..store.log import Batch, Fork, Logs, Queued
from . import frames
from .carrier import Connection
from .policy import Peer, Policy, Standing
from .questions import SHORT_BYTES, Answerer, Questions, answer
from .session import Session
from .sources import Sources

KEEP_ALIVE_SECONDS = 15
_FAREWELL_SECONDS = 1
# A smaller batch verifies in less time than it takes to reach a thread and win the GIL back.
_INLINE_WEIGHT = 1 << 20
# Past this, the connection is not read until the disk has caught up.
_UNSTORED_WEIGHT = 8 << 20
# A lone batch up to this weight is stored by the task that read it, and its receipt may wait so
# long, to go with others and to stay out of the way of whoever reads the entries.
_LONE_WEIGHT, _RECEIPT_SECONDS = 16 << 10, 0.002
_MAX_HELLO = 2 * frames.MAX_CREDENTIAL
# What a guest may make us read: this much at once, and then at this rate. A frame counts for more
# than its bytes, unless it answers one of ours.
GUEST_BURST, GUEST_RATE, _FRAME_COST = 256 << 10, 32 << 10, 512


async def greet(
    connection: Connection,
    policy: Policy,
    hello: frames.Hello,
    doormen: Mapping[str, Answerer],
    *,
    dialled: bool,
) -> tuple[Peer, bytes]:
    """Exchange hellos; returns the peer and its boot id. One who is refused gets no hello.

    Either side may instead put one question to the other's doormen: a caller who has no credential
    yet, or the one who refuses a call.
    """
    ours = frames.encode(hello)
    if dialled:
        await connection.send(ours)
    try:
        theirs = frames.decode(
            await connection.receive(frames.MAX_FRAME if dialled else _MAX_HELLO)
        )
    except Unavailable:
        raise Unavailable("the peer is not taking the connection") from None
    if isinstance(theirs, frames.Ask):
        answered = await answer(doormen, Peer(connection.device), theirs)
        if dialled:
            raise Unavailable("the peer is not taking the connection")
        await connection.send(frames.encode(answered))
        raise Unavailable("the caller has had its answer")
    if not isinstance(theirs, frames.Hello):
        raise Malformed("the first frame is not a hello")
    peer = Peer(connection.device, theirs.credential)
    if policy.standing(peer) is Standing.REFUSED:
        if not dialled and (last := policy.last_word(peer)):
            await connection.send(frames.encode(frames.Ask(0, *last)))
        raise Unavailable("this device is not taking the connection")
    if not dialled:
        await connection.send(ours)
    return peer, theirs.boot


class Driver:
    """Sends, receives and stores for one connection, until it ends."""

    def __init__(
        self,
        logs: Logs,
        policy: Policy,
        peer: Peer,
        connection: Connection,
        answerers: Mapping[str, Answerer],
        sources: Sources,
    ) -> None:
        self._logs, self._policy, self.connection = logs, policy, connection
        self._wake = Signal()
        self.session = Session(logs, policy, peer, sources, self.wake)
        self.questions = Questions(peer, answerers, self._wake)
        self._short_question = partial(self.questions.next_frame, SHORT_BYTES)
        self._scope = trio.CancelScope()
        self._error: KithError = Unavailable("the connection was closed")
        self._mid_frame = self._has_unsent = False
        self._fault: Exception | None = None  # met by `push`, for the sending task to raise
        self._resting: trio.CancelScope | None = None  # while that task has nothing to do
        self._paid_at = -math.inf
        self._unstored, self._stored = 0, Signal()
        self._to_store, self._queued = trio.open_memory_channel[tuple[Queued, int]](math.inf)

    def wake(self) -> None:
        self._wake.fire()

    def push(self) -> None:
        """Send a live batch from the caller's own turn, so that it leaves before any other work."""
        if self._resting and not (self._has_unsent or self._fault or self._scope.cancel_called):
            try:
                if batch := self.session.next_live_batch():
                    self._has_unsent = not self.connection.send_nowait(frames.encode(batch))
            except Exception as error:
                self._fault = error
            if not (self._has_unsent or self._fault or self.session.has_more):
                return
        self.wake()

    def close(self, error: KithError) -> None:
        if not self._scope.cancel_called:
            self._error = error
            self._scope.cancel()

    async def run(self) -> KithError:
        """Until the connection ends. Returns why it did."""
        with self._scope, closing(self.questions), closing(self.session):
            async with trio.open_nursery() as nursery:
                receive = partial(self._receive, nursery)
                for task in (self._send, receive, self._store, self._keep_alive):
                    nursery.start_soon(self._guard, task)
        if isinstance(self._error, Malformed) and not self._mid_frame:
            with trio.move_on_after(_FAREWELL_SECONDS), suppress(KithError):
                await self.connection.send(frames.encode(frames.Bye(str(self._error))))
        return self._error

    async def _guard(self, task: Callable[[], Awaitable[None]]) -> None:
        try:
            await task()
        except KithError as error:
            self.close(error)

    async def _send(self) -> None:
        while True:
            if self._fault:
                raise self._fault
            frame = self.session.next_frame(self._short_question) or self.questions.next_frame()
            if frame is None and not self._has_unsent:
                with trio.CancelScope() as self._resting:
                    await self._wake.wait()
                self._resting = None
                continue
            self._mid_frame, self._has_unsent = True, False
            await (self.connection.send(frames.encode(frame)) if frame else self.connection.flush())
            self._mid_frame = False

    async def _receive(self, nursery: trio.Nursery) -> None:
        while True:
            frame = frames.decode(data := await self.connection.receive())
            if isinstance(frame, frames.Ask | frames.Answer):
                self.questions.receive(frame, nursery)
            match self.session.receive(frame):
                case Batch() as batch:
                    await self._verify(batch)
                case Fork() as fork:
                    await self._logs.stored(self._logs.queue_fork(fork))
                case None:
                    self.wake()
            is_receipt = isinstance(frame, frames.Have) and frame.receipts
            await self._pace(len(data) + (0 if is_receipt else _FRAME_COST))

    async def _pace(self, cost: int) -> None:
        """Hold a guest to its rate. Always yields, since frames already here would not."""
        now = trio.current_time()
        self._paid_at = max(now, self._paid_at) + cost / GUEST_RATE
        # Meanwhile it may become a friend.
        while (debt := self._paid_at - trio.current_time() - GUEST_BURST / GUEST_RATE) > 0:
            if self._policy.standing(self.session.peer) is Standing.FRIEND:
                self._paid_at = now
            else:
                await trio.sleep(min(debt + 0.01, 0.25))
        await trio.lowlevel.checkpoint()

    async def _verify(self, batch: Batch) -> None:
        """The next batch verifies while this one is being committed."""
        if batch.weight <= _INLINE_WEIGHT:
            verified = batch.verify()
        else:
            verified = await trio.to_thread.run_sync(batch.verify)
        peer = self.session.peer
        self._policy.vet(peer, batch)
        queued = self._logs.queue_batch(verified, self._policy.quota(peer, batch.run))
        if batch.weight <= _LONE_WEIGHT and not self._unstored and not self.connection.has_unread:
            await self._logs.stored(queued)
            self.session.stored()
            if self._resting and self._resting.deadline == math.inf:
                self._resting.deadline = trio.current_time() + _RECEIPT_SECONDS
            return
        self._to_store.send_nowait((queued, batch.weight))
        self._unstored += batch.weight
        await self._stored.until(lambda: self._unstored <= _UNSTORED_WEIGHT)

    async def _store(self) -> None:
        async for queued, weight in self._queued:
            await self._logs.stored(queued)
            self._unstored -= weight
            self._stored.fire()
            self.session.stored()
            self.wake()

    async def _keep_alive(self) -> None:
        while True:
            before = self.connection.received
            await trio.sleep(KEEP_ALIVE_SECONDS)
            self.session.tick(heard=self.connection.received > before)
            self.wake()
