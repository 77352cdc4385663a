"""Where messages and events go: to oneself, to a peer, or to a room."""

from .places import Place, PlaceName, Places

__all__ = ["Place", "PlaceName", "Places"]
