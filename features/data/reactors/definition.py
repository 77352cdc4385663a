"""What a program writes to have a reactor."""

import inspect
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Any

from ....base.errors import Invalid
from ..streams import check_label, takes
from .values import StreamEvent

Function = Callable[[StreamEvent, Any], Awaitable[object]]


@dataclass(frozen=True)
class Reactor:
    """A program's function, with the stream whose events it is called for."""

    name: str
    stream: str
    function: Function


def reactor(name: str, *, stream: str) -> Callable[[Function], Reactor]:
    """Makes `async def f(event, node)` a reactor.

    Its progress is stored under `name`, so a new name starts again from the first event.
    """
    check_label(name, "a reactor")
    check_label(stream, "a stream")

    def decorate(function: Function) -> Reactor:
        if not takes(function, 2):
            raise Invalid(f"the reactor {name!r} must take two arguments: event, node")
        if not inspect.iscoroutinefunction(function):
            raise Invalid(f"the reactor {name!r} must be an `async def`")
        return Reactor(name, stream, function)

    return decorate
