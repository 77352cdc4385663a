"""What each contact last said of their status, and whether they are connected now."""

from .presence import Availability, Presence, Present

__all__ = ["Availability", "Presence", "Present"]
