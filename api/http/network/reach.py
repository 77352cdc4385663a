"""The network mode, short codes and the fleet."""

from typing import Annotated

from fastapi import APIRouter, Query
from pydantic import Field

from ....features.contract import Given
from ....features.core.contacts import Contact
from ....features.network.reach import FleetStatus, NetworkMode, Pairing, Reaching
from ..access import OwnerOnAnyClient, OwnerOnThisMachine

router = APIRouter(tags=["network"])


class NetworkChange(Given):
    mode: NetworkMode | None = None
    relays: list[str] | None = Field(default=None, description="URLs. Empty for the defaults")
    bootstrap: list[str] | None = Field(
        default=None, description="HOST:PORT. Empty for the defaults"
    )


class PairingCode(Given):
    code: str
    alias: str | None = None


class FleetToken(Given):
    token: str


@router.get("/network")
async def get_network(node: OwnerOnAnyClient) -> Reaching:
    """The mode, and how each part of it stands."""
    return node.reach.get()


@router.patch("/network")
async def set_network(node: OwnerOnThisMachine, change: NetworkChange) -> Reaching:
    """Takes effect at once, on this device alone."""
    return await node.reach.set(change.mode, relays=change.relays, bootstrap=change.bootstrap)


@router.post("/pairing")
async def start_pairing(node: OwnerOnAnyClient) -> Pairing:
    """Make a short code, in place of any earlier one."""
    return await node.pairings.start()


@router.get("/pairing")
async def get_pairing(
    node: OwnerOnAnyClient, wait: Annotated[float, Query(ge=0, le=600)] = 0
) -> Pairing:
    """The latest code, once it has ended or `wait` seconds have passed."""
    return await node.pairings.get(wait=wait)


@router.delete("/pairing")
async def cancel_pairing(node: OwnerOnAnyClient) -> Pairing:
    """End the code now."""
    return await node.pairings.cancel()


@router.post("/pairing/join")
async def join_pairing(node: OwnerOnAnyClient, joining: PairingCode) -> Contact:
    """Become a contact of the one who made the code."""
    return await node.pairings.join(joining.code, joining.alias)


@router.get("/fleet")
async def get_fleet(node: OwnerOnAnyClient) -> FleetStatus:
    """Whether this device is in a fleet, and whom a token has made contacts."""
    return node.fleet.get()


@router.post("/fleet")
async def new_fleet(node: OwnerOnThisMachine) -> FleetStatus:
    """Make a token, which is shown only now, and join its fleet."""
    return await node.fleet.new()


@router.put("/fleet")
async def join_fleet(node: OwnerOnThisMachine, given: FleetToken) -> FleetStatus:
    """Become a contact of every node on the local network that has this token."""
    return await node.fleet.join(given.token)


@router.delete("/fleet")
async def leave_fleet(node: OwnerOnThisMachine, remove: bool = False) -> FleetStatus:
    """Forget the token. With `remove`, those whom it made contacts are so no longer."""
    return await node.fleet.leave(remove=remove)
