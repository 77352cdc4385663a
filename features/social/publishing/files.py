"""A Markdown file as a page. It leaves out what the vault hides of a note, by the vault's rules."""

import re

from ....base.errors import Invalid
from ...knowledge.notes import Obsidian, Source, plain, rewritten, split, without_comments

_HEADING = re.compile(r"\s*# +([^\n]+)\n*")
_CLOSING_MARKS = re.compile(r" #++$")


def for_readers(note: str) -> str:
    """A wikilink becomes its words, since it leads nowhere and names a note that may be private."""
    _, consent, body, _ = split(plain(note.encode()))
    if consent == "refused":
        raise Invalid(
            "it says not to publish it, as `published: false`, `draft: true`, `#private`, "
            "a password or a date of expiry does: remove that to publish it"
        )
    body, _ = without_comments(body)
    links = Obsidian(Obsidian.Settings()).annotate(Source(body, {})).links
    wikilinks = [each for each in links if body.startswith(("[[", "![["), each.start)]
    return rewritten(body, wikilinks, lambda link: link.label)


def titled(text: str) -> tuple[str, str]:
    """The heading that a text begins with, if any, and the rest of the text."""
    if not (heading := _HEADING.match(text)):
        return "", text
    return _CLOSING_MARKS.sub("", heading[1].strip()), text[heading.end() :]
