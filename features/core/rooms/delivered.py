"""How much of what this owner wrote in rooms some other member is known to hold.

Rooms have no acks: each would go to every member, from every member. A peer's statement of its
holdings says as much, and is remembered here.
"""

from functools import cached_property

import trio

from ....store import Event, Run, Snapshot, Store
from ....store.database import u64
from ...contract import Service, reacts_to
from ..coalescing import LOOK_SECONDS, Coalescer


class DeliveredCounts(Service):
    """For each own run, how many entries others are known to hold. `records` is a stored name."""

    def __init__(self, store: Store, records: str = "held") -> None:
        self._store, self._records = store, records
        self._unsaved: set[Run] = set()
        self._changes, self._coalescer = 0, Coalescer()

    @cached_property
    def _counts(self) -> dict[Run, int]:
        with self._store.read() as snapshot:
            rows = snapshot.records(self._records).scan()
            return {Run.from_key(key): int.from_bytes(count) for key, count in rows}

    def heard(self, run: Run, count: int) -> None:
        if (count := min(count, self._store.logs.head(run).count)) > self._counts.get(run, 0):
            self._counts[run] = count
            self._unsaved.add(run)
            self._changes += 1
            self._save.wake()

    def have(self, event: Event) -> bool:
        """Whether others hold it. A forked log's count is ignored: it may be another branch's."""
        held = self._counts.get(Run(event.log, event.channel), 0)
        return event.seq < held and not self._store.logs.stops.get(event.log)

    @property
    def are_any(self) -> bool:
        return bool(self._counts)

    def have_all(self, channel: bytes) -> bool:
        """Whether others hold all that this device has written in the channel."""
        run = Run(self._store.logs.own, channel)
        return self._store.logs.head(run).count <= self._counts.get(run, 0)

    @reacts_to()
    async def _save(self, _: object) -> None:
        try:
            while self._unsaved and not self._coalescer.is_ready(self._changes):  # noqa: ASYNC110
                await trio.sleep(LOOK_SECONDS)
        finally:  # also when the node closes
            await self._write()

    async def _write(self) -> None:
        counts, self._unsaved = {run: self._counts[run] for run in self._unsaved}, set()

        def save(snapshot: Snapshot) -> None:
            for run, count in counts.items():
                snapshot.records(self._records).put(run.key, u64(count))

        if counts:
            await self._store.engine.edit(save)
