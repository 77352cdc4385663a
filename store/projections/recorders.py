"""Telling recorders of new events, in the transaction that admits them.

A recorder is never told of a malformed event. If it raises all the same, the transaction is made
again with one event at a time, and only the event on which it raises goes unrecorded.
"""

import logging
from collections.abc import Callable, Iterator, Sequence

from ...base.errors import StoreFailed
from ..channels import Newcomers
from ..database import Database, is_local_fault
from .snapshot import Snapshot

# The records that hold the ids of events on which a recorder raised.
UNRECORDED = "unrecorded"

logger = logging.getLogger("kithmesh.store")

# Sees each event once, with its arrival number, and may write to its records. Runs on any thread.
Recorder = Callable[[Snapshot, Sequence[Newcomers]], None]


class _RecorderFailed(Exception):
    """Raised to abandon the transaction in which a recorder raised."""


def commit_recorded(
    database: Database,
    recorders: Sequence[Recorder],
    admit: Callable[[Snapshot], Sequence[Newcomers]],
    *,
    small: bool = False,
) -> int:
    """One transaction of `admit`, which may be called twice, and of recording what it returns.

    Returns the last arrival, which may be one that a recorder has added.
    """
    try:
        with database.write(small=small, defer_sync=True) as txn:
            arrived = admit(snapshot := Snapshot(txn))
            sound = _sound(snapshot, arrived) if recorders else []
            for recorder in recorders:
                _tell(recorder, snapshot, sound)
            return snapshot.timeline.last_arrival
    except _RecorderFailed:
        with database.write(small=small, defer_sync=True) as txn:
            arrived = admit(snapshot := Snapshot(txn))
            for one in [one for new in _sound(snapshot, arrived) for one in _singly(new)]:
                for recorder in recorders:
                    try:
                        with txn.nested() as inner:
                            _tell(recorder, Snapshot(inner), [one])
                    except _RecorderFailed:
                        logger.exception("a recorder failed on event %s", one.ids[0].hex()[:8])
                        snapshot.records(UNRECORDED).put(one.ids[0], b"")
            return Snapshot(txn).timeline.last_arrival


def _tell(recorder: Recorder, snapshot: Snapshot, arrived: Sequence[Newcomers]) -> None:
    try:
        recorder(snapshot, arrived)
    except Exception as error:
        if is_local_fault(error) or isinstance(error, StoreFailed):
            raise
        raise _RecorderFailed from error


def _singly(new: Newcomers) -> Iterator[Newcomers]:
    for number, (id, type) in enumerate(zip(new.ids, new.types, strict=True), new.first):
        yield new._replace(first=number, ids=[id], types=[type])


def _sound(snapshot: Snapshot, arrived: Sequence[Newcomers]) -> list[Newcomers]:
    sound: list[Newcomers] = []
    for new in arrived:
        if is_malformed := snapshot.catalogue.malformed(new.topic):
            bad = {e.id for e in snapshot.timeline.many(new.ids) if is_malformed(e.place)}
            sound += [one for one in _singly(new) if one.ids[0] not in bad]
        else:
            sound.append(new)
    return sound
