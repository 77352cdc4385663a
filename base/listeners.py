"""Calling back whoever has asked to hear of something."""

from collections.abc import Callable, Generator
from contextlib import contextmanager
from typing import Generic, ParamSpec

P = ParamSpec("P")


class Listeners(list[Callable[P, object]], Generic[P]):
    """The functions to call when one kind of thing happens, in order."""

    def add(self, listener: Callable[P, object], *, first: bool = False) -> None:
        self.insert(0 if first else len(self), listener)

    @contextmanager
    def during(self, listener: Callable[P, object]) -> Generator[None]:
        """Call `listener` too, for the length of the block."""
        self.add(listener)
        try:
            yield
        finally:
            self.remove(listener)

    def tell(self, *args: P.args, **kwargs: P.kwargs) -> None:
        # A copy, since another thread or a listener may change the list meanwhile.
        for listener in tuple(self):
            listener(*args, **kwargs)
