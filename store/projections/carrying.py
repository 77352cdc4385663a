"""Carrying programs' views into a mended file, where their code is not loaded to fold them again.

A file of the first version had no checksums, so the views that came from one are marked. They are
folded again, and compared, when their code is next loaded.
"""

import hashlib
from collections.abc import Container, Iterator
from contextlib import suppress
from dataclasses import replace

import cbor2
import lmdb

from ..channels import Topic, is_app_stream
from ..channels.names import topic_name
from ..database import Txn
from .catalogue import Generation, Stage
from .projection import Projection
from .snapshot import Snapshot

# In a generation's `about`.
UNCHECKED = "unchecked"
# What reading a damaged row raises, with a checksum or without one.
_DAMAGE = (lmdb.CorruptedError, ValueError, TypeError, AttributeError, cbor2.CBORError)


def carry_views(old: Txn, new: Txn, loaded: Container[bytes], *, is_unchecked: bool) -> None:
    """A view that is damaged, or is not of the same events, waits for its code."""
    before, after = Snapshot(old), Snapshot(new)
    with suppress(*_DAMAGE):
        for generation in before.catalogue.generations.values():
            is_served = generation.stage == Stage.SERVED and is_app_stream(generation.stream)
            is_replaced = after.catalogue.find(generation.name, Stage.SERVED)
            if is_served and not is_replaced and generation.id not in loaded:
                marks = {UNCHECKED: True} if is_unchecked else {}
                after.catalogue.save(replace(generation, about=generation.about | marks))
                for channel in after.catalogue.channels(generation):
                    after.catalogue.mark_stale(generation, channel)
                    with suppress(*_DAMAGE), new.nested() as inner:
                        _carry(before, Snapshot(inner), generation, channel)


def _carry(old: Snapshot, new: Snapshot, generation: Generation, channel: bytes) -> None:
    topic = Topic(channel, generation.stream)
    if [*_outline(old, topic)] == [*_outline(new, topic)]:
        new.catalogue.copy_view(old.catalogue, generation, channel)


def _outline(snapshot: Snapshot, topic: Topic) -> Iterator[tuple[bytes, int]]:
    """Its events' places and sizes. Erasing one changes those, and damage to its body does not."""
    rows = snapshot.txn.stored("events").under(snapshot.timeline.names.find(topic_name(topic)))
    return ((place, len(row)) for place, row in rows.scan())


def refold_differs(snapshot: Snapshot, generation: Generation, projection: Projection) -> bool:
    """Fold a marked generation afresh. Returns whether a view that was level has changed."""
    catalogue, differs = snapshot.catalogue, False
    for channel in catalogue.channels(generation):
        fold = catalogue.fold(generation, channel, writing=True)
        before, was_level = _digest(fold.contents()), not catalogue.is_stale(generation, channel)
        catalogue.refold(generation, channel, projection)
        differs |= was_level and before != _digest(fold.contents())
    about = {key: value for key, value in generation.about.items() if key != UNCHECKED}
    catalogue.save(replace(generation, about=about))
    return differs


def _digest(rows: Iterator[tuple[bytes, bytes]]) -> bytes:
    digest = hashlib.sha256()
    for key, value in rows:
        digest.update(key + value)
    return digest.digest()
