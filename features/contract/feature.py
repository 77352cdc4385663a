"""A feature, and the services that do its work."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any, ClassVar

from ...store import Projection
from .events import Stream


class Service:
    """An object with operations, hooks or ports, of which each node has one.

    The node constructs it, and gives each parameter by its annotation: the `Store`, the `Setup`,
    the `Supervisor`, or another service. A constructor only keeps what it is given. The node then
    connects the service's hooks and ports, and those of each service that it holds in an attribute.
    """

    # The attribute of `Node` and of `Client` that has its operations. Services may share one.
    part: ClassVar[str] = ""


@dataclass(frozen=True)
class Feature:
    """All that one folder adds to a node. Its package exports it as `FEATURE`."""

    name: str
    _: KW_ONLY
    # The streams that it writes, with the type of each event.
    events: Sequence[Stream[Any]] = ()
    projections: Sequence[type[Projection]] = ()
    services: Sequence[type[Service]] = ()
    # Its section of the OpenAPI document, if that is not its name.
    tag: str | None = None
