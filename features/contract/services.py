"""Making one node's services from its features, and connecting them to its store."""

import inspect
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from typing import Any, TypeVar, get_type_hints

import trio

from ...store import Projection, Store
from ...store.projections import Schema
from .feature import Feature, Service
from .marks import Wiring, marks_of
from .setup import Setup
from .supervisor import Supervisor

T = TypeVar("T")


@cache
def _needs(service: Any) -> dict[str, Any]:
    hints, names = get_type_hints(service.__init__), inspect.signature(service).parameters
    if missing := names.keys() - hints.keys():
        raise TypeError(f"annotate {min(missing)} of {service.__name__}, so that it can be given")
    return {name: hints[name] for name in names}


class Services:
    """The services of one node, by their classes: `services[Contacts]`."""

    def __init__(self, features: Sequence[Feature], store: Store, setup: Setup) -> None:
        self.features, self._store = features, store
        self._supervisor = supervisor = Supervisor(setup.activities)
        self._made: dict[type, Any] = {Store: store, Setup: setup, Supervisor: supervisor}
        self._declared = {kind: each.name for each in features for kind in each.services}
        self._wiring = wiring = Wiring(store, supervisor)
        for feature in features:
            store.engine.projections += _projections_of(feature)
            for kind in feature.services:
                self._make(kind)
        for service in wiring.features:
            for name, install in marks_of(service.__class__):
                install(wiring, service, getattr(service, name))

    def __getitem__(self, kind: type[T]) -> T:
        return self._made[kind]

    def __iter__(self) -> Iterator[Service]:
        """Every service, with those that others hold."""
        return iter(self._wiring.features)

    def _make(self, kind: type[Service]) -> Any:
        if kind not in self._made:
            if kind not in self._declared:
                raise TypeError(f"{kind} is needed, but is among no loaded feature's `services`")
            service = kind(**{name: self._make(each) for name, each in _needs(kind).items()})
            self._made[kind] = service
            self._adopt([service], self._declared[kind])
        return self._made[kind]

    def _adopt(self, values: Iterable[object], feature: str) -> None:
        for each in values:
            if isinstance(each, Service) and each not in self._wiring.features:
                self._wiring.features[each] = feature
                if isinstance(each, Projection):
                    self._store.engine.projections.append(each)
                self._adopt(vars(each).values(), feature)

    async def start(self, nursery: trio.Nursery) -> None:
        """Start the store and then the services' tasks. Returns when the node is ready."""
        await nursery.start(self._store.run)
        await self._supervisor.start(nursery)


def _projections_of(feature: Feature) -> list[Projection]:
    """With a schema wherever no projection would find out that an event is malformed."""
    projections = [kind() for kind in feature.projections]
    for stream in feature.events:
        folded = {kind for each in projections if each.stream == stream.name for kind in each.kinds}
        if unfolded := [kind for kind in stream.kinds if kind not in folded]:
            projections.append(Schema(stream.name, unfolded, stream.decode, stream.version))
    return projections
