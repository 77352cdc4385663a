"""Which views are stored, which of them are served, and which are behind.

Each version of a projection is a generation, with views of its own. A new one is built beside the
one that is served, takes its place when level, and the old one is then deleted a little at a time.

A view that cannot follow a change at once is marked stale from the place of the change: one that is
still being built, one whose code is not loaded, and one that has much to replay. Catching up starts
from that mark.
"""

import math
from collections.abc import Callable, Container, Iterable, Mapping
from dataclasses import astuple, dataclass, replace
from enum import IntEnum
from functools import lru_cache
from time import perf_counter
from typing import Any

from ...base import cbor
from ..channels import RESERVED, Timeline, Topic, is_app_stream
from ..database import Txn
from .feed import EVERY_VIEW, RowChanges
from .fold import Fold, view_name
from .folding import AFRESH, CURRENT, CommutingFolding, Folding, OrderedFolding, Spend
from .partitions import PartitionedFolding
from .projection import Projection, generation_of

_DISCARD_ROWS = 250
# Among the marks, before the number of each view that has former rows to delete.
_UNSWEPT = b"unswept"

# A generation's id and a channel.
ViewKey = tuple[bytes, bytes]


class Stage(IntEnum):
    """Where a generation is in its life."""

    BUILDING = 0
    SERVED = 1
    DROPPED = 2


@dataclass(frozen=True)
class Generation:
    """One version of a projection, as it is stored with its views."""

    id: bytes
    name: str
    stream: str
    kinds: list[int]
    about: dict[str, Any]
    stage: int


class _Listing:
    """A set of generations, decoded once for all the transactions that see the same set."""

    def __init__(self, rows: Iterable[tuple[bytes, bytes]]) -> None:
        self.by_id = {id: Generation(id, *cbor.decode_trusted(row)) for id, row in rows}
        self.by_name = {(each.name, each.stage): each for each in self.by_id.values()}
        self.by_stream: dict[str, list[Generation]] = {}
        for each in self.by_id.values():
            if each.stage != Stage.DROPPED:
                self.by_stream.setdefault(each.stream, []).append(each)


@lru_cache(maxsize=32)
def _listing_of(rows: tuple[tuple[bytes, bytes], ...]) -> _Listing:
    return _Listing(rows)


def _free(_: float) -> None:
    """Spends work where there is no limit to it."""


