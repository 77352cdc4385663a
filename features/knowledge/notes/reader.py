"""From a file's bytes to its content.

Consent, frontmatter and comments are dealt with here, so that no plugin's absence can show them.
"""

import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from typing import NamedTuple

from pydantic import TypeAdapter

from ....base.errors import Invalid, KithError, describe
from . import frontmatter, markup
from .content import MAX_TEXT, NOTE_SUFFIXES, Consent, Content, Kind, Link
from .formats import EXTRACTORS, html_text, plain, with_lf
from .obsidian import Obsidian
from .plugin import Annotation, Plugin, Source

# Raise it when reading changes, and every file is read again.
VERSION = 4
# Pages in formats that are not read. They are attachments, but may have frontmatter.
PAGE_SUFFIXES = (
    ".mdx",
    ".mdown",
    ".mkd",
    ".mkdn",
    ".mdoc",
    ".qmd",
    ".rmd",
    ".org",
    ".rst",
    ".adoc",
    ".asciidoc",
    ".textile",
    ".njk",
    ".liquid",
    ".astro",
    ".svx",
)
MAX_DOCUMENT = 256 << 20
_MOST_LINKS = 50_000

_ANNOTATION = TypeAdapter(Annotation)


class ReadResult(NamedTuple):
    """What came of reading one file."""

    content: Content
    consent: Consent = None
    problem: str | None = None


def normal(text: str) -> str:
    return unicodedata.normalize("NFC", with_lf(text))


def cause(error: BaseException) -> str:
    return str(error) if isinstance(error, KithError) else describe(error)[0]


def blame(plugin: str) -> str:
    """The first words of a file's problem, when that plugin has failed on it."""
    return f"the plugin {plugin} failed on it: "


class ContentReader:
    """Reads a file's bytes with the active plugins."""

    def __init__(self, plugins: Mapping[str, Plugin]) -> None:
        self._annotators = {
            name: each for name, each in plugins.items() if type(each).annotate != Plugin.annotate
        }
        self._extractors = {
            suffix.lower(): (name, plugin)
            for name, plugin in plugins.items()
            for suffix in plugin.suffixes
        }
        self.plugins = {*self._annotators, *(name for name, _ in self._extractors.values())}

    def kind(self, suffix: str) -> Kind:
        if suffix in NOTE_SUFFIXES:
            return "note"
        return "document" if suffix in EXTRACTORS or suffix in self._extractors else "attachment"

    def limit(self, suffix: str) -> int:
        is_text = suffix in NOTE_SUFFIXES or EXTRACTORS.get(suffix) is plain
        return MAX_TEXT if is_text else MAX_DOCUMENT

    def read(self, suffix: str, data: bytes) -> ReadResult:
        """Never raises. A note with any problem has refused to be seen."""
        if suffix in NOTE_SUFFIXES:
            return self._note(data)
        name, plugin = self._extractors.get(suffix, ("", None))
        try:
            if not plugin and EXTRACTORS[suffix] is plain:
                return _text_file(data)
            if not plugin and EXTRACTORS[suffix] is html_text and (page := _fronted_page(data)):
                return page
            text = normal((plugin.extract if plugin else EXTRACTORS[suffix])(data)[:MAX_TEXT])
            return ReadResult(Content(text.encode(errors="replace").decode()), _refusal_in(text))
        except (Exception, SystemExit) as error:
            lead = blame(name) if plugin else "" if isinstance(error, KithError) else "unreadable: "
            # It can still be shared as a file, but not with frontmatter that nobody could take out.
            consent = "refused" if has_frontmatter(data) else None
            return ReadResult(Content(), consent, lead + cause(error))

    def _note(self, data: bytes) -> ReadResult:
        source, problem, body, until = "", None, "", None
        try:
            source = with_lf(plain(data))
            fields, consent, body, until = frontmatter.split(text := normal(source))
            head = text[: len(text) - len(body)]
        except Invalid as error:
            # Nobody can tell where its frontmatter ends.
            fields, consent, head, problem = {}, None, normal(source), str(error)
        body, comments = markup.without_comments(body)
        aside = "\n".join([*_searchable(head, fields), *comments])
        found, aside_links = list[Annotation](), list[Link]()
        for name, plugin in self._annotators.items():
            try:
                found.append(_annotated(plugin, Source(body, fields)))
                aside_links += _annotated(plugin, Source(aside, {})).links if aside else ()
            except (Exception, SystemExit) as error:
                problem = problem or blame(name) + cause(error)
        if sum(len(each.links) for each in found) + len(aside_links) > _MOST_LINKS:
            found, aside_links = [], []
            problem = f"it has more than {_MOST_LINKS:,} links: split it"
        content = Content(
            body=body,
            links=_apart(link for each in found for link in each.links),
            tags=_unique(tag for each in found for tag in each.tags),
            aliases=_unique(alias for each in found for alias in each.aliases),
            date=next((each.date for each in found if each.date), None),
            category=next((each.category for each in found if each.category), None),
            source=None if source == body else source,
            aside=aside,
            aside_links=_apart(aside_links),
            until=until,
        )
        # An empty one may be halfway through being saved, and about to refuse.
        return ReadResult(content, "refused" if problem or not data else consent, problem)


