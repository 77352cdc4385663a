"""The bullets, numbers and boxes that begin the items of a written list.

They say nothing of which item it is. So items are matched by their words, and a marker stays only
with its own item, or a box that another ticks meanwhile would be that of a different task.
"""

import re
from collections.abc import Callable, Sequence
from itertools import groupby

from rapidfuzz.distance import Indel

from .matching import Pairs, common, refined
from .words import pieces

_BULLET, _BOX = r"[-*+]|\d{1,9}[.)]", r"\[[ xX]\]"
MARKERS = re.compile(rf"^[ \t]*+({_BULLET}) ++({_BOX}(?!\S))?", re.MULTILINE)
# A line that has nothing but markers, with its line break.
BARE_LINE = re.compile(rf"^[ \t]*+(?:(?:{_BULLET}|{_BOX})[ \t]*+)++(?:\r?\n|\Z)", re.MULTILINE)
# The markers that a text ends with, and the line break before them.
LAST_MARKERS = re.compile(rf"(?:\A|\r?\n)[ \t]*+(?:{_BULLET})(?: ++{_BOX})? *+\Z")
_RESPELT = 0.7  # the share of letters that stay


class _Marker(str):
    """A piece that is a bullet, a number or a box."""


def pieces_of(text: str) -> list[str]:
    """As `words.pieces`, with each marker whole."""
    found, at = list[str](), 0
    for line in MARKERS.finditer(text):
        for start, end in (line.span(group) for group in (1, 2) if line[group]):
            found += *pieces(text[at:start]), _Marker(text[start:end])
            at = end
    return found + pieces(text[at:])


def matched(
    old: list[str], new: list[str], match: Callable[[list[str], list[str]], Pairs]
) -> Pairs:
    """What `match` finds among the other pieces, and the equal markers of their items."""
    before, after = _markers_by_word(old), _markers_by_word(new)
    old_words, new_words = [*before], [*after]
    pairs, last = Pairs(), (-1, -1)
    for a, b in match([old[n] for n in old_words], [new[n] for n in new_words]):
        was, now = before[old_words[a]], after[new_words[b]]
        if was and now and was.start > last[0] and now.start > last[1]:
            equal = common([old[n] for n in was], [new[n] for n in now])
            pairs += ((was[one], now[other]) for one, other in equal)
        pairs.append(last := (old_words[a], new_words[b]))
    return refined(pairs, old, new, _markers_in_place)


def _markers_in_place(old: Sequence[str], new: Sequence[str]) -> Pairs:
    """An item that gets other words keeps its bullet, and its box if they are only respelt."""
    (was, words), (now, new_words) = _first_item(old), _first_item(new)
    has_box = any(marker.startswith("[") for marker in (*was, *now))
    is_same = not has_box or Indel.normalized_similarity(words, new_words) >= _RESPELT
    return common(was, now) if words and new_words and is_same else []


def _first_item(items: Sequence[str]) -> tuple[list[str], str]:
    """The markers that these pieces begin with, and the words up to the next."""
    runs = ([*run] for _, run in groupby(items, lambda item: isinstance(item, _Marker)))
    first = next(runs)
    # Two bullets in a row are those of two items.
    is_item = isinstance(first[0], _Marker) and all(each.startswith("[") for each in first[1:])
    return (first, " ".join(next(runs, ()))) if is_item else ([], "")


def _markers_by_word(items: Sequence[str]) -> dict[int, range]:
    """For the index of each piece that is no marker, the indexes of the last markers before it."""
    found, last = dict[int, range](), range(0)
    for index, item in enumerate(items):
        if not isinstance(item, _Marker):
            found[index] = last
        else:
            last = range(last.start if item.startswith("[") else index, index + 1)
    return found
