"""The clocks by which a stream's events sort.

A write's clock is the time in microseconds, but always above every clock that its writer has seen
in the stream (rule 9). So after one write that is dated tomorrow, all clocks lie in tomorrow. If
each were just one more than the last, then of two writers who are apart, the one who writes most
would win, and not the one who writes last.

So while the wrong date lies ahead, clocks are *paced*: they go on from that date, at a hundredth of
the speed of real time, which therefore overtakes them soon after the date. In microseconds:

    paced clock = the wrong date + (span - time until that date) / 100

That depends only on the date and the time, so it agrees on all devices that have seen the date,
whenever each did. The span is a constant that is longer than the error.

A device cannot always tell a date that is ahead from its own clock being behind. If it paces by
mistake it gains up to a hundredth of the span, so the shortest span that will do is used.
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

# A paced clock still rises faster than one device can commit.
_SLOWDOWN = 100
_MINUTE, _DAY = 60 * 10**6, 86_400 * 10**6
# For a larger error, the span is the time from `EARLIEST_MS` to the wrong date.
_SPANS = (20 * _MINUTE, 480 * _MINUTE, 2 * _DAY, 16 * _DAY, 400 * _DAY)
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
    """What a device has seen of one stream's clocks."""

    clock: int  # the highest
    latest_ms: int  # the latest date of any event

    def paced(self, now: int) -> int:
        """The paced clock for now, or 0 if the latest date is not far enough ahead to need one."""
        date = self.latest_ms * 1000
        lead, passed = date - now, (self.clock - date) * _SLOWDOWN
        # A clock that is far past a span shows that others pace by a longer one.
        fitting = (span for span in _SPANS if lead < span and passed < 2 * span)
        span = next(fitting, date - EARLIEST_MS * 1000)
        paced = date + (span - lead) // _SLOWDOWN
        # Never a longer jump than the error that it makes up for.
        return paced if 0 < lead < span and paced - self.clock <= lead else 0

    def continued(self, now_ms: int) -> int:
        """The highest clock, plus a hundredth of the time since the latest date.

        This keeps the pace where clocks lie ahead although no date does: just after the wrong date,
        and in a stream to which a peer of the first release has carried it.
        """
        return self.clock + (now_ms - self.latest_ms) * 1000 // _SLOWDOWN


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
        self._rows.put(name, _ROW.pack(max(seen.clock, clock), max(seen.latest_ms, date)))

    def next(self, name: bytes, now_ns: int, me: str) -> int:
        seen, now_ms, clock = self._seen(name), now_ns // 1_000_000, now_ns // 1000
        if seen.clock > clock:
            paced = seen.paced(clock)
            clock = paced if paced and not self._is_behind(now_ms, me) else seen.continued(now_ms)
        return max(seen.clock + 1, min(clock, CLOCK_CEILING))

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
