"""Where a merge has run two words together, and the space that parts them.

A merge has only the letters that somebody typed. When two members both begin a text, or one deletes
its first words while the other edits them, no space is left between what they wrote. So a version
with several heads is read with that space, and an edit made on it writes the space first. A version
with one head therefore needs none.

Only texts that two have edited by whole words are parted: other splices mean exactly what they say.
"""

import secrets
from collections import Counter, defaultdict
from itertools import pairwise

from ...ext import Change, Graph, Node
from .changes import Action, OpId
from .containers import is_container
from .graph import Version
from .replica import Reading, Replica, Spaces
from .words import SEPARATORS, can_join

# How an actor ends that edits by whole words, and one that does not.
_BY_WORDS, _BY_LETTERS = b"\x77\x64", b"\0\0"
_RANDOM_BYTES = 6
# Each text is read at each head, which a hostile member could make many of.
_MAX_LETTERS_READ = 1 << 24
_LETTERS_PER_READ = 1000


def new_actor(log: bytes, *, by_words: bool) -> bytes:
    return log + secrets.token_bytes(_RANDOM_BYTES) + (_BY_WORDS if by_words else _BY_LETTERS)


def edits_by_words(actor: bytes) -> bool:
    return actor.endswith(_BY_WORDS)


class Seams:
    """Finds the spaces that the versions of one document lack."""

    def __init__(self, graph: Graph) -> None:
        self._graph = graph
        self._edited: dict[Node, set[OpId]] = {}

    def spaces(self, replica: Replica, version: Version) -> Spaces:
        """The replica holds that version, or a later one."""
        heads = self._graph.heads(version)
        if len(heads) < 2:
            return {}
        merged = replica.reading(None if version == replica.version else heads)
        sides = [replica.reading([head]) for head in heads]
        found, spare = Spaces(), _MAX_LETTERS_READ
        for text in self._edited_apart(heads, version):
            if (spare := spare - len(heads) * (merged.length(text) + _LETTERS_PER_READ)) < 0:
                break
            if _has_new_word(text, merged, sides) and (spaces := _spaces(text, merged, sides)):
                found[text] = spaces
        return found

    def _edited_apart(self, heads: list[bytes], version: Version) -> list[OpId]:
        """The texts that two chains have edited by words, since what all the heads have seen."""
        seen = Counter(version)
        for head in heads:
            seen &= Counter(self._graph.nodes[head].version)
        chains: dict[OpId, set[int]] = defaultdict(set)
        for node in self._graph.between(dict(seen), version):
            for text in self._texts_of(node):
                chains[text].add(node.chain)
        return sorted(text for text, editors in chains.items() if len(editors) > 1)

    def _texts_of(self, node: Node) -> set[OpId]:
        if node not in self._edited:
            change, made = Change(node.raw), self._graph.made
            is_by_words = edits_by_words(change.actor) and not is_container(change)
            objects = {op[0] for op in change.operations()} if is_by_words else ()
            self._edited[node] = {each for each in objects if made[each].action == Action.TEXT}
        return self._edited[node]


def _has_new_word(text: OpId, merged: Reading, sides: list[Reading]) -> bool:
    """Most merges have none, and this is much quicker than going through the letters."""
    known = Counter[str]()
    for side in sides:
        known |= Counter(side.text(text).split())
    return bool(Counter(merged.text(text).split()) - known)


def _spaces(text: OpId, merged: Reading, sides: list[Reading]) -> dict[int, str]:
    """Before each letter that began a word for someone, and follows one that it did for nobody."""
    neighbours: set[tuple[bytes, bytes]] = set()
    gaps: dict[bytes, str] = {}
    for side in sides:
        letters = side.letters(text)
        neighbours.update(pairwise(letters))
        for letter, before in zip(letters, f"\0{side.text(text)}", strict=False):
            if before.isspace() or before in SEPARATORS:
                gaps[letter] = before
            elif letter is letters[0] or not can_join(before):
                gaps.setdefault(letter, " ")
    pairs = zip(pairwise(merged.letters(text)), pairwise(merged.text(text)), strict=True)
    return {
        index: gaps[letters[1]]
        for index, (letters, chars) in enumerate(pairs, 1)
        if letters not in neighbours and letters[1] in gaps and all(map(can_join, chars))
    }
