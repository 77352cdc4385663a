"""How a decorator on a service's method comes to take effect when a node is made."""

import inspect
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import cache
from typing import Any, TypeVar

from ...store import Store
from .operations import members_of
from .supervisor import Supervisor

F = TypeVar("F")


@dataclass
class Wiring:
    """What a marked method can be connected to."""

    store: Store
    supervisor: Supervisor
    # Every service of the node, held ones included, with the name of its feature.
    features: dict[Any, str] = field(default_factory=dict[Any, str])

    def instances_of(self, kind: type) -> list[object]:
        return [each for each in self.features if isinstance(each, kind)]

    @staticmethod
    def resolve(names: Iterable[Any], service: object) -> tuple[Any, ...]:
        """A stream or a key may be a function of the service, if each instance has its own."""
        return tuple(each(service) if inspect.isfunction(each) else each for each in names)


# Called with the node's wiring, the service, and the method bound to that service.
Install = Callable[[Wiring, Any, Any], object]


def mark(install: Install) -> Callable[[F], F]:
    """A decorator that leaves the method as it is, and has `install` called for each node."""

    def decorate(method: F) -> F:
        vars(method).setdefault("marks", []).append(install)
        return method

    return decorate


@cache
def marks_of(service: Any) -> list[tuple[str, Install]]:
    """Each marked method of a class and its bases, by name."""
    return [
        (name, install)
        for name, each in members_of(service).items()
        for install in getattr(each, "__dict__", {}).get("marks", ())
    ]
