"""Keeping Python's garbage collector out of work that makes many objects and no cycles."""

import gc
from collections.abc import Generator
from contextlib import contextmanager


@contextmanager
def collector_paused() -> Generator[bool]:
    """Yields whether it was running. Never hold it across an `await`.

    The collector would take the block's objects for long-lived ones, and once there seem to be
    enough of those it goes over every object in the process, which stops Python for 40 ms or more.
    """
    # Only whoever will start it again may stop it, or two threads could leave it stopped.
    if was_running := gc.isenabled():
        gc.disable()
    try:
        yield was_running
    finally:
        if was_running:
            gc.enable()
