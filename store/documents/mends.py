"""What a merged text needs in order to read as its writers meant it.

A merge keeps each letter that anyone typed, and no other. Held against its **sides**, which are the
text as each writer left it, that can have four flaws:

- A **twin**: both made the same replacement, as by ticking one box, and it is there twice.
- A **stray**: one deleted a line in which the other wrote, and those words are on another line.
- A **seam**: two words have no space between them, as when both began the text.
- A **husk**: one deleted an item of a list, and all that is left is the other's new number or tick.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby, pairwise
from typing import NamedTuple
from unicodedata import category

from .markers import BARE_LINE, MARKERS
from .matching import gaps
from .texts import Splice
from .words import SEPARATORS, can_join

_WORD_OR_BREAK = re.compile(r"\S+|\n")


class Letter(NamedTuple):
    """A code point of one version of a text, with its place there."""

    at: int
    id: bytes  # empty if a mend has added it
    char: str


Letters = Sequence[Letter]


def may_be_flawed(merged: str, sides: Sequence[str]) -> bool:
    """Each flaw makes new neighbours of two words, which is quick to tell and seldom so."""

    def neighbours(text: str) -> Counter[tuple[str, str]]:
        return Counter(pairwise(_WORD_OR_BREAK.findall(f"\n{text}\n")))

    known = Counter[tuple[str, str]]()
    for side in sides:
        known |= neighbours(side)
    return bool(neighbours(merged) - known)


def mends(merged: Letters, sides: Sequence[Letters], base: Letters) -> list[Splice]:
    """From the end to the start. `base` is the text that all the sides began with."""
    old = {letter.id for letter in base}
    letters = _without(merged, _twins(merged, sides, base))
    for side in sides:
        letters = _with(letters, dict(_strays(letters, side, old)))
    letters = _with(letters, dict(_seams(letters, sides)))
    letters = _without(letters, _husks(letters, sides, old))

    kept, added = {letter.id for letter in letters}, defaultdict[int, str](str)
    for letter in letters:
        added[letter.at] += "" if letter.id else letter.char
    found = (Splice(at, int(id not in kept), added[at]) for at, id, _ in reversed(merged))
    return [splice for splice in found if splice.delete or splice.text]


def _without(letters: Letters, dropped: Iterable[Letter]) -> Letters:
    gone = set(dropped)
    return [letter for letter in letters if letter not in gone]


def _with(letters: Letters, spaces: dict[Letter, str]) -> Letters:
    """With spaces or separators before some letters, or in the place of those that are spaces."""
    found: list[Letter] = []
    for letter in letters:
        if space := spaces.get(letter):
            found += (Letter(letter.at, b"", char) for char in space)
        if not (space and letter.char == " "):
            found.append(letter)
    return found


def _twins(merged: Letters, sides: Sequence[Letters], base: Letters) -> Iterator[Letter]:
    """The letters of each replacement that another writer's of the same words includes."""
    held = [{letter.id for letter in side} for side in sides]

    def writers_of(letter: Letter) -> set[int]:
        return {number for number, ids in enumerate(held) if letter.id in ids}

    for gone, added in _replacements(merged, base):
        runs = ((writers, [*run]) for writers, run in groupby(added, writers_of))
        for (writers, run), (others, next_run) in pairwise(runs):
            # Two who give neighbouring words the same value have made two changes.
            if writers.isdisjoint(others) and gone - held[min(writers)] - held[min(others)]:
                shorter, longer = sorted((next_run, run), key=len)
                if _includes(_text(longer), _text(shorter)):
                    yield from shorter


def _includes(text: str, words: str) -> bool:
    """At its start or its end."""
    return f"{text} ".startswith(f"{words} ") or (words[0] == " " and text.endswith(words))


def _replacements(merged: Letters, base: Letters) -> Iterator[tuple[set[bytes], Letters]]:
    """Between each two old letters that stay: the ids of those that are gone, and the new ones."""
    was_at = {letter.id: letter.at for letter in base}
    stayed = [(was_at[letter.id], letter.at) for letter in merged if letter.id in was_at]
    for gone, added in gaps(stayed, len(base), len(merged)):
        yield {letter.id for letter in base[gone]}, merged[added]


def _strays(merged: Letters, side: Letters, old: set[bytes]) -> Iterator[tuple[Letter, str]]:
    """Where the side has a line break beside its new words, and the merge has none."""
    lines, merged_lines = _line_numbers(side), _line_numbers(merged)
    line_break = "\r\n" if "\r\n" in _text(side) else "\n"
    shared = (n for n, letter in enumerate(merged) if letter.id in lines and letter.char != "\r")
    for one, other in pairwise(shared):
        left, right = merged[one], merged[other]
        is_joined = merged_lines[left.id] == merged_lines[right.id] and right.char != "\n"
        if is_joined and lines[left.id] != lines[right.id] and not {left.id, right.id} <= old:
            # What a third has written between the two stays with the old line.
            yield merged[one + 1] if right.id in old else right, line_break


def _seams(merged: Letters, sides: Sequence[Letters]) -> Iterator[tuple[Letter, str]]:
    """The starts of a side's words that follow a letter which they follow in no side."""
    neighbours = {(left.id, right.id) for side in sides for left, right in pairwise(side)}
    # By id, with what is to part each from the word before.
    starts = {letter.id: " " for side in sides for letter in side[:1]}
    for left, right in (pair for side in sides for pair in pairwise(side) if _begins_word(*pair)):
        starts[right.id] = left.char if left.char in SEPARATORS else " "
    for left, right in pairwise(merged):
        is_new = right.id in starts and (left.id, right.id) not in neighbours
        if is_new and can_join(left.char) and can_join(right.char):
            yield right, starts[right.id]


def _husks(merged: Letters, sides: Sequence[Letters], old: set[bytes]) -> Iterator[Letter]:
    """The letters of each line that is left with only markers, of which one is new."""
    # An item that its writer has left empty stays.
    of_items = set[bytes]().union(*(_ids_in(s, MARKERS) - _ids_in(s, BARE_LINE) for s in sides))
    for found in BARE_LINE.finditer(_text(merged)):
        line = merged[slice(*found.span())]
        solid = {letter.id for letter in line if not letter.char.isspace()}
        if solid <= of_items and not solid <= old:
            yield from line


def _ids_in(letters: Letters, pattern: re.Pattern[str]) -> set[bytes]:
    spans = (found.span() for found in pattern.finditer(_text(letters)))
    return {letter.id for start, end in spans for letter in letters[start:end]}


def _begins_word(before: Letter, letter: Letter) -> bool:
    """Punctuation that follows a picture or a comma does not."""
    is_punctuation = category(letter.char).startswith("P")
    return before.char.isspace() or not (can_join(before.char) or is_punctuation)


def _line_numbers(letters: Letters) -> dict[bytes, int]:
    """By each letter's id. A line break is part of the line that it ends."""
    found, line = dict[bytes, int](), 0
    for letter in letters:
        found[letter.id] = line
        line += letter.char == "\n"
    return found


def _text(letters: Letters) -> str:
    return "".join(letter.char for letter in letters)
