"""Long jobs that are under way, for progress bars to ask about."""

from collections.abc import Generator
from contextlib import contextmanager
from dataclasses import dataclass


@dataclass(eq=False)
class Job:
    """One long piece of work, with how much of its total is done."""

    name: str
    total: int
    done: int = 0


class Jobs(list[Job]):
    """The long jobs that one node has under way."""

    @contextmanager
    def track(self, name: str, total: int) -> Generator[Job]:
        self.append(job := Job(name, total))
        try:
            yield job
        finally:
            self.remove(job)
