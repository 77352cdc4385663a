"""One resumable stream of everything that happens, in the order in which it came here."""

from typing import TYPE_CHECKING

from ....base.lazy import lazily

if TYPE_CHECKING:
    from .news import FEATURE, News
    from .values import Notice
else:
    __getattr__ = lazily(__name__)
