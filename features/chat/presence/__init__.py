"""How contacts are, and what they offer."""

from typing import TYPE_CHECKING

from ....base.lazy import lazily

if TYPE_CHECKING:
    from .presence import FEATURE, Presence
    from .values import Availability, Capability, Discovered, Present
else:
    __getattr__ = lazily(__name__)
