"""How long to wait before trying something again."""

from typing import NamedTuple

# Enough to reach any limit, and far from overflowing a float.
_MOST_STEPS = 32


class Backoff(NamedTuple):
    """Delays in seconds, which grow by `factor` with each failure, from `first` to `longest`."""

    first: float
    longest: float
    factor: int = 2

    def delay(self, failures: int) -> float:
        """The wait after so many failures in a row, counting from one."""
        return min(self.first * self.factor ** min(max(failures - 1, 0), _MOST_STEPS), self.longest)
