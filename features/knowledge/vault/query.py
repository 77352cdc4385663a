"""A question as the terms to look for. Any one is enough, since people ask in whole sentences."""

import re
import unicodedata
from itertools import pairwise

from ....base.errors import Invalid, TooLarge
from ....store.projections.search import MAX_QUERY, words

_MOST_TERMS = 64
_SNIPPET_CHARACTERS = 300
# So much of a word is taken for its stem, in choosing a snippet.
_STEM = 5
_TERM = re.compile(r'["“]([^"“”]*)["”]|([^\s"“”]+)')
_SENTENCE = re.compile(
    r"[^\n]{1,200}?(?:[.!?](?!\S)|[\u3002\uff01\uff1f]|$)|[^\n]{1,200}(?!\S)|[^\n]{1,200}", re.M
)
# In a small vault even these are rare, and would decide the ranking.
_COMMON = frozenset(
    "a about an and any are as at be by can did do does for from has have how i in is it me my of "  # noqa: SIM905
    "on or should that the this to was we what when where which who why with you your".split()
)


def _folded(text: str) -> str:
    parts = unicodedata.normalize("NFD", " ".join(words(text).split()).lower())
    return "".join(part for part in parts if not unicodedata.combining(part))


class Query:
    """A question in plain words, split into the terms to search for."""

    def __init__(self, text: str) -> None:
        if len(text) > MAX_QUERY:
            raise TooLarge(f"a question is at most {MAX_QUERY:,} characters")
        self.text = unicodedata.normalize("NFC", text.encode(errors="replace").decode())
        terms: list[str] = []
        for phrase, word in _TERM.findall(self.text):
            # A script with no spaces is sought by each two characters in a row.
            parts = words(word.strip(".,:;!?()。？")).lower().split()  # noqa: RUF001
            terms += [words(phrase)] if phrase else [*map(" ".join, pairwise(parts))] or parts
        terms = [term for term in terms if term not in _COMMON] or terms
        if not terms:
            raise Invalid("say what to search for")
        self._terms = [*dict.fromkeys(terms)][:_MOST_TERMS]
        self._stems = [t if " " in t else t.rstrip("*")[:_STEM] for t in map(_folded, self._terms)]

    @property
    def expression(self) -> str:
        """The query for FTS5, with each term quoted so that nothing in it is an operator."""
        return " OR ".join(
            '"{}"{}'.format(term.replace('"', " "), "*" * term.endswith("*"))
            for term in self._terms
        )

    def overlap(self, text: str) -> int:
        """Roughly how many of the terms a text holds."""
        folded = _folded(text)
        return sum(stem in folded for stem in self._stems)

    def snippet(self, passage: str) -> str:
        """All of a short passage, or else its part from the sentence that fits best."""
        start = 0
        if len(passage) > _SNIPPET_CHARACTERS:
            start = max(_SENTENCE.finditer(passage), key=lambda s: self.overlap(s[0])).start()
        rest = " ".join(passage[start:].split())
        return (
            "…" * bool(start) + rest[:_SNIPPET_CHARACTERS] + "…" * (len(rest) > _SNIPPET_CHARACTERS)
        )
