"""Which items of a list are still there when it is put whole, some of them changed within."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator, Sequence
from typing import Any, cast

from .matching import Pairs, common, gaps, refined, rising
from .prose import is_short
from .words import words

# What a value holds: for each word, number or flag, the keys that lead to it, and itself.
Traits = Counter[tuple[tuple[Any, ...], Hashable]]
_CHANGEABLE: list[Any] = [dict, (list, tuple), str]


def same_items(old: Sequence[Any], new: Sequence[Any]) -> Pairs:
    """The equal ones, and between those the maps, lists and texts that are much as they were."""
    before, after = [*map(fingerprint, old)], [*map(fingerprint, new)]
    pairs = common(before, after)
    left = list(gaps(pairs, len(old), len(new)))
    moved = {key for was, _ in left for key in before[was]}
    moved &= {key for _, now in left for key in after[now]}
    # An item that has moved is not a changed version of the one whose place it took.
    one, other = (
        [None if key in moved else item for item, key in zip(*each, strict=True)]
        for each in ((old, before), (new, after))
    )
    return refined(pairs, one, other, _changed_items)


def fingerprint(value: Any) -> Hashable:
    """Equal for equal JSON. Unlike `==`, it tells 1 from 1.0 and from true."""
    if isinstance(value, dict):
        items = cast("dict[Any, Any]", value).items()
        return frozenset((key, fingerprint(item)) for key, item in items)
    if isinstance(value, list | tuple):
        return (list, *map(fingerprint, cast("list[Any]", value)))
    return value if isinstance(value, str) else repr(value).encode()


def _changed_items(old: Sequence[Any], new: Sequence[Any]) -> Pairs:
    """First by traits that only one item on each side has, and then by place."""
    one, other = ([(item, _traits(item)) for item in each] for each in (old, new))
    holders: dict[Hashable, list[int]] = defaultdict(list)
    for index, (_, traits) in enumerate(one):
        for trait in traits:
            holders[trait].append(index)
    counts = Counter(trait for _, traits in other for trait in traits)
    likeliest = Pairs()
    for now, (_, traits) in enumerate(other):
        votes = Counter(holders[t][0] for t in traits if counts[t] == len(holders[t]) == 1)
        likeliest += [(was, now) for was, _ in votes.most_common(1)]
    pairs = rising((was, now) for was, now in likeliest if _is_alike(*one[was], *other[now]))
    return refined(pairs, one, other, _in_place)


def _in_place(old: Sequence[tuple[Any, Traits]], new: Sequence[tuple[Any, Traits]]) -> Pairs:
    both = enumerate(zip(old, new, strict=False))
    return [(index, index) for index, (was, now) in both if _is_alike(*was, *now)]


def _is_alike(old: Any, before: Traits, new: Any, after: Traits) -> bool:
    """Two records that are taken for one would be blended, so they must share half of one."""
    if not any(isinstance(old, k) and isinstance(new, k) for k in _CHANGEABLE):
        return False
    if isinstance(old, dict) and "id" in old and "id" in new:
        return fingerprint(old["id"]) == fingerprint(new["id"])
    if isinstance(old, str) and is_short(old):
        return False
    # Words tell records apart better than numbers and flags do.
    worded = [Counter({t: n for t, n in e.items() if type(t[1]) is str}) for e in (before, after)]
    before, after = worded if all(worded) else (before, after)
    return 2 * (before & after).total() >= min(before.total(), after.total())


def _traits(value: Any) -> Traits:
    return Counter(_leaves(value, ()))


def _leaves(value: Any, keys: tuple[Any, ...]) -> Iterator[tuple[tuple[Any, ...], Hashable]]:
    if isinstance(value, dict):
        for key, item in cast("dict[Any, Any]", value).items():
            yield from _leaves(item, (*keys, key))
    elif isinstance(value, list | tuple):
        for item in cast("list[Any]", value):
            yield from _leaves(item, keys)
    elif isinstance(value, str):
        yield from ((keys, word) for word in words(value) or [value])
    else:
        yield keys, fingerprint(value)
