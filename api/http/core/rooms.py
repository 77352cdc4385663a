"""A room's admins: two routes for one operation."""

from fastapi import APIRouter

from ....features.core.rooms import Room
from ..access import OwnerOnAnyClient

router = APIRouter(tags=["rooms"])


@router.put("/rooms/{room}/admins/{address}")
async def appoint_admin(node: OwnerOnAnyClient, room: str, address: str) -> Room:
    """Make a member an admin. Only the creator can."""
    return await node.rooms.appoint(room, address)


@router.delete("/rooms/{room}/admins/{address}")
async def dismiss_admin(node: OwnerOnAnyClient, room: str, address: str) -> Room:
    """Make an admin an ordinary member again."""
    return await node.rooms.appoint(room, address, admin=False)
