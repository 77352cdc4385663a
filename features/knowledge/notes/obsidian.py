"""Notes as Obsidian writes them."""

import re
import unicodedata
from collections.abc import Iterable
from urllib.parse import unquote

from . import markup
from .content import Link
from .plugin import Annotation, Plugin, Source

_SCHEME = "[a-zA-Z][a-zA-Z0-9+.-]{0,30}:|//"
_WIKILINK = r"\[\[(?P<wiki>[^][\n]+)\]\]"
_MARKDOWN_LINK = (
    r"\[(?P<words>(?:[^][\n]|\[[^][\n]*\]){0,1000})\]\("
    rf"(?!<?(?:{_SCHEME}))"
    r"(?P<url><[^<>\n]+>|(?:[^\s()]|\([^\s()]*\)){1,2000})(?: +\"[^\"\n]*\")?\)"
)
# Anything but spaces and punctuation, of which _ - and / are allowed.
_TAG = r"(?<!\S)#(?P<tag>[^\s!-,.:-@\[-^`{-~\u2000-\u200c\u200e-\u206f\u3000-\u303f\uff01-\uff0f]+)"
_IMAGE = rf"<img [^<>]{{0,500}}?src=[\"'](?!{_SCHEME})(?P<src>[^\"'<>\n]+)[\"'][^<>]{{0,500}}>"
# The target of `[words][name]`, on a line of its own.
_DEFINITION = (
    rf"(?<![^\n])\[(?!\^)[^][\n]+\]: +(?!{_SCHEME})(?P<defined>\S{{1,2000}}\.\w+)(?![^\n])"
)
_MARKS = markup.in_prose(
    rf"\\\[|(?P<embed>!)?(?:{_WIKILINK}|{_MARKDOWN_LINK})|{_TAG}|{_IMAGE}|{_DEFINITION}"
)


def _parts(wiki: str) -> tuple[str, str]:
    """The target and the label. In a table, the bar has a backslash before it."""
    place, _, label = wiki.partition("|")
    target, _, section = (part.strip() for part in place.removesuffix("\\").partition("#"))
    return target, label.strip() or _name(target) or section


def _name(target: str) -> str:
    return target.rpartition("/")[2].removesuffix(".md")


def _link(found: re.Match[str]) -> Link | None:
    if found["wiki"]:
        target, label = _parts(found["wiki"])
    elif url := found["url"] or found["src"] or found["defined"]:
        target = unicodedata.normalize("NFC", unquote(url.strip("<>").partition("#")[0]))
        # An image within the words is as hidden as the link around it.
        label = re.sub(r"!?\[([^][]*)\]\([^)]*\)", r"\1", found["words"] or "")
    else:
        return None
    if is_embed := bool(found["embed"] or found["src"]):
        label = f"![[{_name(target) or label}]]"
    return Link(found.start(), found.end(), target, label, is_embed)


def _plain(values: Iterable[str]) -> list[str]:
    unlinked = (re.sub(_WIKILINK, lambda found: _parts(found["wiki"])[1], v) for v in values)
    return [*filter(None, map(str.strip, unlinked))]


class Obsidian(Plugin):
    """Tags, aliases, dates, categories, links and backlinks."""

    class Settings(Plugin.Settings):
        inline_tags: bool = True

    def annotate(self, note: Source) -> Annotation:
        fields, links = note.fields, list[Link]()
        listed = re.split(r"[\s,]+", " ".join(_plain(fields.get("tags", ()))))
        tags = [tag.lstrip("#") for tag in listed]
        for found in markup.find(_MARKS, note.text):
            if found["tag"] and self.settings.inline_tags:
                tags.append(found["tag"])
            elif link := _link(found):
                links.append(link)
        return Annotation(
            tags=[tag for tag in tags if tag and not tag.isdecimal()],
            aliases=_plain(fields.get("aliases", ())),
            date=next(iter(_plain(fields.get("date", ()))), None),
            category=", ".join(_plain(fields.get("category", ()))) or None,
            links=links,
        )
