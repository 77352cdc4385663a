"""The owner's devices."""

from fastapi import APIRouter
from pydantic import Field

from ....features.contract import DEFAULT_LIMIT, Given, Page
from ....features.core.devices import LINK_SECONDS, DeviceInfo
from ....features.core.tickets import Invitation
from ..access import OwnerOnAnyClient, OwnerOnThisMachine
from ..common import After, Limit, NewLink

router = APIRouter(tags=["devices"])


class NewDeviceLink(NewLink):
    expires_in: int = Field(default=LINK_SECONDS, description="Seconds")
    owner_key: bool = Field(default=False, description="Give it the recovery phrase as well")


class Revoking(Given):
    phrase: str | None = Field(default=None, description="If this device has no owner key")
    keep_later: bool = Field(default=False, description="Accept what came since it was revoked")


class TakingOver(Given):
    device: str | None = Field(default=None, description="By default, the one that was restored")


@router.get("/devices")
async def list_devices(
    node: OwnerOnAnyClient, after: After = None, limit: Limit = DEFAULT_LIMIT
) -> Page[DeviceInfo]:
    """The owner's, revoked or not."""
    return node.devices.list(after=after, limit=limit)


@router.post("/devices/links")
async def link_device(node: OwnerOnThisMachine, options: NewDeviceLink | None = None) -> Invitation:
    """Make a single-use link for `kith device join`. Whoever uses it becomes you."""
    return await node.devices.link(**dict(options or NewDeviceLink()))


@router.post("/devices/take-over")
async def take_over(
    node: OwnerOnThisMachine, options: TakingOver | None = None
) -> Page[DeviceInfo]:
    """Bring here the phones, vault, agents, tools and jobs of a device that is gone."""
    return Page(items=[*await node.devices.take_over(options and options.device)], next=None)


@router.post("/devices/{device}/revoke")
async def revoke_device(
    node: OwnerOnThisMachine, device: str, options: Revoking | None = None
) -> DeviceInfo:
    """Cut a device off, by its name or key. What it wrote stays, as far as it is held here."""
    return await node.devices.revoke(device, **dict(options or Revoking()))
