"""Bundle files, as streams of bytes."""

import tempfile
from collections.abc import AsyncIterator
from typing import Annotated

from fastapi import APIRouter, Query, Request

from ...features.network import Imported
from .common import BYTES, Download, TheNode

router = APIRouter(tags=["bundles"])


@router.get("/bundles", response_class=Download)
async def export(node: TheNode, peer: Annotated[str, Query(alias="for")]) -> Download:
    """A file with all that is shared with the peer."""
    pieces = await node.bundles.export(peer)

    async def on_this_thread() -> AsyncIterator[bytes]:
        for piece in pieces:
            yield piece

    return Download(on_this_thread())


@router.post("/bundles", openapi_extra={"requestBody": {"required": True, "content": {BYTES: {}}}})
async def import_(node: TheNode, request: Request) -> Imported:
    """Check a whole bundle, then store what is new in it."""
    with tempfile.TemporaryFile(dir=node.store.directory) as file:
        async for chunk in request.stream():
            file.write(chunk)
        return await node.bundles.import_(file)
