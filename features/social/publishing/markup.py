"""Markdown as HTML that runs nothing and loads nothing."""

import re
from contextlib import suppress
from posixpath import dirname, join, normpath, split
from urllib.parse import quote, unquote

import nh3

from ....base.errors import Invalid
from ....crypto import is_did
from ....crypto.did import SCHEME as DID
from ...knowledge.markdown import to_html, to_words
from . import urls
from .values import MAX_SUMMARY

_TAGS = {
    *("p", "br", "hr", "h1", "h2", "h3", "h4", "h5", "h6", "blockquote", "pre", "code"),
    *("ul", "ol", "li", "em", "strong", "s", "a", "table", "thead", "tbody", "tr", "th", "td"),
}
_OUTSIDE = ("http://", "https://", "mailto:")
# A summary is made from this many of a text's first characters.
_OPENING = 2000


def _page_for(link: str, path: str) -> str:
    """Where a relative link leads. One to a file leads where `kith publish` puts that file."""
    if not (place := re.split("[?#]", link)[0]):
        return quote(path)
    folder, name = split(normpath(join("/", quote(dirname(path)), place)))
    if name.lower().endswith(".md"):
        name = quote(urls.slug(unquote(name)[: -len(".md")]))
    return join(folder, name).lstrip("/")


def _target(link: str, author: str, path: str) -> str | None:
    """A relative link leads to another of the author's pages."""
    if link.lower().startswith(_OUTSIDE):
        return link
    if not urls.is_url(link):
        link = urls.href_of(author) + _page_for(link, path)
    with suppress(Invalid):
        who, path = urls.parse(link)
        # An alias would mean someone else to each reader.
        return urls.href_of(who, path) if is_did(who) else None
    return None


def render(text: str, author: str, path: str) -> str:
    return nh3.clean(
        to_html(text).replace(f'href="{urls.SCHEME}{DID}', f'href="{urls.SCHEME}'),
        tags=_TAGS,
        attributes={"a": {"href"}, "ol": {"start"}},
        attribute_filter=lambda _, name, value: (
            _target(value, author, path) if name == "href" else value
        ),
        url_schemes={"http", "https", "mailto", "kith"},
        link_rel="noopener noreferrer nofollow",
    )


def summary(text: str) -> str:
    """The first words, without their markup."""
    words = to_words(text[:_OPENING])
    return words if len(words) <= MAX_SUMMARY else words[: MAX_SUMMARY - 1].rstrip() + "…"
