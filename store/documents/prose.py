"""Whether a string is a text that people edit together, or a value of which one version must win.

Only the strings themselves decide, so it does not matter how a program computed them.
"""

import re
from collections import Counter

from .words import pieces, words

_SHORT_WORDS = 3
_NAME_WORDS = 7
_PHRASE_WORDS = 12
_URL = re.compile(r"\w++://\S+")
# Not the dot that ends `p.m.`
_SENTENCE_END = re.compile(r"(?<!\.\w)[.!?…؟۔।॥։።။។。！？][\"'”’»)」]?\Z")  # noqa: RUF001


def is_short(text: str) -> bool:
    """Whether it is a value such as a status, a date, a name or a URL."""
    if _is_laid_out(text):
        return False
    listed = words(text)
    if _URL.fullmatch(text) or (text.istitle() and len(listed) <= _NAME_WORDS):
        return True
    if _SENTENCE_END.search(text):
        return len(listed) <= 1
    numbers = sum(word.lstrip("+-(")[0].isdigit() for word in listed)
    return len(listed) <= _NAME_WORDS and len(listed) - numbers <= _SHORT_WORDS


def is_prose(text: str) -> bool:
    """Whether it reads as running text or a part of one, and not as a value or a title."""
    return _is_long(text) or (bool(_SENTENCE_END.search(text)) and not is_short(text))


def is_edit(old: str, new: str) -> bool:
    """Whether the new string is to be merged into the old one, and not to take its place."""
    if not old:
        return is_prose(new)
    if _is_long(old) and _is_long(new):
        return True
    before, after = (Counter(words(each) or pieces(each)) for each in (old.lower(), new.lower()))
    if is_short(old):
        # Only adding words merges, since one winner would lose what the other has added.
        is_extended = old.lower() in new.lower() or (after - before).total() >= _SHORT_WORDS
        return before < after and is_extended and not _URL.fullmatch(new)
    return 2 * (before & after).total() >= min(before.total(), after.total())


def _is_laid_out(text: str) -> bool:
    return "\n" in text or text != text.strip()


def _is_long(text: str) -> bool:
    return _is_laid_out(text) or (not _URL.fullmatch(text) and len(words(text)) > _PHRASE_WORDS)
