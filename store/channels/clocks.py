"""The clocks by which a stream's events sort.

A write's clock is the time in microseconds, unless the stream already has a higher one: a write
must follow all that its writer has seen (rule 9). Merely counting on from there would make whoever
writes most win, for as long as one wrong date lies ahead. So time goes on beyond that date, at a
tick for each millisecond. The ticks depend only on the date and the time, and so agree on all the
devices that have seen it, whenever each did.
"""

import struct
from collections.abc import Sequence
from itertools import islice
from operator import attrgetter
from typing import NamedTuple

from ..database import Txn
from .envelope import Event
from .ids import Kind, Topic
from .names import digest
from .streams import is_app_stream
from .timeline import Timeline

# A clock may pass this only by as many as its channel has entries. Each write adds one to both,
# so whatever clock a peer sends, there is a valid one after it (rule 9).
CLOCK_CEILING = 1 << 62
# No clock that runs this code can rightly be before 2026.
EARLIEST_MS = 1_767_225_600_000

# Ticks are counted from this long before the wrong date, or else from the earliest time. The
# shortest span that reaches back to now is used, so that a small error is not made a large one.
_SPANS_MS = (20 * 60_000, 8 * 86_400_000)
_FIRST_EVENTS = 64
_ROW = struct.Struct(">QQ")
_CLOCK, _SENT_AT = attrgetter("clock"), attrgetter("sent_at")


def clock_name(topic: Topic) -> bytes:
    """Each stream has its own clock, so that a wrong one harms no other.

    The programs' streams of a direct channel share one, since one receipt covers them all.
    """
    is_shared = topic.channel[0] == Kind.DIRECT and is_app_stream(topic.stream)
    return topic.channel + (b"*" if is_shared else digest(topic.stream))


class Seen(NamedTuple):
    """The highest clock of a stream, and the latest date that its writers gave."""

    clock: int
    date_ms: int

    def paced(self, now_ms: int) -> int:
        """The clock that stands for now while the date lies ahead, and otherwise 0."""
        start, lead = self.date_ms * 1000, self.date_ms - now_ms
        for span in _SPANS_MS:
            # Clocks far past a span show that others count by a longer one.
            if lead < span and self.clock < start + 2 * span:
                break
        else:
            span = self.date_ms - EARLIEST_MS
        # Never a longer jump than the error that it makes up for.
        return start + span - lead if lead < span <= lead * 1000 else 0


class Clocks:
    """What has been seen of each stream's clocks, and the clock for the next write."""

    def __init__(self, txn: Txn, timeline: Timeline) -> None:
        self._rows, self._timeline = txn["clocks"], timeline

    def _seen(self, name: bytes) -> Seen:
        if row := self._rows.get(name):
            return Seen(*_ROW.unpack(row))
        # Views made by the first release have one clock for the whole channel.
        clock = self._rows.number(name[:32])
        return Seen(clock, clock // 1000)

    def note(self, events: Sequence[Event]) -> None:
        """They are of one topic."""
        seen = self._seen(name := clock_name(events[0].topic))
        clock = max(map(_CLOCK, events))
        date = min(max(map(_SENT_AT, events)), clock // 1000)
        self._rows.put(name, _ROW.pack(max(seen.clock, clock), max(seen.date_ms, date)))

    def next(self, name: bytes, now_ns: int, me: str) -> int:
        seen, now_ms = self._seen(name), now_ns // 1_000_000
        paced = seen.paced(now_ms)
        if paced and self._is_behind(now_ms, me):
            paced = 0
        return max(seen.clock + 1, min(max(now_ns // 1000, paced), CLOCK_CEILING))

    def _is_behind(self, now_ms: int, me: str) -> bool:
        """Whether it is this clock that is wrong: the home's first events lie ahead of it too."""
        earliest: dict[bool, int] = {}  # of the owner's, and of the others'
        for arrival in islice(self._timeline.arrivals(), _FIRST_EVENTS):
            if event := self._timeline.get(arrival.id):
                is_own = event.author == me
                earliest[is_own] = min(event.sent_at, earliest.get(is_own, event.sent_at))
                if len(earliest) == 2 and max(earliest.values()) <= now_ms:
                    break
        return now_ms < max(earliest.values(), default=0)
