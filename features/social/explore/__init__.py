"""Finding authors, topics, listings, pages and capabilities among known peers."""

from typing import TYPE_CHECKING

from ....base.lazy import lazily

if TYPE_CHECKING:
    from .feature import FEATURE
    from .values import SEARCH_SECONDS, Document, ExploreResults, Trend
else:
    __getattr__ = lazily(__name__)
