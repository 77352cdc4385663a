"""Live queries on the feed of row changes.

Equal queries share one answer. Each is listed under the common beginning of each range of stored
keys that it selects, and under the rows that it shows, so a changed row finds the queries that it
can affect by a few look-ups, however many there are.
"""

from collections import Counter
from collections.abc import AsyncGenerator, Awaitable, Callable, Hashable, Mapping, Sequence
from typing import NamedTuple

import trio

from ....base.signal import Signal
from ....store.projections import EVERY_VIEW, RowChanges, end_of
from .values import Rows, etag_of


class Selection(NamedTuple):
    """The stored keys on which one answer depends."""

    ranges: Sequence[tuple[bytes, bytes]]
    # Past a full page, a key matters only if it goes: it may have been the last one to follow.
    beyond: tuple[bytes, bytes] | None
    shown: Sequence[bytes]  # by an index, whose entries stay the same when other fields change

    def beginnings(self) -> set[bytes]:
        return {*self.shown, *(_beginning(low, high) for low, high in self.ranges if low < high)}

    def is_changed_by(self, key: bytes, row: bytes | None) -> bool:
        if row is not None and self.beyond and self.beyond[0] <= key < self.beyond[1]:
            return False
        return any(low <= key < high for low, high in self.ranges) or key in self.shown


def _beginning(low: bytes, high: bytes) -> bytes:
    """Every key of the range begins with this."""
    if high <= end_of(low):
        return low
    return low[: next((at for at, byte in enumerate(low) if byte != high[at]), len(low))]


Answer = Callable[[], Awaitable[tuple[Rows, Selection]]]


class _LiveQuery:
    """One query, with its latest answer and those who watch it."""

    def __init__(self) -> None:
        self.watchers = 0
        self.rows = ""  # as JSON, since each watcher gets values of its own to change
        self.selection = Selection((), None, ())
        self.etag, self.revision = "", -1
        self.is_due = False  # a change has come that may affect the answer
        self.changed = Signal()

    def wake(self) -> None:
        if not self.is_due:
            self.is_due = True
            self.changed.fire()


class _LiveView:
    """The live queries of one view."""

    def __init__(self) -> None:
        self.queries: dict[Hashable, _LiveQuery] = {}
        self.revision = 0
        self._listed: dict[bytes, set[_LiveQuery]] = {}
        self._lengths = Counter[int]()  # of the keys of `_listed`

    def select(self, query: _LiveQuery, selection: Selection) -> None:
        old, new = query.selection.beginnings(), selection.beginnings()
        query.selection = selection
        for start in old - new:
            self._listed[start].remove(query)
            if not self._listed[start]:
                del self._listed[start]
                self._lengths -= {len(start): 1}
        for start in new - old:
            self._lengths[len(start)] += start not in self._listed
            self._listed.setdefault(start, set()).add(query)

    def hear(self, rows: Mapping[bytes, bytes | None] | None) -> None:
        self.revision += 1
        if rows is None:
            for query in self.queries.values():
                query.wake()
            return
        listed = self._listed
        for length in self._lengths:
            for key in [key for key in rows if key[:length] in listed]:
                for query in listed[key[:length]]:
                    if not query.is_due and query.selection.is_changed_by(key, rows[key]):
                        query.wake()


class LiveQueries:
    """The queries that are being watched, by projection and channel."""

    def __init__(self) -> None:
        self._views: dict[tuple[str, bytes], _LiveView] = {}

    def hear(self, changes: Sequence[RowChanges]) -> None:
        for change in changes if self._views else ():
            if change is EVERY_VIEW:
                for view in self._views.values():
                    view.hear(None)
            elif view := self._views.get((change.projection, change.channel)):
                view.hear(change.rows)

    async def watch(
        self, projection: str, channel: bytes, identity: Hashable, answer: Answer
    ) -> AsyncGenerator[Rows]:
        """`answer` must not yield to the event loop between reading a view and returning."""
        view = self._views.setdefault((projection, channel), _LiveView())
        query, shown = view.queries.setdefault(identity, _LiveQuery()), None
        query.watchers += 1
        try:
            while True:
                # An answer that is still right may be from an earlier position of the stream.
                if not query.rows or query.revision != view.revision:
                    rows, selection = await answer()
                    query.rows = rows.model_dump_json()
                    # A commit on a thread can be read before the feed tells of it.
                    if query.etag != (etag := etag_of(rows) + " lagging" * bool(rows.lag)):
                        query.wake()
                    query.etag, query.revision, query.is_due = etag, view.revision, False
                    view.select(query, selection)
                if shown != (shown := query.etag):
                    yield Rows.model_validate_json(query.rows)
                if query.is_due or shown != query.etag:
                    await trio.lowlevel.checkpoint()
                else:
                    await query.changed.wait()
        finally:
            query.watchers -= 1
            if not query.watchers:
                view.select(query, Selection((), None, ()))
                del view.queries[identity]
                if not view.queries:
                    del self._views[projection, channel]
