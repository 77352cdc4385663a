"""What asking gives."""

from typing import Literal

from pydantic import Field

from ...contract import Value
from ...contract.pages import Page
from ..vault import Hit

EVERYONE = "*"  # as a peer: every direct contact
DEADLINE_SECONDS, MAX_DEADLINE = 5.0, 120.0


class Asked(Value):
    """What came of asking one peer."""

    peer: str
    state: Literal["answered", "offline", "late", "limited", "failed"]


class PassageResults(Page[Hit]):
    """A page of passages, and how each peer that was asked responded."""

    peers: list[Asked] = Field(description="What came of asking each")


class Citation(Value):
    """A note that an answer cites."""

    number: int = Field(description="As in the answer's brackets: a place in `passages`, from 1")
    peer: str
    path: str
    title: str


class Answer(Value):
    """The passages that peers gave for a question, and what the model made of them."""

    answer: str | None = Field(description="Null with no model, or no passage")
    citations: list[Citation]
    passages: list[Hit]
    peers: list[Asked]
    error: str | None = Field(description="Why the model gave no answer")
