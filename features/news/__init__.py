"""One resumable stream of everything that happens, in the order in which it came here."""

from typing import TYPE_CHECKING

from ...base.lazy import lazily

if TYPE_CHECKING:
    from .news import News
    from .values import Notice

__getattr__ = lazily(__name__, "values", "news")
__all__ = ["News", "Notice"]
