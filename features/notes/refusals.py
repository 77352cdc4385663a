"""How publishing tools let a note say "not this one". Where a value is in doubt, it says so."""

import re

_YES = frozenset(("true", "yes", "y", "on", "1", "public", "always"))
_NO = frozenset(("false", "no", "n", "off", "0", "never", "none", "nil"))
_CLOSED = frozenset(
    "private draft drafts hidden unlisted unpublished secret confidential internal restricted "  # noqa: SIM905
    "protected skip members paid friends owner login".split()
)
# Jekyll, Dendron, Obsidian Publish, Quartz, Digital Garden, Logseq, Ghost and others.
_OPENING_KEYS = frozenset(
    ("published", "publish", "dgpublish", "public", "ispublished", "ispublic", "visibility")
)
# Hugo, Zola, Astro, Eleventy, Quartz, Docusaurus and others.
_CLOSING_KEYS = frozenset(("draft", "isdraft", "private", "isprivate", "unlisted", "unpublished"))
# These keys have other uses too, so only the listed values count.
_REFUSING_VALUES = {
    **dict.fromkeys(("share", "shared", "visible", "render", "permalink", "export"), _NO),
    **dict.fromkeys(
        "hidden hide dghide secret confidential exclude ignore headless noexport nopublish "  # noqa: SIM905
        "eleventyexcludefromcollections".split(),
        _YES,
    ),
    **dict.fromkeys(
        ("status", "state", "poststatus", "access", "audience", "privacy", "sensitivity"), _CLOSED
    ),
    **dict.fromkeys(("tags", "tag", "filetags"), frozenset(("private", "noexport", "nopublish"))),
}
_DATE = re.compile(r"[1-9]")
_PUNCTUATION = re.compile(r"[\W_]+")


def plain_key(key: str) -> str:
    """`dg-publish`, `DG_Publish` and `dgPublish` are one key."""
    return _PUNCTUATION.sub("", key.lower())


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
        return word not in _YES and not _DATE.search(word)
    if key == "draft":  # which may also hold a draft's name or number
        return word in _YES or word in _CLOSED
    if key in _CLOSING_KEYS:
        return word not in _NO
    words = value.lower().replace(":", " ").replace(",", " ").split()
    return not _REFUSING_VALUES[key].isdisjoint(map(plain_key, words if "tag" in key else [word]))
