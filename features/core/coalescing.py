"""Turning a run of changes into a few writes, while a lone change is written at once.

A write that follows closely on another is held until nothing more has changed for a moment. If
that has not ended a long streak, a longer quiet is tried. It is kept only while it gathers
something, since whoever waits for each write before the next change would only be slowed by it.
"""

from dataclasses import dataclass

import trio

# How often whoever holds a write looks again. That is also the shorter quiet.
LOOK_SECONDS = 0.02
_LONG_QUIET_SECONDS = 0.25
_MOST_HELD_SECONDS = 1
# The longer quiet is tried after this many writes in a streak, and then after its powers.
_STREAK = 8


@dataclass
class _Held:
    due: object
    began: float
    changed: float


class Coalescer:
    """Says when one recurring write, which covers all before it, is to be made."""

    def __init__(self) -> None:
        self._held: _Held | None = None
        self._written = -float("inf")
        self._streak, self._patient_from = 0, _STREAK

    def is_ready(self, due: object) -> bool:
        """`due` is what would be written now. If False, ask again after `LOOK_SECONDS`."""
        now = trio.current_time()
        if self._held is None and now - self._written > _LONG_QUIET_SECONDS:
            self._written, self._streak, self._patient_from = now, 1, _STREAK
            return True
        held = self._held = self._held or _Held(due, now, now)
        if held.due != due:
            held.due, held.changed = due, now
        is_patient = self._streak >= self._patient_from
        quiet = _LONG_QUIET_SECONDS if is_patient else LOOK_SECONDS
        if now < min(held.changed + quiet, held.began + _MOST_HELD_SECONDS):
            return False
        if is_patient and held.changed == held.began:
            self._patient_from *= _STREAK
        self._held, self._written, self._streak = None, now, self._streak + 1
        return True

    def drop(self) -> None:
        """Nothing is due any more."""
        self._held = None
