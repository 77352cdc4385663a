"""The methods of `Client.contacts` that are not generated."""

from collections.abc import Sequence

from ...features.contract import Page, reference_to
from ...features.core.contacts import Contact, PeerName, Trust
from ...features.core.tickets import WEEK_SECONDS, Invitation
from ..generated.client import contacts as generated
from .transport import segment


class Contacts(generated.Contacts):
    def invite(
        self, *, expires_in: int = WEEK_SECONDS, advertise: Sequence[str] = ()
    ) -> Invitation:
        options = {"expires_in": expires_in, "advertise": advertise}
        return self._call(Invitation, "POST", "/invites", options)

    def add(self, link: str, alias: str | None = None) -> Contact:
        return self._call(Contact, "POST", "/contacts", {"link": link, "alias": alias})

    def get(self, peer: PeerName) -> Contact:
        return self._call(Contact, "GET", f"/contacts/{segment(reference_to(peer))}")

    def update(
        self, peer: PeerName, *, trust: Trust | str | None = None, alias: str | None = None
    ) -> Contact:
        change = {"trust": trust, "alias": alias}
        return self._call(Contact, "PATCH", f"/contacts/{segment(reference_to(peer))}", change)

    def accept(self, peer: PeerName, alias: str | None = None) -> Contact:
        return self.update(peer, trust=Trust.DIRECT, alias=alias)

    def list(self, *, after: str | None = None, limit: int | None = None) -> Page[Contact]:
        return self._call(Page[Contact], "GET", "/contacts", after=after, limit=limit)
