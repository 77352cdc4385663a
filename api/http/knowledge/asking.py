"""Searching and reading notes, here and at peers."""

from typing import Annotated

from fastapi import APIRouter, Query
from pydantic import Field

from ....features.contract import Given
from ....features.knowledge.asking import DEADLINE_SECONDS, EVERYONE, Answer, PassageResults
from ....features.knowledge.vault import Note
from ..access import OwnerOnAnyClient, OwnerOrAgent
from ..common import After, Limit

router = APIRouter(tags=["knowledge"])

Timeout = Annotated[float, Query(description="Seconds to wait for peers")]


class NewQuestion(Given):
    question: str
    peers: list[str] = Field(
        default=[EVERYONE], description="Peers, `self`, or `*` for all contacts"
    )
    timeout: float = DEADLINE_SECONDS
    limit: int = Field(default=8, description="Passages")


@router.get("/knowledge")
async def search_knowledge(
    caller: OwnerOrAgent,
    q: str,
    peer: Annotated[str | None, Query(description="A peer, or `*` for all direct contacts")] = None,
    timeout: Timeout = DEADLINE_SECONDS,
    after: After = None,
    limit: Limit = 20,
) -> PassageResults:
    """The best passage of each note that fits, the best first. Without `peer`, in the own vault."""
    return await caller.knowledge.search(
        q, peer=peer or None, timeout=timeout, after=after, limit=limit
    )


@router.get("/notes/{path:path}")
async def get_note(
    caller: OwnerOrAgent, path: str, peer: str | None = None, timeout: Timeout = DEADLINE_SECONDS
) -> Note:
    """A note, or a document's text. 404 for absent and forbidden alike."""
    return await caller.knowledge.note(path, peer=peer or None, timeout=timeout)


@router.post("/ask")
async def ask(node: OwnerOnAnyClient, new: NewQuestion) -> Answer:
    """Passages from whoever answers in time, and with a model an answer that cites them."""
    return await node.knowledge.ask(
        new.question, peers=new.peers, timeout=new.timeout, limit=new.limit
    )
