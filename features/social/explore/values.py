"""What exploring gives."""

from typing import Literal

from pydantic import Field

from ...chat.presence import Discovered
from ...contract import Value

SEARCH_SECONDS = 3


class Trend(Value):
    """A topic, and how much it was used in the last week."""

    topic: str
    authors: int
    posts: int
    following: bool


class Document(Value):
    """A post or a vault's note that a search found."""

    source: Literal["post", "vault"]
    peer: str
    alias: str | None
    path: str
    url: str | None = Field(description="Of a post")
    title: str
    snippet: str


class ExploreResults(Value):
    """What contacts answered to a search."""

    documents: list[Document]
    capabilities: list[Discovered]
    unanswered: list[str] = Field(description="Contacts who were away, or missed the deadline")
