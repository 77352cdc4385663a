"""A post is two events: its card, and its text in a channel that is taken only when wanted.

Views hold ids and hashes alone, so that erasing an event leaves no copy of its words.
"""

import hashlib
from typing import Annotated, Any, NamedTuple

from pydantic import AfterValidator, Field

from ....crypto import DOMAIN
from ....ext import MAX_SENT_AT
from ....store import Channel, Event, Kind, View
from ...contract import Stream, Table, TypedProjection, Value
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
    """The id depends on the author and the audience, so nobody can take over another's comments."""
    return hashlib.sha256(DOMAIN + b"post\0" + channel + bytes.fromhex(key)).digest()


def hashed(word: str) -> bytes:
    return hashlib.sha256(word.encode()).digest()[:16]


def most_text(kind: PostKind) -> int:
    return MAX_PAGE if kind == "page" else MAX_NOTE


class RevisionCard(Value):
    """One revision of a post, without its text."""

    key: _Token  # the same in every revision
    revision: _Token
    kind: PostKind
    path: Annotated[str, AfterValidator(check_path)]
    title: str = Field(max_length=MAX_TITLE)
    summary: str = Field(max_length=MAX_SUMMARY)
    topics: list[Annotated[str, AfterValidator(check_topic)]] = Field(max_length=MAX_TOPICS)
    price: str = Field(max_length=MAX_PRICE)
    published_at: int = Field(ge=0, le=MAX_SENT_AT)
    edited: bool


class About(Value):
    """What an author says of themselves."""

    about: str = Field(max_length=MAX_ABOUT)


class Retraction(Value):
    """Withdraws the post that the event replies to, or takes down that comment."""


class RevisionText(Value):
    """The text of one revision of the post that the event replies to."""

    revision: _Token
    text: str = Field(max_length=MAX_PAGE)
    # Checked only when revisions are merged, since a text with a bad lineage can still be read.
    lineage: Any = None


CARDS = Stream[RevisionCard | About | Retraction](
    "kith.words.cards",
    [Kind.CARDS, Kind.FRIENDS_CARDS],
    {"card": RevisionCard, "profile": About, "retraction": Retraction},
)
TEXTS = Stream("kith.words.texts", [Kind.PAGES, Kind.FRIENDS_PAGES], {"text": RevisionText})

# Each row of these tables is the id of an event.
CURRENT = Table("current", bytes)  # the newest card, by post
CARD_EVENTS = Table("cards", bytes)  # by post and event
TEXT_EVENTS = Table("texts", bytes)  # by post, revision and event
ABOUTS = Table("abouts", bytes)  # by place
# Each row of these is the id of a post.
RETRACTED = Table("retracted", bytes)  # which also has the comments that were taken down
PATHS = Table("paths", bytes)  # by the hash of a path, and post
TOPICS = Table("topics", bytes)  # by the hash of a topic, and post
SPLIT = Table("split", bytes)  # those with several cards, as after edits on two devices


class Cards(TypedProjection):
    """The newest card of each post, unless it was ever retracted."""

    name = "cards"
    events = CARDS
    version = 3

    def update(self, event: Event, body: RevisionCard | About | Retraction, view: View) -> None:
        if isinstance(body, About):
            ABOUTS(view)[event.place] = event.id
        elif isinstance(body, RevisionCard):
            id = post_id(event.channel, body.key)
            CARD_EVENTS(view)[id, event.id] = event.id
            if id not in RETRACTED(view):
                if id in CURRENT(view):
                    SPLIT(view)[id] = id
                CURRENT(view)[id] = event.id
                PATHS(view)[hashed(body.path), id] = id
                for topic in body.topics:
                    TOPICS(view)[hashed(topic), id] = id
        elif event.reply_to:
            RETRACTED(view)[event.reply_to] = event.reply_to
            CURRENT(view).discard(event.reply_to)


class Texts(TypedProjection):
    """Which event has the text of each revision of each post."""

    name = "texts"
    events = TEXTS
    version = 2

    def update(self, event: Event, body: RevisionText, view: View) -> None:
        if event.reply_to:
            TEXT_EVENTS(view)[event.reply_to, body.revision, event.id] = event.id
