"""The methods of `Client.devices` that are not generated."""

from collections.abc import Sequence

from ...features.contract import Page
from ...features.core.devices import LINK_SECONDS, DeviceInfo
from ...features.core.tickets import Invitation
from ..generated.client import devices as generated
from .transport import segment


class Devices(generated.Devices):
    def link(
        self,
        *,
        owner_key: bool = False,
        expires_in: int = LINK_SECONDS,
        advertise: Sequence[str] = (),
    ) -> Invitation:
        options = {"owner_key": owner_key, "expires_in": expires_in, "advertise": advertise}
        return self._call(Invitation, "POST", "/devices/links", options)

    def revoke(
        self, device: str, *, phrase: str | None = None, keep_later: bool = False
    ) -> DeviceInfo:
        options = {"phrase": phrase, "keep_later": keep_later}
        return self._call(DeviceInfo, "POST", f"/devices/{segment(device)}/revoke", options)

    def take_over(self, device: str | None = None) -> Sequence[DeviceInfo]:
        return self._call(Page[DeviceInfo], "POST", "/devices/take-over", {"device": device}).items

    def list(self, *, after: str | None = None, limit: int | None = None) -> Page[DeviceInfo]:
        return self._call(Page[DeviceInfo], "GET", "/devices", after=after, limit=limit)
