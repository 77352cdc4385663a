"""Asking for a peer's copy of a run that replication does not bring: one forked, or damaged."""

from collections.abc import AsyncIterator
from typing import NamedTuple

import trio

from ..base import cbor
from ..base.errors import Malformed, Unavailable
from ..store.log import UNLIMITED, Batch, Entry, Holdings, LogReader, Quota, Run, Verified
from .policy import Peer, Policy
from .questions import Questions

TOPIC = "batch"
_PATIENCE_SECONDS = 30


async def serve(logs: LogReader, policy: Policy, peer: Peer, body: bytes) -> bytes | None:
    """No more than replication would give."""
    log, channel, first = cbor.array(cbor.decode(body), 3)
    run, first = Run(cbor.blob(log, 32), cbor.blob(channel, 32)), cbor.uint(first)
    if not policy.shares(peer, run):
        return None
    most = min(logs.head(run).count, policy.ceiling(peer, run)) - first
    batch = logs.batch(run, first, Quota(most)) if most > 0 else None
    return batch and batch.encode()


class Offer(NamedTuple):
    """What a connected peer says that it holds of a run."""

    run: Run
    holdings: Holdings
    questions: Questions

    async def batches(self, count: int, stop: int = UNLIMITED) -> AsyncIterator[Verified]:
        """Of all but the first so many entries, until one reaches `stop`."""
        answer = None
        while count < min(stop, self.holdings.next):
            with trio.move_on_after(_PATIENCE_SECONDS) as patience:
                answer = await self.questions.ask(TOPIC, cbor.encode([*self.run, count]))
            if patience.cancelled_caught or not answer:
                raise Unavailable("the peer does not give what it says that it holds")
            batch = Batch.decode(answer)
            follows = batch.span.first == max(0, count - 1) and batch.next > count
            if batch.run != self.run or not follows:
                raise Malformed("a batch is not the one asked for")
            verified = batch.verify()
            if batch.withholds(count):
                raise Malformed("a batch withholds a payload that cannot be erased")
            yield verified
            count = batch.next

    async def entries(self) -> AsyncIterator[list[Entry]]:
        anchors = 0
        async for verified in self.batches(0):
            yield verified.batch.span.entries()[anchors:]
            anchors = 1
