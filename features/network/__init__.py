"""Keeping in touch with contacts, over connections or through bundle files."""

from .bundles import Bundles, Imported
from .network import Network, PeerStatus

__all__ = ["Bundles", "Imported", "Network", "PeerStatus"]
