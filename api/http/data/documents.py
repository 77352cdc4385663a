"""Each room's document."""

import json
from collections.abc import AsyncIterable
from typing import Annotated

from fastapi import APIRouter, Depends, Query, Response
from fastapi.sse import EventSourceResponse, ServerSentEvent
from pydantic import Field, SkipValidation

from ....features.contract import DEFAULT_LIMIT, Given, Order, Page
from ....features.core.rooms import name_of_room
from ....features.data.documents import Doc, DocumentChange, Operation, Patched
from ....features.data.documents.values import Letters
from ..access import OwnerOnAnyClient
from ..common import After, Limit

router = APIRouter(tags=["documents"])

# The feature checks each, and says which op is wrong in the same way for every caller.
Ops = list[SkipValidation[Operation]]
At = Annotated[list[str] | None, Field(description="The heads at which the indexes were counted")]


class Patch(Given):
    ops: Ops
    heads: At = None


class Patches(Given):
    patches: list[Ops]
    heads: At = None


class _Automerge(Response):
    media_type = "application/octet-stream"


@router.get("/rooms/{room}/doc")
async def get_doc(
    node: OwnerOnAnyClient,
    room: str,
    heads: Annotated[str | None, Query(description="Earlier heads, joined by commas")] = None,
) -> Doc:
    """The value now, or as it was."""
    listed = None if heads is None else heads.replace(",", " ").split()
    return await node.documents.get(room, heads=listed)


@router.get("/rooms/{room}/doc/texts/{key:path}")
async def get_text(
    node: OwnerOnAnyClient,
    room: str,
    key: str,
    since: Annotated[str, Query(description="Earlier heads, joined by commas")] = "",
) -> Letters:
    """The text at a key or a dotted path, and where its letters have gone since."""
    earlier = since.replace(",", " ").split() or None
    return await node.documents.text(room, key, since=earlier)


@router.patch("/rooms/{room}/doc")
async def patch_doc(node: OwnerOnAnyClient, room: str, patch: Patch) -> Patched:
    """One change, all or nothing. Containers that a path lacks are created. This works offline."""
    return await node.documents.patch(room, patch.ops, heads=patch.heads)


@router.post("/rooms/{room}/doc/batch")
async def patch_doc_batch(node: OwnerOnAnyClient, room: str, batch: Patches) -> Page[Patched]:
    """Many changes in one commit, each on top of the one before."""
    items = await node.documents.patch_batch(room, batch.patches, heads=batch.heads)
    return Page(items=items, next=None)


@router.get("/rooms/{room}/doc.automerge", response_class=_Automerge)
async def export_doc(node: OwnerOnAnyClient, room: str) -> Response:
    """The bytes that any Automerge library loads."""
    return _Automerge(await node.documents.export(room))


@router.get("/rooms/{room}/doc/history")
async def doc_history(
    node: OwnerOnAnyClient,
    room: str,
    order: Order = "asc",
    after: After = None,
    limit: Limit = DEFAULT_LIMIT,
) -> Page[DocumentChange]:
    """Who changed what, in an order that every member agrees on."""
    return await node.documents.history(room, order=order, after=after, limit=limit)


async def _readable(node: OwnerOnAnyClient, room: str) -> str:
    # A dependency, so that a bad name is refused before the stream begins.
    return name_of_room(node.rooms.readable(room))


@router.get("/rooms/{room}/doc/events", response_class=EventSourceResponse)
async def follow_doc(
    node: OwnerOnAnyClient, id: Annotated[str, Depends(_readable)]
) -> AsyncIterable[ServerSentEvent]:
    """The document as a `doc` event, now and whenever it changes."""
    async for doc in node.documents.follow(id):
        data = json.dumps(doc.model_dump(mode="json"))
        yield ServerSentEvent(id=",".join(doc.heads) or "-", event="doc", raw_data=data)
