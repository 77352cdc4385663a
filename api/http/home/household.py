"""The routes that hand out secrets for phones: pairing links, and recovery codes."""

from fastapi import APIRouter, Request, Response

from ....features.contract import Value
from ....features.home.phones import Phones, Profile
from ..access import WHO, OnAPhone, OwnerOnThisMachine, Pairer
from ..browsers import Login
from ..origins import is_remote, own_origin

router = APIRouter(tags=["household"])


class Recovery(Value):
    """A member's recovery code, which is shown only once."""

    code: str


@router.post("/phones/links")
async def link_phone(node: Pairer, request: Request) -> Login:
    """Make a link that pairs one more phone of the caller's own, within ten minutes."""
    origin = own_origin(request) if is_remote(request) else None
    return Login(link=node.phones.link(origin=origin, by=request.scope[WHO].visitor))


@router.post("/family/links")
async def invite_member(node: OwnerOnThisMachine, profile: Profile) -> Login:
    """Make a link that pairs a new member's first phone, within ten minutes."""
    return Login(link=node.family.link(profile.name, about=profile.about))


@router.post("/family/members/{member}/links")
async def link_member(node: OwnerOnThisMachine, member: str) -> Login:
    """Make a link for a member's new phone. It needs their recovery code or a former phone."""
    return Login(link=node.family.link_again(member))


@router.post("/family/me")
async def make_recovery_code(node: OnAPhone, request: Request, response: Response) -> Recovery:
    """Make a code that opens a member's threads on a new phone. It replaces any earlier one."""
    response.headers["Cache-Control"] = "no-store"
    return Recovery(code=await node.services[Phones].make_recovery_code(request.scope[WHO].visitor))
