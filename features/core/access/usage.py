"""How many bytes of each log have been stored, kept up as they come."""

from collections import Counter
from collections.abc import Iterable

from ....store import Run, Store
from ...contract import Service, on_append


class Usage(Service):
    """The bytes stored, in all and by log. They are added up only when they are asked for."""

    def __init__(self, store: Store) -> None:
        self._total, self._by_log = 0, Counter[bytes]()
        self._logs, self._by_run = store.logs, Counter[Run]()
        self._uncounted = set(store.logs.heads)

    # First, so that no quota is stated to a peer from old figures.
    @on_append(first=True)
    def _note(self, runs: set[Run]) -> None:
        self._uncounted |= runs

    def _count(self) -> None:
        while self._uncounted:
            run = self._uncounted.pop()
            more = self._logs.head(run).taken - self._by_run[run]
            self._by_run[run] += more
            self._by_log[run.log] += more
            self._total += more

    @property
    def total(self) -> int:
        self._count()
        return self._total

    def of(self, logs: Iterable[bytes]) -> int:
        self._count()
        return sum(self._by_log[log] for log in logs)
