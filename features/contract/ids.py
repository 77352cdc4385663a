"""Finding something by its id, or by the first eight or more digits of that."""

import re
from collections.abc import Callable, Iterable
from itertools import chain, islice
from typing import TypeVar

from ...base.errors import Invalid
from ...store import Event, Snapshot
from ...store.void import VoidWriting

T = TypeVar("T")

_ID = re.compile("[0-9a-f]{8,64}")


def only_match(matches: Iterable[T], ambiguous: str) -> T | None:
    """The one match, or None if there is none. Several raise `Invalid` with that message."""
    found = list(islice(matches, 2))
    if len(found) > 1:
        raise Invalid(ambiguous)
    return found[0] if found else None


def find_by_prefix(
    typed: str, starting: Callable[[bytes], Iterable[T]], id_of: Callable[[T], bytes], several: str
) -> T | None:
    """The one item whose id begins with the hex digits that were typed.

    `starting` lists the candidates for the whole bytes among the digits. `several` is the message
    for more than one match, in which `{digits}` stands for what was typed.
    """
    if not _ID.fullmatch(digits := typed.strip().lower()):
        return None
    candidates = starting(bytes.fromhex(digits[: len(digits) // 2 * 2]))
    matches = (each for each in candidates if id_of(each).hex().startswith(digits))
    return only_match(matches, several.format(digits=digits))


def find(
    snapshot: Snapshot, id: str, fits: Callable[[Event], bool], void: VoidWriting | None = None
) -> Event | None:
    """The event with that id. With `void`, also among the void events that are shown here."""

    def starting(start: bytes) -> Iterable[Event]:
        events = filter(None, map(snapshot.timeline.get, snapshot.timeline.starting(start)))
        if void:
            events = chain(events, void.starting(snapshot, start))
        return (each for each in events if not snapshot.is_malformed(each) and fits(each))

    several = "several ids begin with {digits}: give more of it"
    return find_by_prefix(id, starting, lambda event: event.id, several)
