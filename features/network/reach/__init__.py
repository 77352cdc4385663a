"""Reaching those whose address is not known: the LAN, the DHT, relays, codes and fleets."""

from typing import TYPE_CHECKING

from ....base.lazy import lazily

if TYPE_CHECKING:
    from .feature import FEATURE
    from .fleet import Fleet
    from .pairing import Pairings
    from .reach import Reach
    from .values import FleetStatus, NetworkMode, Pairing, Reaching
else:
    __getattr__ = lazily(__name__)
