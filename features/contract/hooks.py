"""Decorators that have the node call a service's method: on a change, at the start, or for good.

Where one takes streams, each is a name, a `Stream`, or a function from the service to a name.
"""

from collections.abc import Awaitable, Callable, Sequence
from functools import partial
from typing import Any, TypeVar

from ...store import Run, Snapshot, Topic
from ...store.blobs import Blob
from ...store.channels import Newcomers, is_app_stream
from ...store.projections import Reactor
from .events import Stream
from .marks import Wiring, mark
from .operations import check_called
from .setup import Activity

StreamName = str | Stream[Any] | Callable[[Any], str]
Listener = TypeVar("Listener", bound=Callable[[Any, set[Topic]], None])
LogListener = TypeVar("LogListener", bound=Callable[[Any, set[Run]], None])
FileListener = TypeVar("FileListener", bound=Callable[[Any, Blob], None])
Recorder = TypeVar("Recorder", bound=Callable[[Any, Snapshot, Sequence[Newcomers]], None])
Work = TypeVar("Work", bound=Callable[..., Awaitable[object]])

_ALWAYS = Activity(0)


def _names(streams: Sequence[StreamName], service: object) -> frozenset[str]:
    resolved = Wiring.resolve(streams, service)
    return frozenset(each if isinstance(each, str) else each.name for each in resolved)


class _ReactorMethod:
    """Gives each service its own `Reactor` in place of the method."""

    def __init__(self, react: Any, streams: Sequence[StreamName], apps: bool) -> None:
        self._react, self._streams, self._apps = react, streams, apps
        mark(self._install)(self)

    def __get__(self, service: object, _: type) -> Reactor:
        if service is None:
            return self  # pyright: ignore[reportReturnType]
        names, apps = _names(self._streams, service), self._apps
        reactor = vars(service)[self._react.__name__] = Reactor(
            partial(self._react, service),
            lambda stream: stream in names or (apps and is_app_stream(stream)),
        )
        return reactor

    def _install(self, node: Wiring, service: object, reactor: Reactor) -> None:
        report = node.supervisor.reporter(node.features[service], self._react)
        node.store.add_reactor(reactor, report)


def reacts_to(
    *streams: StreamName, apps: bool = False
) -> Callable[[Callable[[Any, set[Topic] | None], Awaitable[None]]], _ReactorMethod]:
    """Makes a method a reactor, which looks at the views and does whatever is still to do.

    It runs at the start, when one of the streams has changed (with `apps`, any program's stream),
    and after `self.METHOD.wake()`. It is given the topics that changed, or None if any may have.
    """
    check_called(*streams)
    return lambda react: _ReactorMethod(react, streams, apps)


def on_change(*streams: StreamName, first: bool = False) -> Callable[[Listener], Listener]:
    """Calls a quick method with the topics of each step that changes a stream; with none, any step.

    One that only drops a cache goes `first`, so that no other listener reads the stale one.
    """

    check_called(*streams)

    def install(node: Wiring, service: object, method: Any) -> None:
        names, listeners = _names(streams, service), node.store.engine.listeners
        guarded = node.supervisor.guarded(node.features[service], method)
        listeners.add(guarded, names.__contains__ if names else None, first=first)

    return mark(install)


def on_append(*, first: bool = False) -> Callable[[LogListener], LogListener]:
    """Calls a quick method with the runs that each commit changes, before the views have them."""

    def install(node: Wiring, service: object, method: Any) -> None:
        guarded = node.supervisor.guarded(node.features[service], method)
        node.store.logs.listeners.add(guarded, first=first)

    return mark(install)


def on_damaged_file() -> Callable[[FileListener], FileListener]:
    """Calls a quick method with each whole file that turns out to be damaged."""

    def install(node: Wiring, service: object, method: Any) -> None:
        guarded = node.supervisor.guarded(node.features[service], method)
        node.store.blobs.damage_listeners.add(guarded)

    return mark(install)


def recorder(name: str) -> Callable[[Recorder], Recorder]:
    """Tells a method of each new event once, in the transaction that admits it, on any thread.

    It may write `Snapshot.records`, which tell of this node's own past. The `name` is stored.
    Events that come while its feature is not loaded are told at the next start that loads it.
    """
    return mark(lambda node, _, method: node.store.engine.backlog.add(name, method))


def on_rebuild() -> Callable[[Work], Work]:
    """Awaits a method after the views have been rebuilt, to make again what is kept beside them."""
    return mark(lambda node, _, method: node.store.add_rebuilder(method))


def derived_file(name: str, is_sound: Callable[[Any], Awaitable[bool]]) -> Callable[[Work], Work]:
    """Awaits a method to make that file of the home again, if a check finds that it is unsound."""

    def install(node: Wiring, service: object, method: Any) -> None:
        node.store.views_check.add_file(name, partial(is_sound, service), method)

    return mark(install)


def on_start(when: Activity = _ALWAYS) -> Callable[[Work], Work]:
    """Awaits a method before the node is ready. A `KithError` from it stops the opening."""
    check_called(when)
    return mark(lambda node, it, method: node.supervisor.prepare(node.features[it], method, when))


def background_task(when: Activity = _ALWAYS) -> Callable[[Work], Work]:
    """Runs a method for as long as the node does. If it crashes, it is reported and run again.

    If it takes trio's `task_status`, the node is ready only once it has called `started`.
    """
    check_called(when)
    return mark(lambda node, it, method: node.supervisor.add(node.features[it], method, when))
