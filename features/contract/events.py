"""Streams of typed events, and projections that are given them decoded."""

from abc import abstractmethod
from collections.abc import Collection, Mapping
from functools import cache
from typing import Any, ClassVar, Generic, TypeVar

from pydantic import TypeAdapter

from ...store import Channel, Event, Kind, Post, Projection, View

B = TypeVar("B", covariant=True)


@cache
def adapter(kind: Any) -> TypeAdapter[Any]:
    return TypeAdapter(kind)


class Stream(Generic[B]):
    """One of the node's own streams: the kinds of channel that it is in, and its events' bodies.

    An event of another type, or whose body does not fit, is malformed: it is counted, and no
    projection, recorder or reader is given it. The name and the types are stored in signed logs,
    so they can never change. Raise `version` when a body's model comes to refuse more.
    """

    def __init__(
        self, name: str, kinds: Collection[Kind], bodies: Mapping[str, type[B]], version: int = 1
    ) -> None:
        self.name, self.kinds, self.bodies, self.version = name, kinds, bodies, version
        # Where types share a model, `post` takes the first unless it is told another.
        self._types = {body: type for type, body in reversed([*bodies.items()])}

    def decode(self, event: Event) -> B:
        """Raises if the event is malformed."""
        return adapter(self.bodies[event.type]).validate_python(event.body)

    def post(
        self, channel: Channel, body: Any, *, type: str | None = None, sparse: bool = False
    ) -> Post:
        """The event to give to `Store.write`. A `sparse` one has only the fields that were set."""
        type = type or self._types[body.__class__]
        plain = adapter(body.__class__).dump_python(body, mode="json", exclude_unset=sparse)
        return Post(channel, self.name, type, plain)


class TypedProjection(Projection):
    """Folds the stream in `events` into tables. Give it a `name` too, which is stored."""

    events: ClassVar[Stream[Any]]

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        if "events" in vars(cls):
            cls.stream, cls.kinds = cls.events.name, vars(cls).get("kinds", cls.events.kinds)

    def apply(self, event: Event, view: View) -> None:
        if not event.erased:
            self.update(event, self.events.decode(event), view)

    @abstractmethod
    def update(self, event: Event, body: Any, view: View) -> None:
        """Change the view's tables for one event. It must depend on nothing but its arguments."""
