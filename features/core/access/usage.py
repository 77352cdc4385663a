"""How many bytes of each log have been stored, kept up as they come."""

from collections import Counter
from collections.abc import Iterable

from ....store import Logs, Run


class Usage:
    def __init__(self, logs: Logs) -> None:
        self.total, self.by_log = 0, Counter[bytes]()
        self._logs, self._by_run = logs, Counter[Run]()
        self._count(logs.heads)
        # First, so that no statement of room is made from old figures.
        logs.listeners.insert(0, self._count)

    def _count(self, runs: Iterable[Run]) -> None:
        for run in runs:
            more = self._logs.head(run).taken - self._by_run[run]
            self._by_run[run] += more
            self.by_log[run.log] += more
            self.total += more
