"""How what a user types finds one link or one team."""

from collections.abc import Callable, Sequence
from typing import TypeVar

from ...contract import only_match
from ...core.contacts import fold

T = TypeVar("T")

_SHORTEST_PREFIX = 4


def one_of(items: Sequence[T], typed: str, names: Callable[[T], tuple[str, str]]) -> T | None:
    """`names` gives an id and a folded name. A whole id wins, since others choose the names."""
    wanted = fold(typed)
    found = [each for each in items if names(each)[0] == wanted] or [
        each
        for each in items
        if (wanted and names(each)[1] == wanted)
        or (len(wanted) >= _SHORTEST_PREFIX and names(each)[0].startswith(wanted))
    ]
    some = ", ".join(names(each)[0] for each in found[:4])
    return only_match(found, f"{typed[:70]!r} is ambiguous ({some}): give the id")
