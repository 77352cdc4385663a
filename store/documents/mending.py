"""Finding the mends that a document's texts are read with.

A text whose last edits are concurrent is read as mended, and the next edit of that text stores the
mends first. So a text with one last edit needs none. Only edits by whole words are mended: others
mean just what they say.
"""

import re
from collections import Counter, defaultdict
from itertools import count

import trio
from rapidfuzz.distance import Postfix, Prefix

from ...ext import Change, Graph
from .actors import edits_by_words
from .changes import OpId
from .graph import Version
from .mends import Letter, may_be_flawed, mends
from .replica import FindMends, Reading
from .texts import Splice

# Every side is read, and a hostile member could make many. Past these, a text is left as it is.
MAX_SIDES, MAX_SIDE_LETTERS = 16, 1 << 19
# Of each text: enough for the present, and for editors that are a little behind.
_KEPT_ANSWERS = 4
_LINE = re.compile(r"[^\n]*+\n|[^\n]++")


class TextMender:
    """Works out the mends of one document's texts, and remembers them."""

    def __init__(self, graph: Graph) -> None:
        self._graph = graph
        # By text, and by the hashes of its last edits, which settle all that it holds.
        self._answers: dict[OpId, dict[tuple[bytes, ...], list[Splice]]] = defaultdict(dict)

    def at(self, version: Version) -> FindMends:
        return lambda reading, text: self._find(reading, text, version)

    async def prepare(self, reading: Reading, version: Version) -> None:
        """Work out all the mends beforehand, since other tasks can then run between two texts."""
        for text in self.merged_texts(version):
            self._find(reading, text, version)
            await trio.lowlevel.checkpoint()

    def merged_texts(self, version: Version) -> list[OpId]:
        """Those whose last edits are concurrent."""
        graph = self._graph
        return [
            text for text in graph.texts_edited_apart() if len(graph.last_edits(text, version)) > 1
        ]

    def _find(self, reading: Reading, text: OpId, version: Version) -> list[Splice]:
        edits = self._graph.last_edits(text, version)
        if not 1 < len(edits) <= MAX_SIDES:
            return []
        answers, key = self._answers[text], tuple(edits)
        if key not in answers:
            if len(answers) == _KEPT_ANSWERS:
                del answers[next(iter(answers))]
            answers[key] = self._between(reading, text, edits)
        return answers[key]

    def _between(self, reading: Reading, text: OpId, edits: list[bytes]) -> list[Splice]:
        actors = (Change(self._graph.nodes[edit].raw).actor for edit in edits)
        if sum(map(edits_by_words, actors)) <= 1:
            return []
        merged, sides = reading.at(edits), [reading.at([edit]) for edit in edits]
        if sum(side.length(text) for side in sides) > MAX_SIDE_LETTERS:
            return []
        if not may_be_flawed(merged.text(text), [side.text(text) for side in sides]):
            return []
        base = reading.at(self._seen_by_all(text, edits))
        start, (whole, old, *written) = _where_they_differ([merged, base, *sides], text)
        return [each._replace(index=start + each.index) for each in mends(whole, written, old)]

    def _seen_by_all(self, text: OpId, edits: list[bytes]) -> list[bytes]:
        """The text's last edits before these, or else the change that made it."""
        seen = Counter(self._graph.nodes[edits[0]].version)
        for edit in edits:
            seen &= Counter(self._graph.nodes[edit].version)
        return self._graph.last_edits(text, dict(seen)) or [self._graph.made[text].node.hash]


def _where_they_differ(versions: list[Reading], text: OpId) -> tuple[int, list[list[Letter]]]:
    """Each version without the lines that all begin and end with, and where the rest starts."""
    ids, chars = [each.letters(text) for each in versions], [each.text(text) for each in versions]
    head = min(Prefix.similarity(ids[0], each) for each in ids)
    tail = min(Postfix.similarity(ids[0][head:], each[head:]) for each in ids)
    # The line in which they differ stays whole, and so does the one beside it.
    start = len("".join(_LINE.findall(chars[0], 0, head)[:-2]))
    rest = len("".join(_LINE.findall(chars[0], len(chars[0]) - tail)[2:]))
    return start, [
        [*map(Letter, count(), letters[start : len(letters) - rest], string[start:])]
        for letters, string in zip(ids, chars, strict=True)
    ]
