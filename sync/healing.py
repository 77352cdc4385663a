"""Keeping stored logs whole with nobody asking: finding damage, and fetching it again.

Entries are fetched by the question `batch`, which every release answers, mailboxes too. A batch
that heals adds no entry, so a peer's copy of the own log is never taken for a rollback.
"""

import logging
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress

import trio

from ..base.backoff import Backoff
from ..base.errors import KithError, StoreFailed
from ..base.signal import Signal
from ..base.tasks import background
from ..store.log import Damage, Mender, Run
from .branches import Offer
from .replicator import Replicator

# A command that opens a home for a moment is over before the first scrub.
_FIRST_SCRUB_SECONDS, _SCRUB_SECONDS = 1, 3600
# A scrub rests for this many times as long as it worked: between stretches, and between passes.
_SHORT_REST, _LONG_REST = 4, 200
_RETRY = Backoff(0.25, 30)
# Trying every bit is costly, so peers have this long to bring a copy, unless one waits for ours.
_PATIENCE_SECONDS = 30

# Checks something else that is stored. It is given a function to await as it goes, which rests.
Scrubber = Callable[[Callable[[], Awaitable[None]]], Awaitable[object]]

logger = logging.getLogger("kithmesh.sync")


class Healer:
    """Heals one file's logs from the peers of some replicators."""

    def __init__(
        self, mender: Mender, replicators: Sequence[Replicator], scrubbers: Sequence[Scrubber] = ()
    ) -> None:
        """The `scrubbers` run after each scrub of the logs."""
        self._mender, self._logs, self._replicators = mender, mender.logs, replicators
        self._scrubbers = scrubbers
        self._news, self._has_news = Signal(), False
        self._rested = 0.0
        self._corrected: list[Damage] = []  # what was left after every bit had been tried

    async def run(self) -> None:
        token = trio.lowlevel.current_trio_token()
        # Damage may be noticed on any thread.
        with self._logs.suspect_listeners.during(lambda: token.run_sync_soon(self._wake)):
            async with background() as nursery:
                nursery.start_soon(self._scrub_for_ever)
                for replicator in self._replicators:
                    nursery.start_soon(self._watch, replicator)
                while True:
                    await self._news.until(lambda: self._logs.suspects or self._logs.damage)
                    await self._persist()

    def _wake(self) -> None:
        self._has_news = True
        self._news.fire()

    async def _watch(self, replicator: Replicator) -> None:
        while True:
            await replicator.connections.wait()
            self._wake()

    async def _persist(self) -> None:
        """Until nothing is known to be damaged."""
        began, failures = trio.current_time(), 1
        while self._logs.suspects or self._logs.damage:
            self._has_news = False
            with suppress(StoreFailed):  # as on a full disk, so it is tried again
                await self.heal(is_last_resort=trio.current_time() > began + _PATIENCE_SECONDS)
            await trio.sleep(_RETRY.first)
            with trio.move_on_after(_RETRY.delay(failures) - _RETRY.first):
                await self._news.until(lambda: self._has_news or not self._logs.damage)
            failures = 1 if self._has_news else failures + 1

    async def heal(self, *, is_last_resort: bool) -> None:
        """Try once each way there is to mend what is known to be damaged."""
        mender, logs = self._mender, self._logs
        await mender.mend()
        # All are asked at once, so that a silent one holds nobody up.
        with trio.CancelScope() as asking:
            async with trio.open_nursery() as nursery:
                for run in sorted(logs.damage.copy()):
                    for offer in self._offers(run):
                        nursery.start_soon(self._fetch, offer, asking)
        await mender.mend()
        damage = logs.known_damage()
        if damage != self._corrected and (is_last_resort or any(map(self._is_awaited, damage))):
            await mender.correct()
            self._corrected = logs.known_damage()

    def _offers(self, run: Run) -> list[Offer]:
        return [
            offer
            for replicator in self._replicators
            for offer in replicator.offers(run.log)
            if offer.run == run
        ]

    async def _fetch(self, offer: Offer, asking: trio.CancelScope) -> None:
        logs, run = self._logs, offer.run
        with suppress(KithError):
            done = 0
            for damage in logs.damage.get(run, []):
                if damage.stop > done:
                    async for verified in offer.batches(max(done, damage.seq), damage.stop):
                        await self._mender.take(verified)
                        done = verified.batch.next
            await self._mender.mend()
        if not logs.damage:
            asking.cancel()

    def _is_awaited(self, damage: Damage) -> bool:
        """Whether a connected peer lacks it too."""
        sessions = (each for replicator in self._replicators for each in replicator.sessions)
        stated = (session.holdings(damage.run) for session in sessions)
        return any(holdings and holdings.next < damage.stop for holdings in stated)

    async def _scrub_for_ever(self) -> None:
        await trio.sleep(_FIRST_SCRUB_SECONDS)
        while True:
            began = self._rested = trio.current_time()
            try:
                await self._logs.review()
                for _ in self._logs.audit():
                    await self._rest()
                for scrubber in self._scrubbers:
                    await scrubber(self._rest)
            except StoreFailed as error:
                logger.error("%s", error)
            worked = (trio.current_time() - began) / (1 + _SHORT_REST)
            await trio.sleep(max(_SCRUB_SECONDS, _LONG_REST * worked))

    async def _rest(self) -> None:
        # Time that others took is not rested for.
        await trio.sleep(_SHORT_REST * min(trio.current_time() - self._rested, 0.01))
        self._rested = trio.current_time()
