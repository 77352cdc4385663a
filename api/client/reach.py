"""The methods of `Client.reach` that are not generated."""

from collections.abc import Sequence

from ...features.network.reach import NetworkMode, Reaching
from ..generated.client import reach as generated


class Reach(generated.Reach):
    def get(self) -> Reaching:
        return self._call(Reaching, "GET", "/network")

    def set(
        self,
        mode: NetworkMode | None = None,
        *,
        relays: Sequence[str] | None = None,
        bootstrap: Sequence[str] | None = None,
    ) -> Reaching:
        change = {"mode": mode, "relays": relays, "bootstrap": bootstrap}
        return self._call(Reaching, "PATCH", "/network", change)
