"""Turning the events that arrive into notices, each described by its own feature."""

from collections.abc import AsyncIterator
from contextlib import suppress
from itertools import islice

import trio

from ....base.errors import Invalid, NotFound
from ....store import Event, Snapshot, Store
from ....store.channels import Arrival, is_app_stream
from ...contract import Feature, Service, Value, multiport, operation
from ...contract.pages import number_cursor
from .values import Notice

_STRIDE = 256


class News(Service):
    """Everything that happens on this node, as one stream that can be resumed."""

    part = "news"

    def __init__(self, store: Store) -> None:
        self._store = store
        self.opened = self.cursor

    @multiport
    def describe(
        self, snapshot: Snapshot, arrival: Arrival, event: Event, /
    ) -> tuple[str, Value] | None:
        """The kind and value of an arrival's notice, if any. Keyed by stream, or None for apps."""

    @property
    def cursor(self) -> str:
        """Resuming from this gives whatever happens from now on."""
        with self._store.read() as snapshot:
            return str(snapshot.timeline.last_arrival)

    def position(self, cursor: str) -> int:
        """The number of the arrival that a cursor names."""
        if (number := number_cursor(cursor)) > int(self.cursor):
            raise Invalid(
                "that cursor is past all that this home has seen: start again without one"
            )
        return number

    @operation()
    def follow(self, after: str | None = None) -> AsyncIterator[Notice]:
        """Follow the node's notices from now on, or from after the one with that id."""
        return self._follow(self.position(self.cursor if after is None else after))

    async def _follow(self, position: int) -> AsyncIterator[Notice]:
        while True:
            notices, reached = self._read(position)
            if reached == position:
                await self._store.engine.stepped.wait()
            position = reached
            await trio.lowlevel.checkpoint()
            for notice in notices:
                yield notice

    def _read(self, position: int) -> tuple[list[Notice], int]:
        notices: list[Notice] = []
        with self._store.read() as snapshot:
            for arrival in islice(snapshot.timeline.arrivals(position), _STRIDE):
                # A step on a thread commits before features hear of it, and can describe it.
                if arrival.number > self._store.engine.announced:
                    break
                position = arrival.number
                event = snapshot.timeline.get(arrival.id)
                if event is None and arrival.gone:
                    notices.append(
                        Notice(id=str(position), kind="void", data={"id": arrival.id.hex()})
                    )
                describe = event and self.describe.by_key.get(
                    None if is_app_stream(event.stream) else event.stream
                )
                if not (event and describe) or snapshot.is_malformed(event):
                    continue
                # A well-formed event may still tell of something that makes no sense here.
                with suppress(ValueError, LookupError, TypeError, Invalid, NotFound):
                    if said := describe(snapshot, arrival, event):
                        data = said[1].model_dump(mode="json")
                        notices.append(Notice(id=str(position), kind=said[0], data=data))
        return notices, position


FEATURE = Feature("news", services=[News])
