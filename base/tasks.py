"""Work that goes on behind a `with` block."""

from collections.abc import AsyncGenerator
from contextlib import asynccontextmanager

import trio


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
        error = _lone(group)
    else:
        return
    raise error


def _lone(error: BaseException) -> BaseException:
    match error:
        case BaseExceptionGroup(exceptions=[only]):
            return _lone(only)
        case _:
            return error
