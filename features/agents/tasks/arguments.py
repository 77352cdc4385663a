"""Checking each call's arguments once, so that a slow check delays only its own caller.

The library that checks JSON Schemas is slow to import, so that is put off.
"""

import math
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import trio

from ....base.errors import Invalid
from ...contract import Service
from .budget import TOO_SLOW, OverBudget, on_a_thread, on_the_loop

_THREADS = 4
_MOST_QUOTED = 300


def check_schema(schema: dict[str, Any]) -> None:
    from jsonschema import Draft202012Validator, SchemaError

    try:
        Draft202012Validator.check_schema(schema)
    except SchemaError as error:
        raise Invalid(f"that is not a JSON Schema: {error.message[:_MOST_QUOTED]}") from None


def checker_for(schema: dict[str, Any]) -> Callable[[object], str | None]:
    """It gives the first mistake in some arguments, and keeps to the budget."""
    from .keywords import validator_for

    def mistake_in(args: object) -> str | None:
        try:
            error = next(validator_for(schema).iter_errors(args), None)
        except OverBudget:
            raise
        except Exception:
            return "$: they cannot be checked against the tool's schema"
        return error and f"{error.json_path[:100]}: {error.message[-_MOST_QUOTED:]}"

    return mistake_in


class Unchecked(Exception):
    """Raised for a call whose arguments are being checked on a thread."""


class Check(NamedTuple):
    """One call's arguments, and the schema that they must fit."""

    peer: str
    id: bytes
    args: object
    schema: dict[str, Any]


class ArgumentChecks(Service):
    """The outcomes for calls that have yet to start, and one slow check at a time for each peer."""

    def __init__(self) -> None:
        self._outcomes: dict[bytes, tuple[dict[str, Any], str | None]] = {}  # by id
        self._busy: set[str] = set()
        self._slow, self._queued = trio.open_memory_channel[Check](math.inf)
        self._threads = trio.CapacityLimiter(_THREADS)

    @property
    def idle(self) -> bool:
        return not self._busy

    def is_busy_with(self, peer: str) -> bool:
        return peer in self._busy

    def mistake_in(self, check: Check) -> str | None:
        """Where and how the arguments are wrong. Raises Unchecked until that is known."""
        schema, mistake = self._outcomes.get(check.id, (None, None))
        if schema == check.schema:
            return mistake
        if check.peer in self._busy:
            raise Unchecked
        try:
            mistake = on_the_loop(partial(checker_for(check.schema), check.args), check.args)
        except OverBudget:
            self._busy.add(check.peer)
            self._slow.send_nowait(check)
            raise Unchecked from None
        self._outcomes[check.id] = check.schema, mistake
        return mistake

    def forget(self, id: bytes) -> None:
        self._outcomes.pop(id, None)

    async def run(self, finished: Callable[[str], None]) -> None:
        """`finished` is told whose check has ended."""
        async with trio.open_nursery() as nursery:
            async for check in self._queued:
                nursery.start_soon(self._finish, check, finished)

    async def _finish(self, check: Check, finished: Callable[[str], None]) -> None:
        work = partial(checker_for(check.schema), check.args)
        try:
            mistake = await on_a_thread(work, check.args, self._threads)
        except OverBudget:
            mistake = TOO_SLOW
        self._outcomes[check.id] = check.schema, mistake
        self._busy.discard(check.peer)
        finished(check.peer)
