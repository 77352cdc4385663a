"""What exploring gives."""

from typing import Literal

from pydantic import Field

from ...chat.presence import Discovered
from ...contract import Value

SEARCH_SECONDS = 3


class Trend(Value):
    topic: str
    authors: int
    posts: int
    following: bool


class Document(Value):
    source: Literal["post", "vault"]
    peer: str
    alias: str | None
    path: str
    url: str | None = Field(description="Of a post")
    title: str
    snippet: str


class ExploreResults(Value):
    documents: list[Document]
    capabilities: list[Discovered]
    unanswered: list[str] = Field(description="Contacts who were away, or missed the deadline")
