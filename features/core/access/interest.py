"""Whose publications a node takes, and how much of them."""

from collections.abc import Mapping
from typing import NamedTuple

from ....store import Kind
from ....store.log import Quota

# Per run.
CARDS_QUOTA = Quota(entries=200_000, bytes=64 << 20)
PAGES_QUOTA = Quota(entries=1_000_000, bytes=1 << 30)


class Interest(NamedTuple):
    """The authors whose cards and pages this node replicates."""

    known: frozenset[str] = frozenset()  # whose cards are taken
    wanted: frozenset[str] = frozenset()  # whose pages are too, and who are dialled for them
    unmet: frozenset[str] = frozenset()  # who are only read, and so are to keep nothing of ours
    endpoints: Mapping[bytes, tuple[str, ...]] = {}  # from followed cards, by device

    def quota(self, author: str, kind: int) -> Quota:
        if kind in (Kind.CARDS, Kind.FRIENDS_CARDS):
            return CARDS_QUOTA if author in self.known else Quota(0, 0)
        return PAGES_QUOTA if author in self.wanted else Quota(0, 0)
