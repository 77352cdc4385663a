"""Splitting a text into the pieces that an edit changes whole, in every script.

ICU finds the boundaries, with dictionaries for scripts that have no spaces, and never cuts a
grapheme cluster. It does cut `10:30`, `$5` and a URL, which are joined again here.
"""

import re
import unicodedata
from functools import lru_cache

from icu4py.breakers import WordBreaker

from ...base.errors import Invalid

# What parts the items of a list or the cells of a row, also without a space.
SEPARATORS = ",;|—"
# Over the letters that `_kind` gives.
_PIECE = re.compile("(?:p*+w)+|p+|s+|.")
_UNSPACED = ("CJK", "HIRAGANA", "KATAKANA", "THAI", "LAO", "KHMER", "MYANMAR")


def pieces(text: str) -> list[str]:
    """Its words, the punctuation after them and its runs of white space, which add up to it."""
    try:
        segments = list(WordBreaker(text, ""))
    except UnicodeError:
        raise Invalid("a text holds half a surrogate pair") from None
    kinds = "".join(["s" if each.isspace() else _kind(each[0]) for each in segments])
    return ["".join(segments[found.start() : found.end()]) for found in _PIECE.finditer(kinds)]


def words(text: str) -> list[str]:
    """The pieces that have a letter or a digit."""
    return [piece for piece in pieces(text) if any(map(str.isalnum, piece))]


def can_join(char: str) -> bool:
    """Whether it makes one piece with a word that stands right beside it."""
    return not char.isspace() and _kind(char) != "x"


@lru_cache(maxsize=4096)
def _kind(first: str) -> str:
    """Of a segment: `w` is a word, `p` punctuation that may be part of one, and `x` stays apart."""
    if first.isalnum():
        return "x" if unicodedata.name(first, "").startswith(_UNSPACED) else "w"
    is_wide = unicodedata.east_asian_width(first) in "WF"
    return "x" if is_wide or first in SEPARATORS or unicodedata.category(first) == "So" else "p"
