"""The methods of `Client.pairings` that are not generated."""

from ...features.core.contacts import Contact
from ...features.network.reach import Pairing
from ..generated.client import pairings as generated


class Pairings(generated.Pairings):
    def start(self) -> Pairing:
        return self._call(Pairing, "POST", "/pairing")

    def get(self, *, wait: float = 0) -> Pairing:
        return self._call(Pairing, "GET", "/pairing", wait=wait)

    def cancel(self) -> Pairing:
        return self._call(Pairing, "DELETE", "/pairing")

    def join(self, code: str, alias: str | None = None) -> Contact:
        return self._call(Contact, "POST", "/pairing/join", {"code": code, "alias": alias})
