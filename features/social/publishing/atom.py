"""Posts as an Atom feed (RFC 4287)."""

import re
from collections.abc import Sequence
from datetime import datetime
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from ....store.channels import time_of
from . import urls
from .values import Published

# What XML cannot hold, and what could drive a terminal that the file is printed to.
_UNSAFE = re.compile(
    "[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]"
)


def _add(parent: Element, tag: str, text: str = "", **attributes: str) -> Element:
    child = SubElement(parent, tag, {k: _UNSAFE.sub("\ufffd", v) for k, v in attributes.items()})
    child.text = _UNSAFE.sub("\ufffd", text)
    return child


def _updated(post: Published) -> datetime:
    return post.edited_at or post.published_at


def _entry(feed: Element, post: Published) -> None:
    entry = _add(feed, "entry")
    _add(entry, "id", f"urn:kithmesh:post:{post.id}")
    _add(entry, "title", post.title or post.summary)
    _add(entry, "link", href=urls.href_of(post.author, post.path))
    _add(entry, "published", post.published_at.isoformat())
    _add(entry, "updated", _updated(post).isoformat())
    # Their own name, since an alias is the owner's private word for them.
    author = _add(entry, "author")
    _add(author, "name", post.name or post.author)
    _add(author, "uri", urls.href_of(post.author))
    for topic in post.topics:
        _add(entry, "category", term=topic)
    _add(entry, "summary", f"{post.price}: {post.summary}" if post.price else post.summary)
    if post.html:
        _add(entry, "content", post.html, type="html")


def write(id: str, title: str, subtitle: str, posts: Sequence[Published]) -> bytes:
    feed = Element("feed", xmlns="http://www.w3.org/2005/Atom")
    _add(feed, "id", id)
    _add(feed, "title", title)
    if subtitle:
        _add(feed, "subtitle", subtitle)
    _add(feed, "updated", max(map(_updated, posts), default=time_of(0)).isoformat())
    for post in posts:
        _entry(feed, post)
    indent(feed)
    return tostring(feed, encoding="utf-8", xml_declaration=True) + b"\n"
