"""How much of a backlog one step takes, such as a peer's long history.

Long steps on a thread are the quickest way through it, but a write would wait for a whole one. So a
write interrupts the step that is under way, and the backlog goes on in slices until writes stop.
"""

import math

import trio

# After so long without a write, steps are long again. So one is wasted at most this often.
_QUIET_SECONDS = 2
_SLICE_SECONDS = 0.008
_LEAST_WORK, _FIRST_WORK, _MOST_WORK = 16, 256, 1000


class Pace:
    """Whether anyone has lately written, and how much work then fits in a slice."""

    def __init__(self) -> None:
        self.writes = 0  # so far. A step on a thread watches this
        self.slice_work = _FIRST_WORK
        self._written_at = -math.inf

    def note_write(self) -> None:
        self.writes += 1
        self._written_at = trio.current_time()

    @property
    def is_sliced(self) -> bool:
        return trio.current_time() < self._written_at + _QUIET_SECONDS

    def note_slice(self, seconds: float) -> None:
        """An event's cost depends on the projections, so each slice is sized by the last."""
        is_slow = seconds > _SLICE_SECONDS
        work = self.slice_work * 3 // 4 if is_slow else self.slice_work * 9 // 8
        self.slice_work = min(_MOST_WORK, max(_LEAST_WORK, work))
