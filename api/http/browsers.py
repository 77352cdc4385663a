"""Signing in to the web app."""

from fastapi import APIRouter, Request, Response
from pydantic import Field

from ...base.errors import Conflict, Forbidden
from ...features.contract import Given, Value
from ...features.core.tickets import Login
from ..node import Node
from ..sessions import SESSION_SECONDS, new_pair
from .access import Anyone, OnAPhone, OwnerOnThisMachine
from .origins import check_origin, cookie_name, credentials, is_remote, port_of

router = APIRouter(tags=["browsers"])

# The longest that browsers keep a cookie.
_PHONE_SECONDS = 400 * 86400


class Code(Given):
    """The code from a link, with what a phone adds to it."""

    code: str
    name: str = Field(default="phone", min_length=1, max_length=64, description="Of a phone")
    earlier: list[str] = Field(default=[], max_length=32, description="Keys that the phone had")
    recovery: str | None = Field(default=None, description="A member's recovery code")


class Session(Value):
    """The key that a browser sends beside its cookie."""

    key: str


class Phrase(Value):
    """The recovery phrase, or null on a device without the owner key."""

    phrase: str | None


@router.post("/logins")
async def make_login(node: OwnerOnThisMachine) -> Login:
    """Make a link that signs one browser in to the web app, within ten minutes."""
    return Login(link=node.login())


def _set_cookie(request: Request, response: Response, value: str, seconds: int) -> None:
    name, secure = cookie_name(request), is_remote(request)
    response.set_cookie(
        name, value, seconds, path="/v1", secure=secure, httponly=True, samesite="strict"
    )


async def _pair(node: Node, given: Code, cookie: str, key: str) -> tuple[str, str]:
    # Imported only now, since a node that is only a store has no phones.
    from ...features.home.phones import Phones

    phones = node.services[Phones]
    earlier = [f"{cookie} {each}" for each in (key, *given.earlier) if each and cookie]
    # The link's maker could read what is then written.
    if any(map(phones.visitor, earlier)):
        raise Conflict("this phone is paired already: sign out in Settings first")
    pair = new_pair()
    # The cookie is half of each earlier token, which may be the only key to someone's threads.
    if earlier and len(cookie) == len(pair[0]):
        pair = cookie, pair[1]
    await phones.pair(given.code, given.name, " ".join(pair), earlier, given.recovery)
    return pair


@router.post("/session", openapi_extra={"security": []})
async def sign_in(node: Anyone, request: Request, response: Response, given: Code) -> Session:
    """Exchange a link's code for a cookie, and a key to send beside it. The web app calls this."""
    check_origin(request)
    if is_remote(request):
        pair = await _pair(node, given, *credentials(request))
    elif not (pair := node.sessions.begin(given.code, port_of(request), credentials(request))):
        raise Forbidden("that link was used or has expired: run `kith open`")
    _set_cookie(
        request, response, pair[0], _PHONE_SECONDS if is_remote(request) else SESSION_SECONDS
    )
    return Session(key=pair[1])


@router.put("/session")
async def renew(_: OnAPhone, request: Request, response: Response) -> dict[str, str]:
    """Renew a phone's cookie, so that it lasts as long as it is used."""
    _set_cookie(request, response, credentials(request)[0], _PHONE_SECONDS)
    return {}


@router.delete("/session")
async def sign_out(
    node: OwnerOnThisMachine, request: Request, response: Response, all: bool = False
) -> dict[str, str]:
    """Sign out this browser, or with `all` every one on this machine. A phone is revoked."""
    if all:
        node.sessions.end_all()
    else:
        node.sessions.end(*credentials(request))
    _set_cookie(request, response, "", 0)
    return {}


@router.post("/phrase")
async def show_phrase(node: OwnerOnThisMachine, response: Response) -> Phrase:
    """Get the recovery phrase, if this device has the owner key."""
    response.headers["Cache-Control"] = "no-store"
    return Phrase(phrase=node.phrase())
