"""What is read out of one file. It depends on no other file, and not on its path."""

import json
import re
from collections.abc import Callable, Iterator, Sequence
from typing import Literal, NamedTuple

Kind = Literal["note", "document", "attachment"]
# What a note says of being published. One that cannot be read has refused.
Consent = Literal["given", "refused"] | None

NOTE_SUFFIXES = (".md", ".markdown")
MAX_TEXT = 8 << 20
PASSAGE_CHARACTERS = 1200
_HEADING = re.compile(r"^#{1,6}[ \t]+(.*)$", re.MULTILINE)


class Link(NamedTuple):
    """A link from `start` up to `end` in a text. If it leads nowhere, `label` stands instead."""

    start: int
    end: int
    target: str  # a name or a path, with no section
    label: str
    is_embed: bool = False


class Passage(NamedTuple):
    """A piece of a file that is searched by itself."""

    heading: str
    text: str


class Content(NamedTuple):
    """What was read out of one file. The index stores it as a JSON list of these fields."""

    # For whoever may see the file.
    body: str = ""
    links: Sequence[Link] = ()
    tags: Sequence[str] = ()
    aliases: Sequence[str] = ()
    date: str | None = None
    category: str | None = None
    # For the owner alone: the whole of a note, its comments and frontmatter, and their links.
    source: str | None = None
    aside: str = ""
    aside_links: Sequence[Link] = ()
    # What others are sent of a document that has frontmatter, in the place of its bytes.
    copy: str | None = None
    # When a date in its frontmatter next opens or closes it, in Unix time.
    until: float | None = None

    def encode(self) -> str:
        return json.dumps(self)

    @staticmethod
    def decode(row: str) -> "Content":
        found = Content(*json.loads(row))
        return found._replace(
            links=[*map(Link._make, found.links)], aside_links=[*map(Link._make, found.aside_links)]
        )

    def links_for(self, *, is_owner: bool) -> Sequence[Link]:
        return [*self.aside_links, *self.links] if is_owner else self.links

    def passages(self, *, is_owner: bool) -> list[Passage]:
        """What is searched: the same whichever of its links lead anywhere. At least one."""
        found = [*_passages(rewritten(self.body, self.links, _wording))] or [Passage("", "")]
        if is_owner:
            found += _passages(rewritten(self.aside, self.aside_links, _wording))
        return found


def rewritten(text: str, links: Sequence[Link], instead: Callable[[Link], str | None]) -> str:
    """A link for which `instead` gives None stays as it is."""
    parts, copied = list[str](), 0
    for link in links:
        if (new := instead(link)) is not None:
            parts += text[copied : link.start], new
            copied = link.end
    return "".join([*parts, text[copied:]])


def _wording(link: Link) -> str:
    return "" if link.is_embed else link.label


def _passages(text: str) -> Iterator[Passage]:
    """A heading with nothing under it goes with the next."""
    parts, above = ["", *_HEADING.split(text)], ""
    for heading, section in zip(parts[::2], parts[1::2], strict=True):
        title = f"{above} {heading.strip()}".strip()[-200:]
        pieces = [*_pieces(section.strip())]
        above = "" if pieces else title
        yield from (Passage(title, piece) for piece in pieces)
    if above:
        yield Passage(above, above)


def _pieces(text: str) -> Iterator[str]:
    """Cut at the strongest break in the latter half of each."""
    start = 0
    while start < len(text):
        end = start + PASSAGE_CHARACTERS
        if end < len(text):
            cuts = (
                text.rfind(mark, end - PASSAGE_CHARACTERS // 2, end) + 1
                for mark in ("\n\n", "\n", ". ", "。", " ")
            )
            end = next(filter(None, cuts), end)
        if piece := text[start:end].strip():
            yield piece
        start = end
