"""Hearing of changes to a folder as they happen."""

import logging
import os
import threading
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import trio

_LOOK_SECONDS = 1
# A network disk tells of no change, so there is a scan this often in any case.
_SWEEP_LOOKS = 60
# And this often while the folder is missing or cannot be watched.
_POLL_SECONDS = 2


def _watch(root: Path, home: Path, poke: Callable[[], None], stop: threading.Event) -> None:
    """Calls `poke` on each change, until another folder is at that path."""
    import watchfiles

    def matters(_: object, changed: str) -> bool:
        path = Path(changed)
        is_hidden = any(part.startswith(".") for part in path.parts[len(root.parts) :])
        return not is_hidden and (root.is_relative_to(home) or not path.is_relative_to(home))

    logging.getLogger("watchfiles").setLevel(logging.ERROR)
    was = root.stat()
    batches = watchfiles.watch(  # pyright: ignore[reportUnknownMemberType]
        root,
        watch_filter=matters,
        debounce=500,
        stop_event=stop,
        rust_timeout=1000 * _LOOK_SECONDS,
        yield_on_timeout=True,
        ignore_permission_denied=True,
    )
    # The first also covers what changed before the watch was in place.
    for look, changes in enumerate(batches):
        is_replaced = not os.path.samestat(root.stat(), was)
        if is_replaced or any(Path(path) == root for _, path in changes):
            return
        if changes or look % _SWEEP_LOOKS == 0:
            poke()


async def watch(root: Path, home: Path, changed: Callable[[], None]) -> None:
    """Calls `changed` whenever the folder may have changed, until cancelled."""
    token, stop = trio.lowlevel.current_trio_token(), threading.Event()

    def work() -> None:
        with suppress(OSError, RuntimeError):
            _watch(root, home, lambda: token.run_sync_soon(changed), stop)

    async def stopping() -> None:
        try:
            await trio.sleep_forever()
        finally:
            stop.set()

    # The thread is waited for, since one in native code would crash the interpreter's exit.
    async with trio.open_nursery() as nursery:
        nursery.start_soon(stopping)
        while True:
            await trio.to_thread.run_sync(work, limiter=trio.CapacityLimiter(1))
            changed()
            await trio.sleep(_POLL_SECONDS)
