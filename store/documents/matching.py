"""Which items of a sequence are still there in a new version of it.

A matching is a list of pairs of an old index and a new one, both rising. The work is bounded by the
sizes alone and never by a clock, so a busy machine finds the same matching as an idle one.
"""

from bisect import bisect_left
from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from typing import TypeVar

from rapidfuzz.distance import LCSseq, Levenshtein

Pairs = list[tuple[int, int]]
Item = TypeVar("Item")

# The product of the two lengths, since the best matching takes a bit of memory for each.
_MAX_BEST = 1 << 28
# Beyond that: the product of the length and the number of changes.
_MAX_WORK = 1 << 33


def common(old: Sequence[Hashable], new: Sequence[Hashable]) -> Pairs:
    """Equal items: as many as can be, or nearly so if both sequences are very long."""
    codes: dict[Hashable, int] = {}
    one, other = ([codes.setdefault(item, len(codes)) for item in each] for each in (old, new))
    found = [_common(one, other)]
    if len(one) * len(other) > _MAX_BEST:
        found.append(refined(_unique(one, other), one, other, _common))
    # Of matchings that are as long, the one that leaves items in their places is the likeliest.
    return max([_in_place(one, other), *found] if len(one) == len(other) else found, key=len)


def _in_place(old: Sequence[int], new: Sequence[int]) -> Pairs:
    return [(at, at) for at, (a, b) in enumerate(zip(old, new, strict=False)) if a == b]


def _common(old: Sequence[int], new: Sequence[int]) -> Pairs:
    if len(old) * len(new) <= _MAX_BEST:
        changes = LCSseq.editops(old, new)
    else:
        limit = _MAX_WORK // max(len(old), len(new))
        if Levenshtein.distance(old, new, score_cutoff=limit, score_hint=64) > limit:
            return _in_place(old, new)
        changes = Levenshtein.editops(old, new, score_hint=64)
    return [(run.a + n, run.b + n) for run in changes.as_matching_blocks() for n in range(run.size)]


def _unique(old: Sequence[int], new: Sequence[int]) -> Pairs:
    """Items that each side has once, as in patience diff."""
    before, after = Counter(old), Counter(new)
    places = {code: index for index, code in enumerate(old) if before[code] == after[code] == 1}
    return rising((places[code], index) for index, code in enumerate(new) if code in places)


def rising(pairs: Iterable[tuple[int, int]]) -> Pairs:
    """The longest matching among pairs that are in the order of their new indexes."""
    listed, before = list(pairs), list[int]()
    ends: list[int] = []  # by length, the pair with the lowest old index that ends such a matching
    for number, (index, _) in enumerate(listed):
        length = bisect_left(ends, index, key=lambda end: listed[end][0])
        before.append(ends[length - 1] if length else -1)
        ends[length : length + 1] = [number]
    found, number = Pairs(), ends[-1] if ends else -1
    while number >= 0:
        found.append(listed[number])
        number = before[number]
    return found[::-1]


def gaps(pairs: Pairs, old_length: int, new_length: int) -> Iterator[tuple[slice, slice]]:
    """What a matching leaves out, in order: the old items, and the new ones in their place."""
    old_start = new_start = 0
    for old_stop, new_stop in (*pairs, (old_length, new_length)):
        if old_start < old_stop or new_start < new_stop:
            yield slice(old_start, old_stop), slice(new_start, new_stop)
        old_start, new_start = old_stop + 1, new_stop + 1


def refined(
    pairs: Pairs,
    old: Sequence[Item],
    new: Sequence[Item],
    match: Callable[[Sequence[Item], Sequence[Item]], Pairs],
) -> Pairs:
    """A matching, with what `match` finds in its gaps."""
    found = list(pairs)
    for was, now in gaps(pairs, len(old), len(new)):
        if was.start < was.stop and now.start < now.stop:
            found += [(was.start + a, now.start + b) for a, b in match(old[was], new[now])]
    return sorted(found)
