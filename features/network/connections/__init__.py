"""Keeping in touch with contacts: whom to dial, and where."""

from typing import TYPE_CHECKING

from ....base.lazy import lazily

if TYPE_CHECKING:
    from .endpoints import Endpoints
    from .network import FEATURE, NO_RELAYS, Network
    from .values import PeerStatus
else:
    __getattr__ = lazily(__name__)
