"""Long jobs that are under way, for progress bars to ask about."""

from collections.abc import Generator
from contextlib import contextmanager
from dataclasses import dataclass


@dataclass(eq=False)
class Job:
    name: str
    total: int
    done: int = 0


class Jobs(list[Job]):
    @contextmanager
    def track(self, name: str, total: int) -> Generator[Job]:
        self.append(job := Job(name, total))
        try:
            yield job
        finally:
            self.remove(job)
