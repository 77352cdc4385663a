"""Which features a node has, and which operations they declare."""

from collections.abc import Sequence
from functools import cache
from importlib import import_module

from ..base.lazy import loading
from ..features.contract import Feature, Operation, operations_of

# Features that serve pages of their own, and so live here. Each runs with the group named.
_OF_THE_API = {"agents": [".bridge"], "home": [".kiosk", ".remote"]}


@cache
@loading()
def features_in(group: str) -> list[Feature]:
    package = import_module(f"..features.{group}", __package__)
    modules = [f"{package.__name__}.{name}" for name in package.FEATURES]
    modules += _OF_THE_API.get(group, ())
    return [import_module(module, __package__).FEATURE for module in modules]


def features_of(groups: Sequence[str]) -> list[Feature]:
    return [feature for group in groups for feature in features_in(group)]


def operations_in(feature: Feature) -> list[Operation]:
    return [each for service in feature.services for each in operations_of(service)]
