"""What publishing takes and gives."""

from datetime import datetime
from typing import Annotated, Literal

from pydantic import Field

from ...contract import Value, Wire, reference_to
from ...core.contacts import PeerName, Trust
from .urls import author_in, check_topic

Audience = Literal["friends", "public"]
PostKind = Literal["note", "page", "offer", "want"]
LISTINGS = ("offer", "want")

# In characters. A page of any script fits one body.
MAX_PAGE, MAX_NOTE, MAX_COMMENT, MAX_ABOUT = 200_000, 5000, 2000, 1000
MAX_TITLE, MAX_SUMMARY, MAX_PRICE = 200, 140, 60
MAX_TOPICS = 8
FETCH_SECONDS = 5


def author_for_path(author: PeerName) -> str:
    """A URL has slashes, so a request's path carries only the author that it names."""
    return author_in(reference_to(author))


AuthorInPath = Annotated[PeerName, Wire(str, author_for_path)]
TopicInPath = Annotated[str, Wire(str, check_topic)]


class PostCard(Value):
    """What is known of a post before its text is fetched."""

    id: str
    url: str
    author: str
    alias: str | None
    name: str | None = Field(description="The author's own claim")
    audience: Audience
    kind: PostKind
    path: str
    title: str | None
    summary: str
    topics: list[str]
    price: str | None
    revision: str
    published_at: datetime = Field(description="Never later than when it first came here")
    edited_at: datetime | None
    fetched: bool = Field(description="Whether the text is held here")
    comments: int
    stars: int
    starred: bool


class Published(PostCard):
    """A post with its text."""

    text: str | None = Field(description="Markdown. Null until fetched, and for a page in a list")
    html: str | None = Field(description="The text, rendered and sanitised")


class Retracted(Value):
    """The id of a post or a comment that was withdrawn."""

    id: str


class PostPreview(Value):
    """Markdown as readers would see it."""

    html: str


class Comment(Value):
    """A comment on a post."""

    id: str
    post: str
    author: str
    alias: str | None
    name: str | None = Field(description="The commenter's own claim")
    text: str = Field(description="Plain text")
    sent_at: datetime
    state: Literal["shown", "pending"] = Field(
        description="A pending one is seen only by its writer and the post's author"
    )


class Profile(Value):
    """An author's card. It counts only the posts that this owner may read."""

    address: str
    url: str
    alias: str | None
    name: str | None
    about: str
    trust: Trust
    following: bool
    posts: int
    topics: list[str] = Field(description="The commonest of their recent posts")
    latest_at: datetime | None


class Opened(Value):
    """What is at a `kith://` URL: an author, and perhaps a post."""

    author: Profile
    post: Published | None = Field(description="Null if the address has no path")


class Followed(Value):
    """An author or a topic that is followed."""

    author: str | None = None
    alias: str | None = None
    name: str | None = None
    topic: str | None = None
