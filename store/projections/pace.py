"""How much of a backlog one step takes, such as a peer's long history.

Long steps on a thread are the quickest way through it, but a write would wait for a whole one. So a
write interrupts the step that is under way, and the backlog goes on in slices until writes stop.
"""

import math

import trio

# After so long without a write, steps are long again. An interruption wastes a step's work, and
# this keeps that rare.
_QUIET_SECONDS = 2
_SLICE_SECONDS = 0.008
_LEAST_WORK, _MOST_WORK = 16, 1000
# A writer's own step may keep the event loop for so long, since a thread makes it a seventh slower.
_BRIEF_SECONDS = 0.015


class Pace:
    """Whether anyone has lately written, and how long an event has lately taken."""

    def __init__(self) -> None:
        self.writes = 0  # a long step gives way when this count changes
        self._written_at = -math.inf
        self._event_seconds = 30e-6

    def note_write(self) -> None:
        self.writes += 1
        self._written_at = trio.current_time()

    @property
    def is_sliced(self) -> bool:
        return trio.current_time() < self._written_at + _QUIET_SECONDS

    def note_step(self, events: int, seconds: float) -> None:
        """An event's cost depends on the projections and the machine."""
        if events >= _LEAST_WORK and seconds:
            self._event_seconds += (seconds / events - self._event_seconds) / 8

    @property
    def slice_work(self) -> int:
        return min(_MOST_WORK, max(_LEAST_WORK, int(_SLICE_SECONDS / self._event_seconds)))

    def is_brief(self, events: int) -> bool:
        return events * self._event_seconds < _BRIEF_SECONDS
