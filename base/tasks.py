"""Work that goes on behind a `with` block."""

import logging
from collections.abc import AsyncGenerator, Awaitable, Callable
from concurrent.futures import Future
from contextlib import asynccontextmanager
from typing import Any, TypeVar

import trio

from .errors import KithError

T = TypeVar("T")

_RESTART_SECONDS = 5

logger = logging.getLogger("kithmesh")


@asynccontextmanager
async def background() -> AsyncGenerator[trio.Nursery]:
    """A nursery that is cancelled when the block ends.

    A lone error comes out as itself, so that `except NotFound` around the block works as it reads.
    """
    try:
        async with trio.open_nursery() as nursery:
            yield nursery
            nursery.cancel_scope.cancel()
    except BaseExceptionGroup as group:
        # An error may meet a cancellation from outside, which the next checkpoint raises again.
        error = _lone(group.split(trio.Cancelled)[1] or group)
    else:
        return
    raise error


@asynccontextmanager
async def uninterrupted() -> AsyncGenerator[None]:
    """For steps that belong together: a cancellation comes before them or after them."""
    await trio.lowlevel.checkpoint_if_cancelled()
    with trio.CancelScope(shield=True):
        yield


async def persisting(
    task: Callable[[], Awaitable[None]], report: Callable[[Exception], None] = lambda _: None
) -> None:
    """Run a task, and again if it fails, so that one feature's fault does not stop the node."""
    while True:
        try:
            return await task()
        except Exception as error:
            logger.exception("a task failed, and will be started again")
            report(error)
        await trio.sleep(_RESTART_SECONDS)


def _lone(error: BaseException) -> BaseException:
    match error:
        case BaseExceptionGroup(exceptions=[only]):
            return _lone(only)
        # Workers that lose one thing all fail for that cause.
        case BaseExceptionGroup(exceptions=errors) if all(isinstance(e, KithError) for e in errors):
            return errors[0]
        case _:
            return error


class ThreadQueue:
    """Blocking calls, one after another on a thread, which is woken once for all that wait."""

    def __init__(self) -> None:
        self._waiting: list[tuple[Callable[[], Any], Future[Any]]] = []
        self._turn = trio.Lock()

    async def run(self, call: Callable[[], T]) -> T:
        """Like `trio.to_thread.run_sync`, a call that was begun is not abandoned."""
        await trio.lowlevel.checkpoint_if_cancelled()
        self._waiting.append((call, result := Future[T]()))
        with trio.CancelScope(shield=True):
            async with self._turn:
                if not result.done():
                    calls, self._waiting = self._waiting, []
                    await trio.to_thread.run_sync(_run_all, calls)
        return result.result()


def _run_all(calls: list[tuple[Callable[[], Any], Future[Any]]]) -> None:
    for call, result in calls:
        try:
            result.set_result(call())
        except Exception as error:
            result.set_exception(error)
