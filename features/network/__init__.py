"""Keeping in touch with contacts, over connections or through bundle files."""

from typing import TYPE_CHECKING

from ...base.lazy import lazily

if TYPE_CHECKING:
    from .bundles import Bundles
    from .network import Network
    from .values import Imported, PeerStatus

__getattr__ = lazily(__name__, "values", "announcing", "bundles", "network")
__all__ = ["Bundles", "Imported", "Network", "PeerStatus"]
