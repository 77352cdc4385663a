"""Catching up in slices: long replays, new views and the deletion of old rows.

A slice is one commit of a few milliseconds' work. It runs on the event loop, since beside a busy
thread every other task would wait 5 ms each time that it needed the GIL.
"""

import math
from collections.abc import Awaitable, Callable, Collection, Mapping
from contextlib import AbstractAsyncContextManager
from functools import partial
from time import perf_counter
from typing import Protocol
from weakref import WeakValueDictionary

import trio

from ...base.collector import collector_paused
from ..channels import Topic
from .catalogue import Catalogue, ViewKey
from .folding import SLICE_SECONDS
from .projection import Projection
from .snapshot import Snapshot
from .step import StepTooLong

# A slice that overruns by this much has met a slow `apply`, so the next goes to a thread.
_OVERRUN_SECONDS = 0.02
# A write takes several turns of the event loop, and should not meet a slice at each.
_TURNS_BETWEEN = 12


class Edit(Protocol):
    """Commits one change to the views."""

    def __call__(self, change: Callable[[Snapshot], object], *, small: bool) -> Awaitable[None]: ...


class Slices:
    """Takes one slice at a time, each in its own turn among the engine's steps."""

    def __init__(
        self,
        exclusive: Callable[[], AbstractAsyncContextManager[None]],
        edit: Edit,
        loaded: Callable[[], Mapping[bytes, Projection]],
    ) -> None:
        self._exclusive, self._edit, self._loaded = exclusive, edit, loaded
        # The views that a change has set back in this run, which are served as they were.
        self.replaying: dict[ViewKey, Topic] = {}
        # So that a write waits for one slice at most, however many tasks take them.
        self._turn = trio.Lock()
        self._finishing = WeakValueDictionary[ViewKey, trio.Lock]()
        self._has_overrun = False

    def ended(self, catalogue: Catalogue) -> list[ViewKey]:
        """The replays that are done, or whose code has gone."""
        loaded, stored = self._loaded(), catalogue.generations
        return [
            (id, channel)
            for id, channel in list(self.replaying)
            if not (id in loaded and id in stored and catalogue.is_stale(stored[id], channel))
        ]

    async def finish(self, topics: Collection[Topic]) -> None:
        """Return once no view of these topics is served as it was before a change (rule 13).

        The caller does the work, so this ends even while the engine is being stopped.
        """
        while key := next((key for key, topic in self.replaying.items() if topic in topics), None):
            # One at a time for each view, so that many writers to one take no other's turn.
            async with self._finishing.setdefault(key, trio.Lock()), self._turn:
                await self._take(key)

    async def take_next(self) -> None:
        """Replays come first, in turn."""
        async with self._turn:
            if key := next(iter(self.replaying), None):
                self.replaying[key] = self.replaying.pop(key)
            await self._take(key)

    async def _take(self, only: ViewKey | None) -> None:
        async with self._exclusive():
            if only and only not in self.replaying:
                return
            try:
                if self._has_overrun:
                    raise StepTooLong
                await self._edit(partial(self._work, only, _refuse_depth), small=True)
            except StepTooLong:
                await self._edit(partial(self._work, only, lambda _: None), small=False)
        await make_way()

    # A real Ctrl-C must wait, or it would be recorded as a projection's failure.
    @trio.lowlevel.enable_ki_protection
    def _work(
        self, only: ViewKey | None, spend: Callable[[float], None], snapshot: Snapshot
    ) -> None:
        deadline = perf_counter() + SLICE_SECONDS
        with collector_paused():
            snapshot.catalogue.catch_up(self._loaded(), deadline, spend, only)
        self._has_overrun = perf_counter() > deadline + _OVERRUN_SECONDS


async def make_way() -> None:
    """Between slices."""
    for _ in range(_TURNS_BETWEEN):
        await trio.lowlevel.checkpoint()


def _refuse_depth(work: float) -> None:
    if work == math.inf:
        raise StepTooLong
