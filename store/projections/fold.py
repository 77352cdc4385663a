"""Folding a topic into a view, and winding the view back when its past changes.

Events are applied in short stretches. Each leaves one journal row, under its last event's place,
with the values that it overwrote. Undoing the rows from a changed place on and applying what
follows costs as much as the change is late, however long the topic is. The last row is also the
projection's position, so that commits together with the view.
"""

import logging
from collections.abc import Callable
from itertools import islice

from ...base import cbor
from ..channels import Topic, work_of
from ..database import Table
from .projection import Projection, View
from .snapshot import Snapshot, view_name

STRETCH = 64
FAILED = b"\xff"

logger = logging.getLogger("kithmesh.store")


def _set(rows: Table, key: bytes, value: bytes | None) -> None:
    if value is None:
        rows.delete(key)
    else:
        rows.put(key, value)


def fold(
    snapshot: Snapshot,
    projection: Projection,
    channel: bytes,
    since: bytes,
    spend: Callable[[int], None],
) -> int:
    """Bring a view up to date with a topic that has changed from the place `since` on.

    Returns at least the number of events that it wound back.
    """
    timeline, topic = snapshot.timeline, Topic(channel, projection.stream)
    number = timeline.names.number(view_name(projection, channel))
    rows, journal = snapshot.txn["views"].under(number), snapshot.txn["journal"].under(number)

    undone = 0
    while (last := journal.last()) and last[0] >= since:
        spend(1)
        for key, value in cbor.decode_trusted(last[1]):
            _set(rows, key, value)
        journal.delete(last[0])
        undone += STRETCH

    position = last[0] if last else None
    while events := list(islice(timeline.scan(topic, position), STRETCH)):
        spend(sum(work_of(event.content) for event in events))
        view = View(rows, timeline)
        for event in events:
            try:
                projection.apply(event, view)
            except Exception as error:
                logger.debug("%s skipped event %s", projection.name, event.id.hex())
                view.staged = {FAILED + event.place: type(error).__name__.encode()}
            view.written.update(view.staged)
            view.staged.clear()
        position = events[-1].place
        journal.put(position, cbor.encode([(key, rows.get(key)) for key in view.written]))
        for key, value in view.written.items():
            _set(rows, key, value)
    return undone
