"""How many bytes of each log have been stored, kept up as they come."""

from collections import Counter
from collections.abc import Iterable

from ....store import Run, Store
from ...contract import Service, on_append


class Usage(Service):
    """The bytes stored, in all and by log."""

    def __init__(self, store: Store) -> None:
        self.total, self.by_log = 0, Counter[bytes]()
        self._logs, self._by_run = store.logs, Counter[Run]()
        self._count(store.logs.heads)

    # First, so that no quota is stated to a peer from old figures.
    @on_append(first=True)
    def _count(self, runs: Iterable[Run]) -> None:
        for run in runs:
            more = self._logs.head(run).taken - self._by_run[run]
            self._by_run[run] += more
            self.by_log[run.log] += more
            self.total += more
