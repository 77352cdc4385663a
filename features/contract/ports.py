"""Ports: how an earlier feature calls a later one without importing it.

The earlier service declares a method as a port, and calls it like any other. The later service
marks a method of the same signature with `provides`, and the node connects the two.
"""

from collections.abc import Callable, Hashable
from typing import Any, Concatenate, Generic, ParamSpec, Self, TypeVar, overload

from .marks import Wiring, mark

S = TypeVar("S")
P = ParamSpec("P")
R = TypeVar("R")


class _Declared(Generic[P, R]):
    def __init__(self, method: Callable[Concatenate[Any, P], R]) -> None:
        self._method, self.__doc__ = method, method.__doc__

    def __set_name__(self, owner: type, name: str) -> None:
        self.owner, self.name = owner, name


class port(_Declared[P, R]):
    """Declares a port with at most one provider. Its own body runs if the node has none."""

    @overload
    def __get__(self, service: None, owner: type) -> Self: ...
    @overload
    def __get__(self, service: object, owner: type) -> Callable[P, R]: ...
    def __get__(self, service: object, owner: type) -> Any:
        return self if service is None else self._method.__get__(service)

    def connect(self, service: object, provider: Any, _: tuple[Hashable, ...]) -> None:
        if vars(service).setdefault(self.name, provider) is not provider:
            raise TypeError(f"{self.owner.__name__}.{self.name} has two providers")


class Providers(Generic[P, R]):
    """All that provide a `multiport` on one node."""

    def __init__(self) -> None:
        self.all: list[Callable[P, R]] = []
        # Those that said what they are for, such as a stream or a type of request.
        self.by_key: dict[Any, Callable[P, R]] = {}

    def __call__(self, *args: P.args, **kwargs: P.kwargs) -> list[R]:
        """Calls each, in the order of their features."""
        return [each(*args, **kwargs) for each in self.all]


class multiport(_Declared[P, R]):
    """Declares a port with any number of providers. Its own body is never run."""

    @overload
    def __get__(self, service: None, owner: type) -> Self: ...
    @overload
    def __get__(self, service: object, owner: type) -> Providers[P, R]: ...
    def __get__(self, service: object, owner: type) -> Any:
        return self if service is None else vars(service).setdefault(self.name, Providers[P, R]())

    def connect(self, service: object, provider: Any, keys: tuple[Hashable, ...]) -> None:
        providers: Providers[P, R] = getattr(service, self.name)
        providers.all.append(provider)
        for key in keys:
            providers.by_key[key] = provider


def provides(
    declared: port[P, R] | multiport[P, R], *keys: Hashable
) -> Callable[[Callable[Concatenate[S, P], R]], Callable[Concatenate[S, P], R]]:
    """Connects a method to an earlier service's port, for a `multiport` perhaps under some keys."""

    def install(node: Wiring, service: object, method: Any) -> None:
        for consumer in node.instances_of(declared.owner):
            declared.connect(consumer, method, node.resolve(keys, service))

    return mark(install)
