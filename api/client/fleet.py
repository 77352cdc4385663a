"""The methods of `Client.fleet` that are not generated."""

from ...features.network.reach import FleetStatus
from ..generated.client import fleet as generated


class Fleet(generated.Fleet):
    def get(self) -> FleetStatus:
        return self._call(FleetStatus, "GET", "/fleet")

    def new(self) -> FleetStatus:
        return self._call(FleetStatus, "POST", "/fleet")

    def join(self, token: str) -> FleetStatus:
        return self._call(FleetStatus, "PUT", "/fleet", {"token": token})

    def leave(self, *, remove: bool = False) -> FleetStatus:
        return self._call(FleetStatus, "DELETE", "/fleet", remove=remove)
