"""Bundle files and backups, as streams of bytes."""

import tempfile
from collections.abc import AsyncIterator
from typing import IO, Annotated

import trio
from fastapi import APIRouter, Query, Request

from ....base.files import reporting
from ....features.network.bundles import ImportedBundle
from ..access import OwnerOnAnyClient
from ..common import TAKES_BYTES, Download, begun

router = APIRouter(tags=["bundles"])


@router.get("/bundles", response_class=Download)
async def export(node: OwnerOnAnyClient, peer: Annotated[str, Query(alias="for")]) -> Download:
    """A file with all that is shared with the peer."""
    pieces = await node.bundles.export(peer)

    async def on_this_thread() -> AsyncIterator[bytes]:
        for piece in pieces:
            yield piece

    return Download(on_this_thread())


@router.post("/bundles", openapi_extra=TAKES_BYTES)
async def import_(node: OwnerOnAnyClient, request: Request) -> ImportedBundle:
    """Check a whole bundle, then store what is new in it."""
    with tempfile.TemporaryFile(dir=node.store.directory) as file:
        async for chunk in request.stream():
            with reporting(node.store.directory):
                await trio.to_thread.run_sync(_write, file, chunk)
        return await node.bundles.import_(file)


def _write(file: IO[bytes], chunk: bytes) -> None:
    file.write(chunk)
    file.flush()


@router.get("/backup", response_class=Download)
async def back_up(node: OwnerOnAnyClient) -> Download:
    """All of the home as one file, which only the recovery phrase opens."""
    return Download(await begun(node.back_up()))
