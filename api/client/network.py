"""The methods of `Client.network` that are not generated."""

from ...features.data.status import Status
from ..generated.client import network as generated


class Network(generated.Network):
    def pause(self) -> None:
        self._call(Status, "POST", "/sync/pause")

    def resume(self) -> None:
        self._call(Status, "POST", "/sync/resume")
