"""Raw logs, their proofs, and upkeep."""

from typing import Annotated

from fastapi import APIRouter, Query, Response
from fastapi.responses import PlainTextResponse

from ....features.contract import DEFAULT_LIMIT, Page
from ....features.data.logs import Audit, LogInfo, Proof, RawEntry, Rebuilt
from ..access import OwnerOnAnyClient
from ..common import After, Limit

router = APIRouter(tags=["logs"])


class _Cbor(Response):
    media_type = "application/cbor"


@router.get("/logs")
async def list_logs(
    node: OwnerOnAnyClient, after: After = None, limit: Limit = DEFAULT_LIMIT
) -> Page[LogInfo]:
    """Every log of which anything is held here."""
    return node.logs.list(after=after, limit=limit)


@router.get("/logs/{device}/checkpoint", response_class=PlainTextResponse)
async def checkpoint(node: OwnerOnAnyClient, device: str) -> str:
    """The newest checkpoint held, as a C2SP signed note."""
    return node.logs.checkpoint(device)


@router.get("/logs/{device}/entries")
async def entries(
    node: OwnerOnAnyClient, device: str, after: After = None, limit: Limit = DEFAULT_LIMIT
) -> Page[RawEntry]:
    """The entries held, in the log's order, as they are stored."""
    return node.logs.entries(device, after=after, limit=limit)


@router.get("/logs/{device}/proof")
async def proof(
    node: OwnerOnAnyClient,
    device: str,
    index: Annotated[int | None, Query(description="Prove that this entry is in the log")] = None,
    old_size: Annotated[
        int | None, Query(alias="from", description="Prove growth from this size")
    ] = None,
) -> Proof:
    """An RFC 6962 inclusion or consistency proof, with the checkpoint that it leads to."""
    return node.logs.proof(device, index=index, old_size=old_size)


@router.get("/logs/{device}/fork", response_class=_Cbor)
async def fork(node: OwnerOnAnyClient, device: str) -> Response:
    """The two signed claims that show the log to be forked."""
    return _Cbor(node.logs.evidence(device))


@router.post("/verify")
async def verify(node: OwnerOnAnyClient) -> Audit:
    """Check every stored log against its signatures."""
    return await node.logs.verify()


@router.post("/rebuild")
async def rebuild(node: OwnerOnAnyClient) -> Rebuilt:
    """Make the views and the search index afresh from the logs."""
    return await node.logs.rebuild()


@router.post("/compact")
async def compact(node: OwnerOnAnyClient) -> Rebuilt:
    """Rewrite the home's files without erased messages or the space that they took."""
    return await node.logs.compact()