def _searchable(head: str, fields: Mapping[str, Sequence[str]]) -> list[str]:
    """Of frontmatter: its values, or all of it if it has no properties."""
    return [value for values in fields.values() for value in values] or [head] * bool(head)


def _text_file(data: bytes) -> ReadResult:
    """Reads plain text, minding frontmatter, since it may be a note that was renamed."""
    source = with_lf(plain(data))
    try:
        _, consent, rest, until = frontmatter.split(source, fenced_only=True)
    except Invalid as error:
        return ReadResult(Content(source=source, aside=normal(source)), "refused", str(error))
    head, body = source[: len(source) - len(rest)], normal(rest)
    content = Content(
        body, source=None if source == body else source, aside=head, copy=rest if head else None
    )
    return ReadResult(content._replace(until=until), "refused" if consent == "refused" else None)


def _fronted_page(data: bytes) -> ReadResult | None:
    """Reads HTML that has frontmatter, as Jekyll's and Eleventy's may. None for any other."""
    if not has_frontmatter(data):
        return None
    try:
        page = _text_file(data)
    except Invalid as error:
        return ReadResult(Content(), "refused", str(error))
    text = normal(html_text(page.content.body))[:MAX_TEXT]
    return page._replace(content=page.content._replace(body=text, source=None))


def has_frontmatter(data: bytes) -> bool:
    """Whether a file begins with frontmatter, or with what may be that."""
    # So that it shows in UTF-16 too.
    start = data[: 4 * frontmatter.MAX_CHARACTERS].replace(b"\0", b"")
    text = with_lf(start.decode(errors="ignore"))
    with suppress(Invalid):
        _, consent, body, _ = frontmatter.split(text)
        return consent == "refused" or body != text
    return True


def _refusal_in(text: str) -> Consent:
    """A note that was exported has not changed its mind."""
    with suppress(Invalid):
        if frontmatter.split(text).consent == "refused":
            return "refused"
    return None


def _annotated(plugin: Plugin, source: Source) -> Annotation:
    """Only the built-in plugin's annotations are trusted to have the right types."""
    if type(plugin) is Obsidian:
        return plugin.annotate(source)
    found = _ANNOTATION.validate_python(plugin.annotate(source))
    _ANNOTATION.dump_json(found)  # refuses half of a surrogate pair
    return found


def _unique(names: Iterable[str]) -> list[str]:
    """Each name once, in its first spelling."""
    first: dict[str, str] = {}
    for name in names:
        first.setdefault(name.casefold(), name)
    return [*first.values()]


def _apart(links: Iterable[Link]) -> list[Link]:
    kept: list[Link] = []
    for link in sorted(links):
        if (kept[-1].end if kept else 0) <= link.start <= link.end:
            kept.append(link)
    return kept
