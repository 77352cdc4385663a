"""Where a merge has run two words together, and the space that parts them.

A merge has only the letters that somebody typed. When two members both begin a text, or one deletes
its first words while the other edits them, no space is left between what they wrote: a **seam**.

So a text whose last edits are concurrent is read with a space at each seam, and the next edit of
that text writes those spaces first. The text as one of the last edits left it is called a **side**,
and has no seam of its own. Only edits by whole words are parted: others mean just what they say.
"""

from collections import Counter, defaultdict
from itertools import pairwise
from unicodedata import category

from ...ext import Change, Graph
from .actors import edits_by_words
from .changes import OpId
from .graph import Version
from .replica import FindSpaces, Reading, Spaces
from .words import can_join

# Every side is read, and a hostile member could make many. Past these, a text is left as it is.
MAX_SIDES, MAX_SIDE_LETTERS = 32, 1 << 20
# Of each text: enough for the present, and for editors that are a little behind.
_KEPT_ANSWERS = 4


class Seams:
    """Finds the spaces that the texts of one document lack."""

    def __init__(self, graph: Graph) -> None:
        self._graph = graph
        # By text, and by the hashes of its last edits, which settle all that it holds.
        self._answers: dict[OpId, dict[tuple[bytes, ...], Spaces]] = defaultdict(dict)

    def at(self, version: Version) -> FindSpaces:
        return lambda reading, text: self._find(reading, text, version)

    def _find(self, reading: Reading, text: OpId, version: Version) -> Spaces:
        edits = self._graph.last_edits(text, version)
        if not 1 < len(edits) <= MAX_SIDES:
            return {}
        answers, key = self._answers[text], tuple(edits)
        if key not in answers:
            if len(answers) == _KEPT_ANSWERS:
                del answers[next(iter(answers))]
            answers[key] = self._between(reading, text, edits)
        return answers[key]

    def _between(self, reading: Reading, text: OpId, edits: list[bytes]) -> Spaces:
        actors = (Change(self._graph.nodes[edit].raw).actor for edit in edits)
        if sum(map(edits_by_words, actors)) <= 1:
            return {}
        merged, sides = reading.at(edits), [reading.at([edit]) for edit in edits]
        if sum(side.length(text) for side in sides) > MAX_SIDE_LETTERS:
            return {}
        return _spaces(text, merged, sides) if _has_new_word(text, merged, sides) else {}


def _has_new_word(text: OpId, merged: Reading, sides: list[Reading]) -> bool:
    """Most merges have none, and this is much quicker than going through the letters."""
    known = Counter[str]()
    for side in sides:
        known |= Counter(side.text(text).split())
    return bool(Counter(merged.text(text).split()) - known)


def _spaces(text: OpId, merged: Reading, sides: list[Reading]) -> Spaces:
    """A seam is where the start of one side's word follows a letter that it follows in no side."""
    neighbours: set[tuple[bytes, bytes]] = set()
    word_starts: dict[bytes, str] = {}  # by the letter's id: the space to put before it
    for side in sides:
        ids = side.letters(text)
        neighbours.update(pairwise(ids))
        for id, (before, char) in zip(ids, pairwise(" " + side.text(text)), strict=True):
            if before == "\n":
                word_starts[id] = before
            # Punctuation that follows a picture or a comma is no word.
            elif before.isspace() or not (can_join(before) or category(char).startswith("P")):
                word_starts.setdefault(id, " ")
    pairs = zip(pairwise(merged.letters(text)), pairwise(merged.text(text)), strict=True)
    return {
        index: word_starts[ids[1]]
        for index, (ids, chars) in enumerate(pairs, 1)
        if ids[1] in word_starts and ids not in neighbours and all(map(can_join, chars))
    }
