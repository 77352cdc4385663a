"""Voice calls."""

from fastapi import APIRouter

from ....features.chat.calls import Servers, VoiceCall
from ....features.chat.calls.values import Sdp
from ....features.contract import Given, Page
from ..access import OwnerOnAnyClient, OwnerOnThisMachine

router = APIRouter(tags=["voice"])


class Accepting(Given):
    sdp: Sdp


class Dialling(Accepting):
    to: str


@router.get("/voice/servers")
async def get_servers(node: OwnerOnAnyClient) -> Servers:
    """STUN and TURN, of which there are none until you name some."""
    return node.calls.servers()


@router.put("/voice/servers")
async def set_servers(node: OwnerOnThisMachine, servers: Servers) -> Servers:
    """For all of your devices."""
    return await node.calls.set_servers(servers)


@router.post("/voice/calls")
async def start_call(node: OwnerOnAnyClient, new: Dialling) -> VoiceCall:
    """Ring a direct contact, with a WebRTC offer."""
    return node.calls.start(new.to, new.sdp)


@router.get("/voice/calls")
async def latest_call(node: OwnerOnAnyClient) -> Page[VoiceCall]:
    """The latest since the node started, if any."""
    return Page(items=[*filter(None, [node.calls.latest])], next=None)


@router.post("/voice/calls/{call}/accept")
async def accept_call(node: OwnerOnAnyClient, call: str, given: Accepting) -> VoiceCall:
    """With a WebRTC answer."""
    return await node.calls.accept(call, given.sdp)


@router.post("/voice/calls/{call}/keep")
async def keep_call(node: OwnerOnAnyClient, call: str) -> VoiceCall:
    """Whoever holds the call says so now and then, or it ends after 30 seconds."""
    return node.calls.keep(call)


@router.delete("/voice/calls/{call}")
async def hang_up(node: OwnerOnAnyClient, call: str) -> VoiceCall:
    """Hang up, or reject."""
    return node.calls.hang_up(call)
