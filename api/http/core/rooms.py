"""Rooms and their members."""

from typing import Literal

from fastapi import APIRouter
from pydantic import Field

from ....features.contract import DEFAULT_LIMIT, Given, Page
from ....features.core.rooms import Member, Room, RoomState
from ....features.core.tickets import Invitation
from ..access import OwnerOnAnyClient
from ..common import After, Limit, NewLink

router = APIRouter(tags=["rooms"])


class NewRoom(Given):
    name: str
    members: list[str] = Field(default=[], description="Peers to invite")
    shared_history: bool = Field(default=True, description="Whether newcomers read earlier chat")


class NewMember(Given):
    address: str


class NewRoomLink(NewLink):
    uses: int = 1


class RoomLink(Given):
    link: str


@router.post("/rooms")
async def create_room(node: OwnerOnAnyClient, new: NewRoom) -> Room:
    """Make a room. This works offline."""
    return await node.rooms.create(new.name, new.members, shared_history=new.shared_history)


@router.get("/rooms")
async def list_rooms(
    node: OwnerOnAnyClient,
    state: RoomState | Literal["all"] = "joined",
    after: After = None,
    limit: Limit = DEFAULT_LIMIT,
) -> Page[Room]:
    """By name."""
    return node.rooms.list(state=state, after=after, limit=limit)


@router.post("/rooms/join")
async def join_room(node: OwnerOnAnyClient, joining: RoomLink) -> Room:
    """Use a room's link. The room is `pending` until the link's maker has answered."""
    return await node.rooms.join(joining.link)


@router.get("/rooms/{room}")
async def get_room(node: OwnerOnAnyClient, room: str) -> Room:
    """One room, by its id or name, or a unique prefix of either."""
    return node.rooms.get(room)


@router.post("/rooms/{room}/accept")
async def accept_room(node: OwnerOnAnyClient, room: str) -> Room:
    """Take up an invitation from someone who is not a direct contact."""
    return await node.rooms.accept(room)


@router.post("/rooms/{room}/leave")
async def leave_room(node: OwnerOnAnyClient, room: str) -> Room:
    """Leave, or decline an invitation."""
    return await node.rooms.leave(room)


@router.post("/rooms/{room}/links")
async def link_room(
    node: OwnerOnAnyClient, room: str, options: NewRoomLink | None = None
) -> Invitation:
    """Make a link with which others join, without becoming contacts."""
    return await node.rooms.link(room, **dict(options or NewRoomLink()))


@router.get("/rooms/{room}/members")
async def list_members(
    node: OwnerOnAnyClient, room: str, after: After = None, limit: Limit = DEFAULT_LIMIT
) -> Page[Member]:
    """With their roles, by address."""
    return node.rooms.members(room, after=after, limit=limit)


@router.post("/rooms/{room}/members")
async def add_member(node: OwnerOnAnyClient, room: str, new: NewMember) -> Room:
    """Invite a peer. Only an admin can."""
    return await node.rooms.invite(room, new.address)


@router.delete("/rooms/{room}/members/{address}")
async def remove_member(
    node: OwnerOnAnyClient, room: str, address: str, keep_later: bool = False
) -> Room:
    """What they wrote stays as far as it is held here, and anything later is void."""
    return await node.rooms.remove(room, address, keep_later=keep_later)


@router.put("/rooms/{room}/admins/{address}")
async def appoint_admin(node: OwnerOnAnyClient, room: str, address: str) -> Room:
    """Make a member an admin. Only the creator can."""
    return await node.rooms.appoint(room, address)


@router.delete("/rooms/{room}/admins/{address}")
async def dismiss_admin(node: OwnerOnAnyClient, room: str, address: str) -> Room:
    """Make an admin an ordinary member again."""
    return await node.rooms.appoint(room, address, admin=False)
