"""Reading one text of a room's document, and following the document."""

from collections.abc import AsyncIterable
from typing import Annotated

from fastapi import APIRouter, Depends, Query
from fastapi.sse import EventSourceResponse, ServerSentEvent

from ....features.core.rooms import Rooms, name_of_room
from ....features.data.documents import Letters, split_heads
from ..access import OwnerOnAnyClient
from ..common import event_of

router = APIRouter(tags=["documents"])


@router.get("/rooms/{room}/doc/texts/{key:path}")
async def get_text(
    node: OwnerOnAnyClient,
    room: str,
    key: str,
    since: Annotated[str, Query(description="Earlier heads, joined by commas")] = "",
) -> Letters:
    """The text at a key or a dotted path, and where its letters have gone since."""
    return await node.documents.text(room, key, since=split_heads(since) or None)


async def _readable(node: OwnerOnAnyClient, room: str) -> str:
    # A dependency, so that a bad name is refused before the stream begins.
    return name_of_room(node.services[Rooms].readable(room))


@router.get("/rooms/{room}/doc/events", response_class=EventSourceResponse)
async def follow_doc(
    node: OwnerOnAnyClient, id: Annotated[str, Depends(_readable)]
) -> AsyncIterable[ServerSentEvent]:
    """The document as a `doc` event, now and whenever it changes."""
    async for doc in node.documents.follow(id):
        yield event_of("doc", doc.model_dump(mode="json"), ",".join(doc.heads) or "-")
