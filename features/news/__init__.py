"""One resumable stream of everything that happens, in the order in which it came here."""

from .news import News, Notice

__all__ = ["News", "Notice"]
