"""A post is two events: its card, and its text in a channel that is taken only when wanted.

Views hold ids and hashes alone, so that erasing an event leaves no copy of its words.
"""

import hashlib
from typing import Annotated, NamedTuple

from pydantic import AfterValidator, Field

from ....crypto import DOMAIN
from ....ext import MAX_SENT_AT
from ....store import Channel, Event, Kind, Projection, View
from ....store.channels import WORDS
from ...contract import Value
from .urls import check_path, check_topic
from .values import (
    MAX_ABOUT,
    MAX_NOTE,
    MAX_PAGE,
    MAX_PRICE,
    MAX_SUMMARY,
    MAX_TITLE,
    MAX_TOPICS,
    Audience,
    PostKind,
)

CARDS, TEXTS = f"{WORDS}cards", f"{WORDS}texts"
CURRENT, REVISIONS, GONE, PATHS, TOPICS, ABOUT = b"c", b"r", b"x", b"p", b"t", b"a"
# Posts with several cards that are not erased, as after edits on two devices.
SPLIT = b"s"

_Token = Annotated[str, Field(pattern="^[0-9a-f]{32}$")]


class Site(NamedTuple):
    """The two channels in which an author publishes for one audience."""

    author: str
    audience: Audience

    @staticmethod
    def both(author: str) -> "tuple[Site, Site]":
        return Site(author, "public"), Site(author, "friends")

    @staticmethod
    def of(event: Event) -> "Site":
        is_public = event.channel[0] in (Kind.CARDS, Kind.PAGES)
        return Site(event.author, "public" if is_public else "friends")

    @property
    def cards(self) -> bytes:
        kind = Kind.CARDS if self.audience == "public" else Kind.FRIENDS_CARDS
        return Channel.published(kind, self.author).id

    @property
    def pages(self) -> bytes:
        kind = Kind.PAGES if self.audience == "public" else Kind.FRIENDS_PAGES
        return Channel.published(kind, self.author).id


def post_id(channel: bytes, key: str) -> bytes:
    """It names the author and the audience, so nobody can take over another's comments."""
    return hashlib.sha256(DOMAIN + b"post\0" + channel + bytes.fromhex(key)).digest()


def hashed(word: str) -> bytes:
    return hashlib.sha256(word.encode()).digest()[:16]


def most_text(kind: PostKind) -> int:
    return MAX_PAGE if kind == "page" else MAX_NOTE


class Card(Value):
    key: _Token  # kept by every edit
    revision: _Token  # and this never
    kind: PostKind
    path: Annotated[str, AfterValidator(check_path)]
    title: str = Field(max_length=MAX_TITLE)
    summary: str = Field(max_length=MAX_SUMMARY)
    topics: list[Annotated[str, AfterValidator(check_topic)]] = Field(max_length=MAX_TOPICS)
    price: str = Field(max_length=MAX_PRICE)
    published_at: int = Field(ge=0, le=MAX_SENT_AT)
    edited: bool


class Text(Value):
    revision: _Token
    text: str = Field(max_length=MAX_PAGE)


class About(Value):
    about: str = Field(max_length=MAX_ABOUT)


class Cards(Projection):
    """The newest card of each post, unless it was ever retracted."""

    name = "cards"
    stream = CARDS
    kinds = (Kind.CARDS, Kind.FRIENDS_CARDS)
    version = 2

    def apply(self, event: Event, view: View) -> None:
        if event.erased:
            return
        if event.type == "retraction" and event.reply_to:
            view.put(GONE + event.reply_to, b"")
            view.delete(CURRENT + event.reply_to)
        elif event.type == "profile":
            About.model_validate(event.body)
            view.put(ABOUT + event.place, b"")
        elif event.type == "card":
            card = Card.model_validate(event.body)
            id = post_id(event.channel, card.key)
            view.put(REVISIONS + id + event.id, b"")
            if view.get(GONE + id) is None:
                if view.get(CURRENT + id):
                    view.put(SPLIT + id, b"")
                view.put(CURRENT + id, event.id)
                view.put(PATHS + hashed(card.path) + id, b"")
                for topic in card.topics:
                    view.put(TOPICS + hashed(topic) + id, b"")


class Texts(Projection):
    """By post and revision."""

    name = "texts"
    stream = TEXTS
    kinds = (Kind.PAGES, Kind.FRIENDS_PAGES)

    def apply(self, event: Event, view: View) -> None:
        if event.reply_to and not event.erased:
            revision = bytes.fromhex(Text.model_validate(event.body).revision)
            view.put(REVISIONS + event.reply_to + revision + event.id, b"")
