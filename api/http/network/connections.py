"""Pausing and resuming sync. Over HTTP, each answers with the node's status."""

from fastapi import APIRouter

from ....features.data.status import Status
from ..access import OwnerOnAnyClient

router = APIRouter(tags=["status"])


@router.post("/sync/pause")
async def pause(node: OwnerOnAnyClient) -> Status:
    """Go offline until `resume` or a restart. Writes still succeed."""
    node.network.pause()
    return node.status()


@router.post("/sync/resume")
async def resume(node: OwnerOnAnyClient) -> Status:
    """Come back online, and try every contact at once."""
    node.network.resume()
    return node.status()
