"""The methods of `Client.contacts` that are not generated."""

from ...features.core.contacts import Contact, PeerName, Trust
from ..generated.client import contacts as generated


class Contacts(generated.Contacts):
    """The owner's contacts."""

    def accept(self, peer: PeerName, alias: str | None = None) -> Contact:
        """Make a direct contact of someone in the requests list."""
        return self.update(peer, trust=Trust.DIRECT, alias=alias)