class Catalogue:
    """The generations that one transaction sees."""

    def __init__(self, txn: Txn, timeline: Timeline) -> None:
        self._txn, self._timeline, self._stale = txn, timeline, txn["stale"]
        memo = txn.memo(("generations",))
        self._listing: _Listing = memo.get(_Listing) or memo.setdefault(_Listing, self._list())
        # What this transaction did: its part of the feed, and the long replays that it began.
        self.changes: list[RowChanges] = []
        self.replays: dict[ViewKey, Topic] = {}

    def _list(self) -> _Listing:
        return _listing_of(tuple(self._txn["generations"].scan()))

    def _relist(self) -> None:
        self._listing = self._list()
        self.changes.append(EVERY_VIEW)

    @property
    def generations(self) -> Mapping[bytes, Generation]:
        return self._listing.by_id

    def save(self, generation: Generation) -> None:
        self._txn["generations"].put(generation.id, cbor.encode(astuple(generation)[1:]))
        self._relist()

    def find(self, name: str, stage: Stage) -> Generation | None:
        return self._listing.by_name.get((name, stage))

    def channels(self, generation: Generation) -> list[bytes]:
        return [c for c in self._timeline.channels(generation.stream) if c[0] in generation.kinds]

    def fold(self, generation: Generation, channel: bytes, *, writing: bool = False) -> Fold:
        names, name = self._timeline.names, view_name(generation.id, channel)
        number = names.number(name) if writing else names.find(name)
        return Fold(self._txn, number)

    def _folding(
        self, generation: Generation, topic: Topic, projection: Projection, spend: Spend
    ) -> Folding:
        kind = PartitionedFolding if projection.is_partitioned else OrderedFolding
        kind = CommutingFolding if projection.commutes else kind
        number = self._timeline.names.number(view_name(generation.id, topic.channel))
        return kind(Fold(self._txn, number), self._timeline, topic, projection, spend)

    def judges(self, stream: str) -> list[Generation]:
        """The node's own projections of a stream. An event on which one raises is malformed."""
        following = () if is_app_stream(stream) else self._listing.by_stream.get(stream, ())
        return [each for each in following if each.stage == Stage.SERVED]

    def malformed(self, topic: Topic) -> Callable[[bytes], bool] | None:
        """A test of places in one of the node's own streams, or None if all of it is sound."""
        judges = self.judges(topic.stream) if topic.stream.startswith(RESERVED) else []
        here = [(g, self.fold(g, topic.channel)) for g in judges if topic.channel[0] in g.kinds]
        if judges and not here:
            return lambda _: True  # the stream does not belong in such a channel
        # A late event may have undone a failure that a stale view still shows.
        folds = [fold for g, fold in here if fold.failed and not self.is_stale(g, topic.channel)]
        return (lambda place: any(fold.has_failed(place) for fold in folds)) if folds else None

    def is_stale(self, generation: Generation, channel: bytes) -> bool:
        return self._stale.get(generation.id + channel) is not None

    def mark_stale(self, generation: Generation, channel: bytes) -> None:
        """From its beginning."""
        self._stale.put(generation.id + channel, AFRESH)

    def copy_view(self, other: "Catalogue", generation: Generation, channel: bytes) -> None:
        """From another file, with its mark if it is stale there."""
        self.fold(generation, channel, writing=True).copy(other.fold(generation, channel))
        if (mark := other._stale.get(generation.id + channel)) is None:
            self._stale.delete(generation.id + channel)
        else:
            self._stale.put(generation.id + channel, mark)

    def lag(self, generation: Generation) -> int:
        """Events that the generation's views have yet to apply."""
        lag = 0
        for channel, since in self._stale.under(generation.id).scan():
            held = self._timeline.streams.position(Topic(channel, generation.stream))
            lag += max(1, held - self.fold(generation, channel).applied(since))
        return lag

    def adopt(self, projections: Iterable[Projection]) -> None:
        """Begin a generation for each projection that has none."""
        for projection in projections:
            id = generation_of(projection)
            building = self.find(projection.name, Stage.BUILDING)
            if building and building.id != id:
                self._drop(building)
            while id in self.generations and self.generations[id].stage == Stage.DROPPED:
                self._discard(self.generations[id])
            if id not in self.generations:
                kinds, about = [*map(int, projection.kinds)], dict(projection.about)
                self.save(
                    Generation(id, projection.name, projection.stream, kinds, about, Stage.BUILDING)
                )
                for channel in self.channels(self.generations[id]):
                    if any(self._timeline.scan(Topic(channel, projection.stream))):
                        self.mark_stale(self.generations[id], channel)
                        # It is numbered now, so that a rebuild beside this finds the number given.
                        self.fold(self.generations[id], channel, writing=True)
            self._promote(self.generations[id])

    def _promote(self, generation: Generation) -> None:
        if generation.stage == Stage.BUILDING and not self._last_stale(generation.id):
            if old := self.find(generation.name, Stage.SERVED):
                self._drop(old)
            self.save(replace(generation, stage=Stage.SERVED))

    def drop(self, name: str) -> None:
        for generation in [g for g in self.generations.values() if g.name == name]:
            self._drop(generation)

    def _drop(self, generation: Generation) -> None:
        self._stale.under(generation.id).clear()
        self.save(replace(generation, stage=Stage.DROPPED))

    def _discard(self, generation: Generation) -> None:
        folds = (self.fold(generation, channel) for channel in self.channels(generation))
        if all(fold.discard(_DISCARD_ROWS) for fold in folds):
            self._txn["generations"].delete(generation.id)
            self._relist()

    def follow(self, topic: Topic, loaded: Mapping[bytes, Projection], spend: Spend) -> int:
        """Take in how the timeline has changed a topic.

        Returns how many events were undone in the node's own views, whose replays are not sliced.
        """
        if not (following := self._listing.by_stream.get(topic.stream)):
            return 0
        undone, channel, shift = 0, topic.channel, self._timeline.shift(topic)
        for generation in following:
            if channel[0] not in generation.kinds:
                continue
            key, projection = generation.id + channel, loaded.get(generation.id)
            mark = self._stale.get(key)
            if projection is None:
                self._stale.put(key, min(shift.since, CURRENT if mark is None else mark))
                self.changes.append(RowChanges(generation.name, channel, None))
                continue
            folding = self._folding(generation, topic, projection, spend)
            is_read = projection.background and generation.stage == Stage.SERVED
            if mark is not None:
                if is_read:
                    folding.remember_former()
                mark = folding.note(shift, mark)
            elif (mark := folding.follow(shift)) is not None:
                self.replays[generation.id, channel] = topic
            if mark is not None:
                folding.keep_served()
                self._stale.put(key, mark)
            elif is_read:
                self.changes.append(RowChanges(generation.name, channel, folding.changed))
            undone += 0 if projection.background else folding.undone
        return undone

    def catch_up(
        self,
        loaded: Mapping[bytes, Projection],
        deadline: float = math.inf,
        spend: Spend = _free,
        only: ViewKey | None = None,
    ) -> None:
        """Do what is left to do until the deadline, which is by `time.perf_counter`."""
        if only:
            self._catch_up(*only, loaded[only[0]], deadline, spend)
            return
        while True:
            if stale := next(
                ((id, row[0]) for id in loaded if (row := self._last_stale(id))), None
            ):
                self._catch_up(*stale, loaded[stale[0]], deadline, spend)
            elif row := self._stale.under(_UNSWEPT).last():
                if Fold(self._txn, row[0]).sweep(_DISCARD_ROWS):
                    self._stale.delete(_UNSWEPT + row[0])
            elif dropped := self._dropped():
                self._discard(dropped)
            else:
                return
            if perf_counter() > deadline:
                return

    def _last_stale(self, id: bytes) -> tuple[bytes, bytes] | None:
        return self._stale.under(id).last()

    def _dropped(self) -> Generation | None:
        return next((g for g in self.generations.values() if g.stage == Stage.DROPPED), None)

    def _catch_up(
        self, id: bytes, channel: bytes, projection: Projection, deadline: float, spend: Spend
    ) -> None:
        if (mark := self._stale.get(id + channel)) is None:
            return
        generation = self.generations[id]
        folding = self._folding(generation, Topic(channel, generation.stream), projection, spend)
        is_read = projection.background and generation.stage == Stage.SERVED
        if is_read and deadline < math.inf:
            folding.remember_former()
        if (mark := folding.work(mark, deadline)) is not None:
            folding.keep_served()
            self._stale.put(id + channel, mark)
            return
        self._stale.delete(id + channel)
        if folding.fold.end_replay():
            self._stale.put(_UNSWEPT + folding.fold.number, b"")
        if is_read:
            self.changes.append(RowChanges(generation.name, channel, None))
        self._promote(generation)

    def refold(self, generation: Generation, channel: bytes, projection: Projection) -> None:
        self.mark_stale(generation, channel)
        self._catch_up(generation.id, channel, projection, math.inf, _free)

    def is_level(self, topic: Topic, loaded: Container[bytes]) -> bool:
        """Whether queries of these generations answer with all of the topic."""
        return not any(
            each.stage == Stage.BUILDING or self.is_stale(each, topic.channel)
            for each in self._listing.by_stream.get(topic.stream, ())
            if each.id in loaded
        )

    def has_work(self, loaded: Iterable[bytes]) -> bool:
        """Whether `catch_up` has anything to do."""
        return bool(self._dropped()) or any(map(self._last_stale, (_UNSWEPT, *loaded)))
