"""Sending one run to one peer, and the window that all of a connection's runs share."""

from collections import deque

from ..base.errors import Malformed
from ..store.log import UNLIMITED, Batch, Damaged, LogReader, Quota, Run
from .frames import Statement

# What may be without a receipt. At 50 ms a round trip, the bulk half carries 500 MB a second.
WINDOW_BYTES = 64 << 20
WINDOW_BATCHES = 512
# A run at most this far behind is live: it goes first, and has part of the window to itself.
LIVE_ENTRIES = 64


class Window:
    """The batches sent and not yet done with. Both ends keep the same count."""

    def __init__(self) -> None:
        self._batches: deque[tuple[Run, int]] = deque()
        self._weight = 0
        self._by_run: dict[Run, int] = {}

    def __len__(self) -> int:
        return len(self._batches)

    def is_open(self, *, live: bool) -> bool:
        # The last quarter is never begun, so the largest batch always fits.
        quarters = 3 if live else 2
        return (
            4 * self._weight < quarters * WINDOW_BYTES and 4 * len(self) < quarters * WINDOW_BATCHES
        )

    def weight_of(self, run: Run) -> int:
        return self._by_run.get(run, 0)

    def add(self, batch: Batch) -> None:
        self._batches.append((batch.run, weight := batch.weight))
        self._weight += weight
        self._by_run[batch.run] = self.weight_of(batch.run) + weight
        if self._weight > WINDOW_BYTES or len(self) > WINDOW_BATCHES:
            raise Malformed("more batches were sent than the window allows")

    def pop(self) -> Run:
        if not self._batches:
            raise Malformed("a receipt came for a batch that was never sent")
        run, weight = self._batches.popleft()
        self._weight -= weight
        self._by_run[run] -= weight
        if not self._by_run[run]:
            del self._by_run[run]
        return run


class Flow:
    """What the peer said of a run, and how far it has been sent."""

    def __init__(self, logs: LogReader, stated: Statement, ceiling: int) -> None:
        self._logs, self._run, self.ceiling = logs, stated.run, ceiling
        self.stated = stated
        self._sent = self.theirs = stated.holdings.next
        self._compared = b""  # their last leaf that was found to differ
        self._fills = deque(stated.holdings.lacking)
        self._filled: int = logs.head(stated.run).filled
        self._stuck = False

    def restate(self, stated: Statement) -> None:
        lacking, before = stated.holdings.lacking, self.stated.holdings.lacking
        self._fills = deque(item for item in lacking if item in self._fills or item not in before)
        self.stated = stated
        self.saw(stated.holdings.next)

    def saw(self, count: int) -> None:
        """The peer has shown that it holds this many."""
        self.theirs = max(self.theirs, count)
        self._sent = max(self._sent, count)

    @property
    def offered(self) -> int:
        return min(self.theirs, self.stated.serves)

    @property
    def is_wanted(self) -> bool:
        """Whether the peer has room for more, and so will be sent it unasked."""
        return self.stated.room.entries > 0

    @property
    def is_urgent(self) -> bool:
        return self.is_wanted or self.stated.is_urgent

    @property
    def serves_all(self) -> bool:
        return self.stated.serves >= UNLIMITED

    @property
    def _servable(self) -> int:
        return min(self._logs.head(self._run).count, self.ceiling)

    @property
    def backlog(self) -> int:
        return self._servable - self._sent

    @property
    def owed(self) -> int:
        """Entries that the peer would take and has not confirmed."""
        takes = self._sent if self._stuck else self.stated.holdings.next + self.stated.room.entries
        return max(0, min(self._servable, takes) - self.theirs)

    @property
    def has_more(self) -> bool:
        """Whether another batch may follow the last one, with no news from either side."""
        return self.backlog > 0 or bool(self.stated.holdings.lacking)

    def next_batch(self, in_flight: int) -> Batch | None:
        """`in_flight` is at least the bytes sent since the peer last stated its room."""
        try:
            return self._next_batch(in_flight)
        except Damaged:
            # The connection's other runs go on, and this one once it is healed.
            self._stuck, self._filled = True, -1
            return None

    def _next_batch(self, in_flight: int) -> Batch | None:
        head = self._logs.head(self._run)
        _, holdings, room, _, _ = self.stated
        space = max(0, room.bytes - in_flight)
        # With unequal counts, the next batch's anchor does this comparison.
        is_level = 0 < holdings.next == head.count <= self.ceiling
        if is_level and holdings.leaf not in (head.leaf, self._compared):
            self._compared = holdings.leaf
            return self._logs.batch(self._run, head.count, Quota(0))
        entries = min(self.backlog, holdings.next + room.entries - self._sent)
        if entries > 0:
            batch = self._logs.batch(self._run, self._sent, Quota(entries, space))
            self._stuck = batch is None or batch.next == self._sent
            if batch and not self._stuck:
                self._sent = batch.next
                return batch
        if head.filled != self._filled:
            self._filled, self._fills = head.filled, deque(holdings.lacking)
        return self._next_fill(min(self._servable, holdings.next), space)

    def _next_fill(self, common: int, space: int) -> Batch | None:
        """Payloads that the peer lacks, if any are here."""
        while self._fills:
            first, count = self._fills.popleft()
            stop = min(first + count, common)
            batch = (
                self._logs.batch(self._run, first, Quota(stop - first, space))
                if first < stop
                else None
            )
            if batch and batch.next > first:
                # Once anything is filled, the peer states what is left as new stretches.
                if any(entry.payload is not None for entry in batch.span.entries()):
                    return batch
                self._fills.appendleft((batch.next, stop - batch.next))
        return None
