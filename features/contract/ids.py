"""Finding an event by its id, or by the first eight or more digits of that."""

import re
from collections.abc import Callable
from itertools import chain, islice

from ...base.errors import Invalid
from ...store import Event, Snapshot
from ...store.void import VoidWriting

_ID = re.compile("[0-9a-f]{8,64}")


def find(
    snapshot: Snapshot, id: str, fits: Callable[[Event], bool], void: VoidWriting | None = None
) -> Event | None:
    """With `void`, also among the void events that are shown here."""
    timeline, digits = snapshot.timeline, id.strip().lower()
    if not _ID.fullmatch(digits):
        return None
    start = bytes.fromhex(digits[: len(digits) // 2 * 2])
    events = filter(None, map(timeline.get, timeline.starting(start)))
    if void:
        events = chain(events, void.starting(snapshot, start))
    sound = (e for e in events if e.id.hex().startswith(digits) and not snapshot.is_malformed(e))
    found = list(islice(filter(fits, sound), 2))
    if len(found) > 1:
        raise Invalid(f"several ids begin with {digits}: give more of it")
    return found[0] if found else None
