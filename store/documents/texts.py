"""How one text becomes another, in splices that merge well with those that others make meanwhile.

Automerge keeps every letter that anyone inserts, and drops every letter that anyone deletes. Two
changes to one word would so make a third, and two new words in one place would run together. So a
word is replaced whole, and comes and goes with the space before it. The first word of a line has
none, and takes the white space after it.
"""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import accumulate, pairwise
from typing import NamedTuple

from rapidfuzz.distance import Prefix

from .matching import Pairs, common, gaps
from .words import pieces, words

_SHORT_WORDS = 3
_PHRASE_WORDS = 12
_STRAY_PIECES = 2
_LINE = re.compile(r"[^\n]*\n|[^\n]+")
_FIRST_WORD = re.compile(r"^[ \t]*+(\S+)", re.MULTILINE)
_SENTENCE_END = re.compile(r"[.!?…؟۔।॥։።။។](?!\w)|[。！？]")  # noqa: RUF001


class Splice(NamedTuple):
    index: int  # pyright: ignore[reportIncompatibleMethodOverride]
    delete: int
    text: str


def is_prose(text: str) -> bool:
    """Whether it reads as running text or a part of one, and not as a name, a title or a URL."""
    count = len(words(text))
    is_sentence = count >= _SHORT_WORDS and bool(_SENTENCE_END.search(text))
    return is_sentence or count > _PHRASE_WORDS or "\n" in text or text != text.strip()


def is_short(text: str) -> bool:
    """Whether it is a value such as a status or a date, which two changes must not blend."""
    return len(words(text)) <= _SHORT_WORDS and not is_prose(text)


def is_edit(old: str, new: str) -> bool:
    """Whether the new string is to be merged into the old one, and not to take its place."""
    if not old:
        return is_prose(new)
    if is_prose(old) and is_prose(new):
        return True
    before, after = Counter(words(old) or [old]), Counter(words(new) or pieces(new))
    kept = (before & after).total()
    if is_short(old) and is_short(new):
        return kept == before.total()
    return 2 * kept >= min(before.total(), after.total())


def splices(old: str, new: str) -> list[Splice]:
    """From the end to the start, so that none moves the place of the next."""
    found: list[Splice] = []
    for start, stop, text in reversed(list(_replacements(old, new))):
        if text and stop - start > 1:
            # Inserted within what it replaces, it stays between what others add before and after.
            found += [Splice(start + 1, stop - start - 1, text), Splice(start, 1, "")]
        else:
            found.append(Splice(start, stop - start, text))
    return found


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


def _replacements(old: str, new: str) -> Iterator[tuple[int, int, str]]:
    """Lines are matched first, and then the words of those that differ."""
    before, after = _Parts.of(_LINE.findall(old)), _Parts.of(_LINE.findall(new))
    for was, now in _stretches(before, after, common(before.items, after.items)):
        if old[was] != new[now]:
            for start, stop, text in _in_lines(old[was], new[now]):
                yield was.start + start, was.start + stop, text


def _in_lines(old: str, new: str) -> Iterator[tuple[int, int, str]]:
    before, after = _Parts.of(pieces(old)), _Parts.of(pieces(new))
    firsts = [word.span(1) for word in _FIRST_WORD.finditer(old)]
    before_first, after_first = {start for start, _ in firsts}, {stop for _, stop in firsts}
    for was, now in _stretches(before, after, _kept_pieces(before.items, after.items)):
        stop = was.start
        for gone, added in _by_line(old[was], new[now]):
            start, stop = stop, stop + len(gone)
            if gone == added:
                continue
            # Indentation is not the first word's to take.
            begins_line = old[start - 1 : start] in ("", "\n")
            skipped = len(_blank_prefix(gone, added)) if begins_line else 0
            start, gone, added = start + skipped, gone[skipped:], added[skipped:]
            # What is added behind a first word cannot count on the space that goes with that word.
            is_first = start in before_first or (start in after_first and gone.isspace())
            is_retyped = is_first and added.strip()
            spared = 0 if is_retyped else len(_blank_prefix(gone[::-1], added[::-1]))
            yield start, stop - spared, added[: len(added) - spared]


def _by_line(gone: str, added: str) -> Iterable[tuple[str, str]]:
    """A change across lines, cut into the end of a line, whole lines and the start of one."""
    if "\n" not in gone or "\n" not in added:
        return [(gone, added)]
    cuts = [(each, each.index("\n") + 1, each.rindex("\n") + 1) for each in (gone, added)]
    before, after = ((each[:first], each[first:last], each[last:]) for each, first, last in cuts)
    return zip(before, after, strict=True)


def _blank_prefix(one: str, other: str) -> str:
    shared = one[: Prefix.similarity(one, other)]
    return shared[: len(shared) - len(shared.lstrip())]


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
