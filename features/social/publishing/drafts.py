"""Checking and tidying what the owner has typed."""

from collections.abc import Sequence
from typing import NamedTuple, get_args

from ....base.errors import Invalid, TooLarge
from ....ext import check_body
from . import urls
from .events import most_text
from .values import LISTINGS, MAX_PRICE, MAX_TITLE, MAX_TOPICS, PostKind


def tidy(text: str, most: int, what: str, advice: str = "shorten it") -> str:
    check_body(text)
    text = text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")
    # Spaces before the first line are Markdown.
    if len(text := text.lstrip("\n").rstrip()) > most:
        raise TooLarge(f"{what} has at most {most:,} characters: {advice}")
    return text


class Draft(NamedTuple):
    """The fields of a post that its author writes."""

    kind: PostKind
    text: str
    title: str
    path: str  # empty to have one chosen
    topics: Sequence[str]
    price: str

    def checked(self) -> "Draft":
        kind, text, title, path, topics, price = self
        if kind not in get_args(PostKind):
            raise Invalid(f"a post's kind is one of {', '.join(get_args(PostKind))}")
        advice = "give it a title, to make it a page" if kind == "note" else "shorten it"
        text = tidy(text, most_text(kind), "its text", advice)
        title = tidy(" ".join(title.split()), MAX_TITLE, "a title")
        price = tidy(" ".join(price.split()), MAX_PRICE, "a price")
        topics = [topics] if isinstance(topics, str) else topics
        topics = [*dict.fromkeys(map(urls.check_topic, topics))]
        if len(topics) > MAX_TOPICS:
            raise Invalid(f"a post has at most {MAX_TOPICS} topics: drop some")
        if kind != "note" and not title:
            raise Invalid("a page or a listing needs a title: give it one")
        if kind not in LISTINGS and not text:
            raise Invalid("there is nothing to publish: give it some text")
        if kind not in LISTINGS and price:
            raise Invalid("only a listing has a price: see `kith bazaar offer`")
        return Draft(kind, text, title, path and urls.check_path(path), topics, price)

    def path_for(self, id: bytes) -> str:
        """A page is named after its title. No number is added, as it would reveal a namesake."""
        folder = "bazaar" if self.kind in LISTINGS else "posts"
        named = urls.slug(self.title) if self.kind == "page" else ""
        return self.path or named or f"{folder}/{id.hex()[:12]}"
