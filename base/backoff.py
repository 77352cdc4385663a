"""How long to wait before trying something again."""

from typing import NamedTuple

# Enough to reach any limit, and far from overflowing a float.
_MOST_DOUBLINGS = 32


class Backoff(NamedTuple):
    """Delays in seconds, which double with each failure from `first` until they reach `longest`."""

    first: float
    longest: float

    def delay(self, failures: int) -> float:
        """The wait after so many failures in a row, counting from one."""
        return min(self.first * 2 ** min(max(failures - 1, 0), _MOST_DOUBLINGS), self.longest)
