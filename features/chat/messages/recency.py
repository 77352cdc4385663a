"""How recent a message is, for an order of conversations that no wrong clock can hijack."""

from itertools import islice

from ....store import Event, Snapshot
from ....store.database import u64

# Clocks may differ by this much before one is taken to be wrong.
_SKEW_MS = 5 * 60_000
_EARLIER_ARRIVALS = 64


def recency(snapshot: Snapshot, event: Event, now_ms: int) -> bytes:
    """Sorts as a place does. One that is dated ahead comes just after what arrived before it."""
    latest, timeline = now_ms + _SKEW_MS, snapshot.timeline
    if event.clock // 1000 <= latest:
        return event.place
    if event.sent_at <= latest:
        return u64(event.sent_at * 1000) + event.id
    number = timeline.first_arrival(event.id)
    before = islice(timeline.arrivals(number, reverse=True), _EARLIER_ARRIVALS)
    dates = [each.sent_at for each in timeline.many(arrival.id for arrival in before)]
    # With no date to go by, the arrival number at least keeps such messages in order.
    return (
        u64(max((1000 * date + 999 for date in dates if date <= latest), default=number)) + event.id
    )
