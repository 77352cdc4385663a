"""Two routes for phones that read or set a header: a pairing link, and a recovery code."""

from fastapi import APIRouter, Request, Response

from ....features.contract import Value
from ....features.core.tickets import Login
from ....features.home.phones import Phones
from ..access import WHO, OnAPhone, Pairer
from ..origins import is_remote, own_origin

router = APIRouter(tags=["household"])


class Recovery(Value):
    """A member's recovery code, which is shown only once."""

    code: str


@router.post("/phones/links")
async def link_phone(node: Pairer, request: Request) -> Login:
    """Make a link that pairs one more phone of the caller's own, within ten minutes."""
    phones, origin = node.services[Phones], own_origin(request) if is_remote(request) else None
    return Login(link=phones.pairing_page(origin) + phones.new_code(request.scope[WHO].visitor))


@router.post("/family/me")
async def make_recovery_code(node: OnAPhone, request: Request, response: Response) -> Recovery:
    """Make a code that opens a member's threads on a new phone. It replaces any earlier one."""
    response.headers["Cache-Control"] = "no-store"
    return Recovery(code=await node.services[Phones].make_recovery_code(request.scope[WHO].visitor))
