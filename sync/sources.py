"""Choosing one peer to push each run that several could, so that no entry crosses every link.

A run's own device always pushes it. While that is connected, others are asked to say what they hold
only now and then. Otherwise one is chosen and the rest announce at once, and whoever is first to
announce what the chosen one has not offered takes its place. So the links in use form a tree.
"""

from typing import Protocol

from ..store.log import LogReader, Run


class Source(Protocol):
    """A session, as one from which runs may come."""

    def offers(self, run: Run) -> int | None:
        """How many entries it would serve; None unless it has stated the run and may add to it."""

    def restate(self, run: Run) -> None: ...


class Sources:
    """Chooses, for each run, which of the connected peers pushes it."""

    def __init__(self, logs: LogReader) -> None:
        self._logs = logs
        self._sessions: dict[bytes, Source] = {}
        self._chosen: dict[Run, Source] = {}
        self._direct: set[Run] = set()  # those whose own device is pushing them
        # Who has announced more than is held here, and how much was held at their last tick.
        self._ahead: dict[Run, dict[Source, int | None]] = {}

    def is_direct(self, run: Run) -> bool:
        return run in self._direct

    def pushes(self, source: Source, run: Run) -> bool:
        if source is self._sessions.get(run.log) or self._logs.head(run).lacking:
            return True
        if run not in self._direct:
            self._chosen.setdefault(run, source)
        return self._chosen.get(run) is source

    def join(self, device: bytes, source: Source) -> None:
        self._sessions[device] = source

    def leave(self, device: bytes, source: Source) -> None:
        if self._sessions.get(device) is source:
            del self._sessions[device]
        runs = [run for run, chosen in self._chosen.items() if chosen is source]
        for run in runs:
            del self._chosen[run]
        for ahead in self._ahead.values():
            ahead.pop(source, None)
        for run in (*runs, *sorted(run for run in self._direct if run.log == device)):
            self.review(run)

    def heard(self, source: Source, run: Run) -> None:
        if (source.offers(run) or 0) > self._logs.head(run).count:
            self._ahead.setdefault(run, {}).setdefault(source, None)
        self.review(run)

    def review(self, run: Run) -> None:
        """Something has changed of the run, or of who offers it."""
        author, held = self._sessions.get(run.log), self._logs.head(run).count
        coming = author.offers(run) if author else None
        if (coming is not None) != (run in self._direct):
            self._direct ^= {run}
            for source in self._sessions.values():
                source.restate(run)
        ahead = {s: at for s, at in self._ahead.pop(run, {}).items() if (s.offers(run) or 0) > held}
        if ahead:
            self._ahead[run] = ahead
        if self._chosen.get(run) not in ahead:
            better = (s for s in ahead if (s.offers(run) or 0) > (coming or 0))
            self._choose(run, next(better, self._chosen.get(run) if coming is None else None))

    def tick(self, source: Source) -> None:
        """One who offers and does not deliver is passed over after a period with no progress."""
        for run, ahead in self._ahead.items():
            if source in ahead:
                before, ahead[source] = ahead[source], self._logs.head(run).count
                if before == ahead[source]:
                    self._choose(run, source)

    def _choose(self, run: Run, source: Source | None) -> None:
        before = self._chosen.pop(run, None)
        if source:
            self._chosen[run] = source
        for each in (before, source) if before is not source else ():
            if each:
                each.restate(run)
