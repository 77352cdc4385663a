"""Bounding the time that checking a caller's arguments takes.

No schema can be trusted to be cheap for all arguments. So a check calls `spend` as it goes, and is
ended once it has used its processor time. It gets a moment on the event loop, which is enough for
most, and then starts again on a thread with as much as its arguments' size calls for.
"""

import re
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from contextvars import ContextVar
from functools import lru_cache
from itertools import islice
from typing import Any, TypeVar, cast

import trio

T = TypeVar("T")

TOO_SLOW = "$: they take too long to check against the tool's schema"
_LOOP_SECONDS, _LOOP_VALUES, _LOOP_CHARACTERS = 0.01, 1000, 10_000
_BASE_SECONDS, _SECONDS_A_VALUE, _MOST_SECONDS = 0.5, 0.0002, 20
# Unasked, a thread gives up the GIL only every 5 ms, and the loop needs it after each system call.
_TURN_SECONDS = 0.0002
# An escape, which is kept; or a brace that begins no count, which `regex` would take for its own.
_BRACE = re.compile(r"(\\N\{|\\.)|\{(?![0-9]*,?[0-9]*\})", re.DOTALL)


class OverBudget(Exception):
    """Raised inside a check that has used up its time."""


class _Budget:
    """The processor time that one check may use, on the thread that makes this."""

    def __init__(self, seconds: float, *, takes_turns: bool) -> None:
        self._end, self._takes_turns = time.thread_time() + seconds, takes_turns
        self._left, self._turn_end = seconds, 0.0

    def left(self) -> float:
        if time.perf_counter() >= self._turn_end:
            if self._takes_turns:
                time.sleep(0)
            self._left = self._end - time.thread_time()
            self._turn_end = time.perf_counter() + _TURN_SECONDS
        if self._left <= 0:
            raise OverBudget
        return self._left


_current = ContextVar[_Budget | None]("budget", default=None)


def spend() -> float | None:
    """The seconds that are left, or None outside a check. Raises OverBudget if there are none."""
    return (budget := _current.get()) and budget.left()


@lru_cache(256)
def _compiled(pattern: str, flags: int) -> Any:
    import regex

    named = [flag.name for flag in re.RegexFlag(flags) if flag.name]  # their numbers differ
    pattern = _BRACE.sub(lambda found: found[1] or r"\{", pattern)
    return regex.compile(pattern, sum(regex.RegexFlag[name] for name in named))


def matches(pattern: str, text: str, flags: int = 0) -> bool:
    """As `re.search`, which can neither be stopped nor lets other threads run."""
    compiled = _compiled(pattern, flags)
    try:
        return bool(compiled.search(text, concurrent=True, timeout=spend()))
    except TimeoutError:
        raise OverBudget from None


def _values(args: object) -> Iterator[object]:
    left = [args]
    while left:
        yield (value := left.pop())
        if isinstance(value, dict):
            left += cast("dict[str, object]", value).values()
        elif isinstance(value, list):
            left += cast("list[object]", value)


def _run(check: Callable[[], T], budget: _Budget) -> T:
    token = _current.set(budget)
    try:
        return check()
    finally:
        _current.reset(token)


def on_the_loop(check: Callable[[], T], args: object) -> T:
    """Raises OverBudget if it needs a thread."""
    values = [*islice(_values(args), _LOOP_VALUES)]
    characters = sum(len(each) for each in values if isinstance(each, str))
    if len(values) == _LOOP_VALUES or characters > _LOOP_CHARACTERS:
        raise OverBudget
    return _run(check, _Budget(_LOOP_SECONDS, takes_turns=False))


async def on_a_thread(check: Callable[[], T], args: object, threads: trio.CapacityLimiter) -> T:
    """Raises OverBudget if the arguments are to be refused."""

    def work() -> T:
        values = sum(1 for _ in islice(_values(args), int(_MOST_SECONDS / _SECONDS_A_VALUE)))
        return _run(check, _Budget(_BASE_SECONDS + values * _SECONDS_A_VALUE, takes_turns=True))

    return await trio.to_thread.run_sync(work, abandon_on_cancel=True, limiter=threads)


async def within_budget(check: Callable[[], T], args: object, threads: trio.CapacityLimiter) -> T:
    with suppress(OverBudget):
        return on_the_loop(check, args)
    return await on_a_thread(check, args, threads)
