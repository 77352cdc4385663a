"""Finding an event by its id, or by the first eight or more digits of that."""

import re
from collections.abc import Callable
from itertools import islice

from ..base.errors import Invalid
from ..store import Event, Snapshot

_ID = re.compile("[0-9a-f]{8,64}")


def find(snapshot: Snapshot, id: str, fits: Callable[[Event], bool]) -> Event | None:
    timeline, digits = snapshot.timeline, id.strip().lower()
    if not _ID.fullmatch(digits):
        return None
    ids = timeline.starting(bytes.fromhex(digits[: len(digits) // 2 * 2]))
    events = (timeline.get(each) for each in ids if each.hex().startswith(digits))
    sound = (event for event in events if event and not snapshot.is_malformed(event))
    found = list(islice(filter(fits, sound), 2))
    if len(found) > 1:
        raise Invalid(f"several ids begin with {digits}: give more of it")
    return found[0] if found else None
