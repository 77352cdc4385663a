"""One transaction of the engine: admit some entries, and fold what they changed."""

import time
from collections.abc import Callable, Mapping

from ...crypto import Device
from ..channels import Admission, Cursor, Event, Newcomers, Topic
from ..log import Damage, Damaged, Head, LogReader, Run
from .catalogue import ViewKey
from .feed import RowChanges
from .projection import Projection
from .snapshot import Snapshot

# This much stays on the event loop. A step that finds more starts again on a thread.
INLINE_WORK = 512
_INLINE_SECONDS = 0.025


class StepTooLong(Exception):
    """Raised when a step would block the event loop, so that it is retried on a thread."""


class StepInterrupted(Exception):
    """Raised to give up a long step on a thread, for a write that should not wait for it."""


class HeldUp(Exception):
    """Raised when a run cannot be admitted for a damaged entry, so that none of the step stays."""

    def __init__(self, run: Run, damage: list[Damage]) -> None:
        self.run, self.damage = run, damage


class Step:
    """One try at admitting entries and folding them, with what it changed."""

    def __init__(
        self, most_inline: int, *, survey: bool, gives_way: Callable[[], bool] | None = None
    ) -> None:
        """`most_inline` is the work that it may do on the event loop, or 0 on a thread."""
        self._survey, self._most_inline, self._gives_way = survey, most_inline, gives_way
        self._deadline = time.perf_counter() + _INLINE_SECONDS if most_inline else None
        self._work = 0.0
        self.undone = 0
        # None for a run that cannot go on until something else happens.
        self.cursors: dict[Run, Cursor | None] = {}
        self.topics: set[Topic] = set()
        self.certified: set[bytes] = set()
        self.arrived: list[Newcomers] = []
        self.shifted: list[Event] = []
        self.purges = False
        self.last_arrival: int | None = None
        self.changes: list[RowChanges] = []
        self.replays: dict[ViewKey, Topic] = {}

    def _spend(self, work: float) -> None:
        self._work += work
        if self._deadline and (
            self._work > self._most_inline or time.perf_counter() > self._deadline
        ):
            raise StepTooLong
        if self._gives_way and self._gives_way():
            raise StepInterrupted

    def take(
        self,
        snapshot: Snapshot,
        logs: LogReader,
        device: Device,
        due: Mapping[Run, tuple[Cursor, Head]],
        projections: Mapping[bytes, Projection],
        stride: int,
        composed: Mapping[bytes, Event],
    ) -> None:
        timeline = snapshot.timeline
        admission = Admission(
            snapshot.txn, timeline, logs, device, self._spend, composed, survey=self._survey
        )
        for run, (cursor, head) in due.items():
            if self._work < stride:
                try:
                    self.cursors[run] = admission.advance(
                        run, cursor, head, int(stride - self._work)
                    )
                except Damaged:
                    raise HeldUp(run, logs.known_damage()) from None
        catalogue = snapshot.catalogue
        for topic in timeline.changed:
            self.undone += catalogue.follow(topic, projections, self._spend)
        self.changes, self.replays = catalogue.changes, catalogue.replays
        self.arrived, self.certified = timeline.arrived, admission.certified
        self.shifted = timeline.shifted()
        self.topics = {*timeline.changed, *admission.notices}
        self.purges = snapshot.txn.count("purge") > 0
