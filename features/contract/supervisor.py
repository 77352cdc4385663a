"""Running the features' tasks, so that a crash in one is reported and stops no other."""

import inspect
import logging
from collections.abc import Awaitable, Callable
from functools import partial
from typing import Any, TypeVar

import trio

from ...base.errors import KithError
from ...base.tasks import persisting
from .setup import Activity
from .values import Crash

T = TypeVar("T")
Task = Callable[..., Awaitable[None]]

logger = logging.getLogger("kithmesh")


class _Readiness:
    """A `task_status` that a task may use again each time that it is restarted."""

    def __init__(self) -> None:
        self.reached = trio.Event()

    def started(self, _: object = None) -> None:
        self.reached.set()


class Supervisor:
    """Keeps one node's tasks running, and counts the crashes of its tasks, reactors and hooks."""

    def __init__(self, activities: Activity) -> None:
        self._activities = activities
        self._crashes: dict[str, Crash] = {}
        # What the node waits for before it is ready, and what then runs beside it.
        self._steps: list[Callable[[trio.Nursery], Awaitable[None]]] = []
        self._tasks: list[Task] = []

    @property
    def crashes(self) -> list[Crash]:
        return [*self._crashes.values()]

    def reporter(self, feature: str, method: Any) -> Callable[[Exception], None]:
        """A function that counts a crash of the method."""
        where = method.__qualname__

        def report(error: Exception) -> None:
            count = before.count + 1 if (before := self._crashes.get(where)) else 1
            kind = type(error).__name__
            self._crashes[where] = Crash(feature=feature, where=where, error=kind, count=count)

        return report

    def guarded(self, feature: str, method: Callable[[T], None]) -> Callable[[T], None]:
        """The method, made to report an error instead of raising it."""
        report = self.reporter(feature, method)

        def call(argument: T) -> None:
            try:
                method(argument)
            except Exception as error:
                logger.exception("a listener of %s failed", feature)
                report(error)

        return call

    def prepare(self, feature: str, method: Task, when: Activity) -> None:
        """Await the method once at the start, if this node does all that is in `when`."""

        async def step(_: trio.Nursery) -> None:
            try:
                await method()
            except KithError:
                raise  # it says what the opener must mend
            except Exception as error:
                logger.exception("%s failed to start", feature)
                self.reporter(feature, method)(error)

        if when in self._activities:
            self._steps.append(step)

    def add(self, feature: str, method: Task, when: Activity) -> None:
        """Keep the method running, if this node does all that is in `when`."""
        report, readiness = self.reporter(feature, method), _Readiness()

        def report_and_go_on(error: Exception) -> None:
            report(error)
            readiness.started()

        async def step(nursery: trio.Nursery) -> None:
            nursery.start_soon(persisting, partial(method, task_status=readiness), report_and_go_on)
            await readiness.reached.wait()

        if when not in self._activities:
            return
        if "task_status" in inspect.signature(method).parameters:
            self._steps.append(step)
        else:
            self._tasks.append(partial(persisting, method, report))

    async def start(self, nursery: trio.Nursery) -> None:
        """Returns when the node is ready, with the tasks running in the nursery."""
        for step in self._steps:
            await step(nursery)
        for task in self._tasks:
            nursery.start_soon(task)
        await trio.lowlevel.checkpoint()
