"""Which views are stored, which of them are served, and which are behind.

Each version of a projection is a generation, with views of its own. A new one is built beside the
one that is served, takes its place when level, and the old one is then deleted a little at a time.

A view that cannot follow a change at once, because it is still being built or its code is not
loaded, is marked stale from the place of the change. Catching up starts from that mark.
"""

import sys
from collections.abc import Callable, Container, Iterable, Mapping
from dataclasses import astuple, dataclass, replace
from enum import IntEnum
from functools import cached_property, lru_cache
from typing import Any

from ...base import cbor
from ..channels import RESERVED, Timeline, Topic, is_app_stream
from ..database import Txn
from .fold import STRETCH, Fold, view_name
from .projection import Projection, generation_of

# Past every place: the view is right as far as it goes.
_UNWOUND = b"\xff"
_DISCARD_ROWS = 1000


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


@lru_cache(maxsize=32)
def _decoded(rows: tuple[tuple[bytes, bytes], ...]) -> Mapping[bytes, Generation]:
    return {id: Generation(id, *cbor.decode_trusted(row)) for id, row in rows}


class Catalogue:
    """The generations that one transaction sees."""

    def __init__(self, txn: Txn, timeline: Timeline) -> None:
        self._txn, self._timeline, self._stale = txn, timeline, txn["stale"]

    @cached_property
    def generations(self) -> dict[bytes, Generation]:
        # Every step reads these, and they seldom change.
        return dict(_decoded(tuple(self._txn["generations"].first(sys.maxsize, None))))

    def save(self, generation: Generation) -> None:
        self.generations[generation.id] = generation
        self._txn["generations"].put(generation.id, cbor.encode(astuple(generation)[1:]))

    def find(self, name: str, stage: Stage) -> Generation | None:
        return next(
            (g for g in self.generations.values() if (g.name, g.stage) == (name, stage)), None
        )

    def channels(self, generation: Generation) -> list[bytes]:
        return [c for c in self._timeline.channels(generation.stream) if c[0] in generation.kinds]

    def fold(self, generation: Generation, channel: bytes, *, writing: bool = False) -> Fold:
        names, name = self._timeline.names, view_name(generation.id, channel)
        number = names.number(name) if writing else names.find(name)
        return Fold(self._txn, self._timeline, Topic(channel, generation.stream), number)

    def judges(self, stream: str) -> list[Generation]:
        """The node's own projections of a stream. An event on which one raises is malformed."""
        served = (g for g in self.generations.values() if g.stage == Stage.SERVED)
        return [] if is_app_stream(stream) else [g for g in served if g.stream == stream]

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
        self._stale.put(generation.id + channel, b"")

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
            self._promote(self.generations[id])

    def _promote(self, generation: Generation) -> None:
        if generation.stage == Stage.BUILDING and not self._stale.under(generation.id).last():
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
            del self.generations[generation.id]

    def follow(
        self,
        topic: Topic,
        since: bytes,
        loaded: Mapping[bytes, Projection],
        spend: Callable[[float], None],
    ) -> int:
        """The topic has changed from a place on. Returns at least how many events were undone."""
        undone, folding = 0, list[tuple[Fold, Projection]]()
        for generation in self.generations.values():
            follows = generation.stream == topic.stream and topic.channel[0] in generation.kinds
            if not follows or generation.stage == Stage.DROPPED:
                continue
            mark = self._stale.get(generation.id + topic.channel)
            if mark is None and generation.id in loaded:
                fold = self.fold(generation, topic.channel, writing=True)
                while fold.unwind(since):
                    spend(1)
                    undone += STRETCH
                folding.append((fold, loaded[generation.id]))
            else:
                self._stale.put(
                    generation.id + topic.channel, min(since, _UNWOUND if mark is None else mark)
                )
        # In step, so that each stretch is read once.
        while folding := [each for each in folding if each[0].advance(each[1], spend)]:
            pass
        return undone

    def catch_up(self, loaded: Mapping[bytes, Projection]) -> bool:
        """Do a little of what is left to do. Returns False if nothing was."""
        for id, projection in loaded.items():
            if (row := self._stale.under(id).last()) is None:
                continue
            (channel, since), generation = row, self.generations[id]
            fold = self.fold(generation, channel, writing=True)
            if not fold.unwind(since):
                self._stale.put(id + channel, _UNWOUND)
                if not fold.advance(projection, lambda _: None):
                    self._stale.delete(id + channel)
                    self._promote(generation)
            return True
        dropped = next((g for g in self.generations.values() if g.stage == Stage.DROPPED), None)
        if dropped:
            self._discard(dropped)
        return dropped is not None

    def is_level(self, topic: Topic, loaded: Container[bytes]) -> bool:
        """Whether queries of these generations answer with all of the topic."""
        return not any(
            each.stream == topic.stream
            and (each.stage == Stage.BUILDING or self.is_stale(each, topic.channel))
            for id, each in self.generations.items()
            if id in loaded
        )

    def has_work(self, loaded: Iterable[bytes]) -> bool:
        dropped = (generation.stage == Stage.DROPPED for generation in self.generations.values())
        return any(dropped) or any(self._stale.under(id).last() for id in loaded)
