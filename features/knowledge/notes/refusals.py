"""How publishing tools let a note say "not this one". Where a value is in doubt, it says so."""

import re
from contextlib import suppress
from datetime import datetime

_YES = frozenset(("true", "yes", "y", "on", "1", "public", "always"))
_NO = frozenset(("false", "no", "n", "off", "0", "never", "none", "nil"))
_CLOSED = frozenset(
    "private draft drafts hidden unlisted unpublished secret confidential internal restricted "  # noqa: SIM905
    "protected skip members paid friends owner login".split()
)
_UNFINISHED = frozenset(("wip", "inprogress", "todo", "pending", "review", "unfinished"))
# Jekyll, Dendron, Obsidian Publish, Quartz, Digital Garden, Logseq, Ghost and others.
_OPENING_KEYS = frozenset(
    (
        "published",
        "publish",
        "dgpublish",
        "quartzpublish",
        "public",
        "ispublished",
        "ispublic",
        "visibility",
    )
)
# Hugo, Zola, Astro, Eleventy, Quartz, Docusaurus and others.
_CLOSING_KEYS = frozenset(("draft", "isdraft", "private", "isprivate", "unlisted", "unpublished"))
# These keys have other uses too, so only the listed values count.
_REFUSING_VALUES = {
    **dict.fromkeys(("share", "shared", "visible", "listed", "render", "permalink", "export"), _NO),
    "list": frozenset(("never",)),
    **dict.fromkeys(
        "hidden hide dghide secret confidential exclude ignore headless noexport nopublish "  # noqa: SIM905
        "sensitive protected encrypt encrypted eleventyexcludefromcollections".split(),
        _YES,
    ),
    **dict.fromkeys(
        ("status", "state", "poststatus", "access", "audience", "privacy", "sensitivity"), _CLOSED
    ),
    **dict.fromkeys(
        ("tags", "tag", "filetags"), frozenset(("private", "draft", "noexport", "nopublish"))
    ),
}
# Hugo leaves a page out before the first of these times, and after the second.
_STARTS = frozenset(("publishdate", "pubdate", "published", "publish"))
_ENDS = frozenset(("expirydate", "unpublishdate"))
_DATE = re.compile(r"0*+[1-9]")
# `published` also tells when a book or an article came out, as in "Spring 2020".
_WORDY_DATE = re.compile(r"\W*+(?!(?:no|not|false|never)\b)[^1-9]*+[1-9]", re.IGNORECASE)
_PUNCTUATION = re.compile(r"[\W_]+")


def plain_key(key: str) -> str:
    """`dg-publish`, `DG_Publish` and `dgPublish` are one key. Org puts `hugo_` before Hugo's."""
    return _PUNCTUATION.sub("", key.lower().removeprefix("hugo_"))


def is_switch(key: str) -> bool:
    """Whether the key is there only to open or close a note."""
    return plain_key(key) in _OPENING_KEYS | _CLOSING_KEYS


def refuses(key: str, value: str) -> bool:
    key = plain_key(key)
    if key not in _REFUSING_VALUES and not is_switch(key):
        return False
    if not (word := _PUNCTUATION.sub("", value.lower())):
        return False
    if key in _OPENING_KEYS:
        is_date = _WORDY_DATE.match(value) if key == "published" else _DATE.match(word)
        return word not in _YES and not is_date
    if key == "draft":  # which may also hold a draft's name or number
        return word in _YES | _CLOSED | _UNFINISHED
    if key in _CLOSING_KEYS:
        return word not in _NO
    words = re.split(r"[\s:,/]+", value)
    return not _REFUSING_VALUES[key].isdisjoint(map(plain_key, words if "tag" in key else [word]))


def closed_between(key: str, value: str) -> tuple[float, float] | None:
    """From when until when a date of publication or expiry holds a note back, in Unix time."""
    if (key := plain_key(key)) in _STARTS or key in _ENDS:
        with suppress(ValueError, OverflowError, OSError):
            time = datetime.fromisoformat(value.strip(" \t\"'<>[],")).timestamp()
            return (float("-inf"), time) if key in _STARTS else (time, float("inf"))
    return None
