"""How one text becomes another, in splices that merge well with those that others make meanwhile.

Automerge keeps every letter that anyone inserts, and drops every letter that anyone deletes. Two
changes to one word would so make a third, and two new words in one place would run together. So a
word is replaced whole, and comes and goes with the space or line break before it. The first word of
a text has none, and takes the one after it. What a merge still gets wrong is in `mends`.
"""

import re
from collections.abc import Iterator
from itertools import accumulate, pairwise
from typing import NamedTuple

from rapidfuzz.distance import Prefix

from . import markers
from .matching import Pairs, common, gaps
from .words import SEPARATORS

_STRAY_PIECES = 2
_LINE_OR_BLANK = re.compile(r"\S(?:[^\n]*\S)?|\s+")
_LINE_BREAK = re.compile(r"\r?\n")
_FIRST_WORD = re.compile(r"\S*")


class Splice(NamedTuple):
    """Deletes so many code points at an index, and inserts a text there."""

    index: int  # pyright: ignore[reportIncompatibleMethodOverride]
    delete: int
    text: str


class _Change(NamedTuple):
    """What stood at a place between two pieces that stay, and what stands there now."""

    start: int
    gone: str
    added: str


def splices(old: str, new: str) -> list[Splice]:
    """From the end to the start, so that none moves the place of the next."""
    changes = [_with_own_space(old, part) for each in _changes(old, new) for part in _by_line(each)]
    found = (splice for change in reversed(changes) for splice in _placed(change))
    return [splice for splice in found if splice.delete or splice.text]


def _by_line(change: _Change) -> list[_Change]:
    """A change across lines, cut so that what it adds to the first line stays on that line."""
    start, gone, added = change
    was, now = _LINE_BREAK.search(gone), _LINE_BREAK.search(added)
    if not (start and was and now):
        return [change]
    first = _Change(start, gone[: was.start()], added[: now.start()])
    rest = _Change(start + was.start(), gone[was.start() :], added[now.start() :])
    return [part for part in (first, rest) if part.gone != part.added]


def _with_own_space(old: str, change: _Change) -> _Change:
    """Without the white space that can stay, and with that which its new words must bring."""
    start, gone, added = change
    if added.strip():
        if start == 0 and not added[0].isspace():
            return change
        if gone == " " and _FIRST_WORD.fullmatch(old, 0, start):
            return change  # this space goes when another deletes the first word
        if _LINE_BREAK.fullmatch(gone) and added.startswith(gone):
            # New lines go behind the break, since what others add to the line above goes before it.
            ends_text = start + len(gone) == len(old) and added.endswith(gone)
            return _Change(start + len(gone), "", added[len(gone) :]) if ends_text else change
        if added[0].isalnum() and old[start - 1] in SEPARATORS:
            return _Change(start - 1, old[start - 1] + gone, old[start - 1] + added)
    # Of a run of white space, a word owns only the last.
    runs = (
        each[: len(each) - len(each.lstrip())][:-1].removesuffix("\r") for each in (gone, added)
    )
    before = Prefix.similarity(*runs)
    gone, added = gone[before:], added[before:]
    after = Prefix.similarity(*(each[len(each.rstrip()) :][::-1] for each in (gone, added)))
    return _Change(start + before, gone[: len(gone) - after], added[: len(added) - after])


def _placed(change: _Change) -> list[Splice]:
    """Where among the deleted letters the new ones go, which orders them among others' new ones."""
    start, gone, added = change
    if not added or not gone.strip():
        return [Splice(start + len(gone), 0, added), Splice(start, len(gone), "")]
    if (cut := _next_markers_at(change)) is not None:
        # An item's new number goes within its old one, to stay with the item's words.
        within = len(gone.rstrip()) - 1
        number = Splice(start + within, len(gone) - within, added[cut:])
        return [number, *_placed(_Change(start, gone[:within], added[:cut]))]
    # The next word's space goes last, so that nothing comes between the two.
    text = added.rstrip() if start else added
    # Words go within those that they replace, to stay between what others add before and after.
    within = min(2 if start else 1, len(gone) - 1)
    return [
        Splice(start + len(gone), 0, added[len(text) :]),
        Splice(start + within, len(gone) - within, text),
        Splice(start, within, ""),
    ]


def _next_markers_at(change: _Change) -> int | None:
    """Where the added text ends in the markers of the item that follows, if it does."""
    last = markers.LAST_MARKERS.search(change.added)
    if not last or (change.start and "\n" not in last[0]):
        return None
    # At the start of a text, a line takes the break that follows it.
    return last.start() if change.start else last.end() - len(last[0].lstrip("\r\n"))


class _Parts(NamedTuple):
    """A text's lines or pieces that are not blank. Blank ones match too easily by chance."""

    items: list[str]
    starts: list[int]
    length: int

    @classmethod
    def of(cls, parts: list[str]) -> "_Parts":
        starts = [0, *accumulate(map(len, parts))]
        solid = [index for index, part in enumerate(parts) if not part.isspace()]
        return cls([parts[n] for n in solid], [starts[n] for n in solid], starts[-1])

    def between(self, kept: list[int]) -> Iterator[slice]:
        """The stretches of the text before, between and after those parts."""
        start = 0
        for index in kept:
            yield slice(start, self.starts[index])
            start = self.starts[index] + len(self.items[index])
        yield slice(start, self.length)


def _stretches(old: _Parts, new: _Parts, pairs: Pairs) -> Iterator[tuple[slice, slice]]:
    before, after = old.between([a for a, _ in pairs]), new.between([b for _, b in pairs])
    return zip(before, after, strict=True)


def _changes(old: str, new: str) -> Iterator[_Change]:
    """Lines are matched first, and then the words of those that differ."""
    before, after = (_Parts.of(_LINE_OR_BLANK.findall(each)) for each in (old, new))
    for was, now in _stretches(before, after, common(before.items, after.items)):
        if old[was] != new[now]:
            yield from _changed_words(was.start, old[was], new[now])


def _changed_words(start: int, old: str, new: str) -> Iterator[_Change]:
    before, after = (_Parts.of(markers.pieces_of(each)) for each in (old, new))
    kept = markers.matched(before.items, after.items, _kept_pieces)
    for was, now in _stretches(before, after, kept):
        if old[was] != new[now]:
            yield _Change(start + was.start, old[was], new[now])


def _kept_pieces(old: list[str], new: list[str]) -> Pairs:
    """Without stray matches amid a rewriting, which another's deletion would cut out of it."""
    pairs = common(old, new)
    changes = list(gaps(pairs, len(old), len(new)))
    stray: set[int] = set()
    for (was, now), (next_was, next_now) in pairwise(changes):
        sizes = [each.stop - each.start for each in (was, now, next_was, next_now)]
        between = range(was.stop, next_was.start)
        if len(between) <= _STRAY_PIECES and len(between) < min(sizes):
            stray.update(between)
    return [pair for pair in pairs if pair[0] not in stray]
