"""The methods of `Client.identity` that are not generated."""

from ...features.core.identity import Me
from ..generated.client import identity as generated


class Identity(generated.Identity):
    def get(self) -> Me:
        return self._call(Me, "GET", "/identity")

    def rename(self, name: str) -> Me:
        return self._call(Me, "PATCH", "/identity", {"name": name})
