"""Files, as streams of bytes."""

import re
from typing import Annotated
from urllib.parse import quote

from fastapi import APIRouter, Header, HTTPException, Query, Request

from ....base.errors import KithError
from ....features.contract import Wait
from ....features.core.files import WAIT_SECONDS, File, check_size, safe_name
from ..access import OwnerOrAgent
from ..common import BYTES, TAKES_BYTES, Download, begun

router = APIRouter(tags=["files"])

_RANGE = re.compile(r"bytes=([0-9]{0,19})-([0-9]{0,19})", re.IGNORECASE)
# What clients send when they were told nothing.
_UNSAID = (BYTES, "application/x-www-form-urlencoded")


@router.post("/files", openapi_extra=TAKES_BYTES)
async def add_file(
    caller: OwnerOrAgent,
    request: Request,
    name: str = "file",
    type: Annotated[
        str | None, Query(description="By default, from the header or the name")
    ] = None,
) -> File:
    """Keep the request's bytes as a file, whose id can then be among a message's `attachments`."""
    check_size(int(request.headers.get("content-length", 0)))
    said = request.headers.get("content-type")
    type = type or (None if said in _UNSAID else said)
    return await caller.files.add(request.stream(), name=name, type=type)


def _asked(header: str | None, size: int) -> range | None:
    """A header that is not one plain range is ignored, as RFC 9110 allows."""
    first, last = found.groups() if (found := _RANGE.fullmatch(header or "")) else ("", "")
    if not (first or last) or (first and last and int(last) < int(first)):
        return None
    if first:
        asked = range(int(first), min(size, int(last) + 1) if last else size)
    else:
        asked = range(max(0, size - int(last)), size)
    if not asked:
        raise HTTPException(416, f"the file has {size} bytes", {"Content-Range": f"bytes */{size}"})
    return asked


@router.get(
    "/files/{file}/content",
    response_class=Download,
    responses={206: {"description": "The range that was asked for"}},
)
async def read_file(
    caller: OwnerOrAgent,
    file: str,
    range_: Annotated[str | None, Header(alias="Range")] = None,
    wait: Wait = WAIT_SECONDS,
) -> Download:
    """Read a file, or one range of it. What is not here is fetched, that range first."""
    found = caller.files.get(file)
    asked = _asked(range_, found.size)
    part = asked or range(found.size)
    pieces = caller.files.read(found, part.start, part.stop, wait=wait)
    # On an error the answer ends short of its length, which every client takes for a failure.
    body = await begun(pieces, KithError)
    headers = {
        "Content-Type": found.type,
        "Content-Length": str(len(part)),
        "Accept-Ranges": "bytes",
        "ETag": f'"{found.id}"',
        # Its name and type are a peer's word, and must not make a page of this origin.
        "Content-Disposition": f"attachment; filename*=UTF-8''{quote(safe_name(found.name), '')}",
        "Content-Security-Policy": "sandbox",
        "X-Content-Type-Options": "nosniff",
    }
    if asked:
        headers["Content-Range"] = f"bytes {part.start}-{part.stop - 1}/{found.size}"
    return Download(body, 206 if asked else 200, headers)
