"""Which members of a large room a node dials. The others are reached through those."""

import hashlib
from collections.abc import Callable, Iterator, Sequence

# With as many dialling in, three hops cross a room of the largest size.
NEIGHBOURS = 6


def neighbours(me: str, members: Sequence[str], answers: Callable[[str], bool]) -> Iterator[str]:
    """As many as it takes to find enough who answer, in an order that is each member's own.

    The next by address comes first, so that those who run are sure to form one ring.
    """
    ring = sorted(set(members) - {me}, key=lambda member: (member < me, member))
    found = next((index for index, member in enumerate(ring) if answers(member)), len(ring))
    yield from ring[: found + 1]
    wanted = NEIGHBOURS - 1
    for member in sorted(
        ring[found + 1 :], key=lambda m: hashlib.sha256((me + m).encode()).digest()
    ):
        if wanted:
            wanted -= answers(member)
            yield member
