"""Where messages and events go: to oneself, to a peer, or to a room."""

from typing import TYPE_CHECKING

from ....base.lazy import lazily

if TYPE_CHECKING:
    from .places import FEATURE, Place, PlaceId, Places
    from .values import PlaceName
else:
    __getattr__ = lazily(__name__)
