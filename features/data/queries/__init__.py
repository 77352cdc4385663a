"""Projections of one's own, in Python or declared, and the queries that read them."""

from typing import TYPE_CHECKING

from ....base.lazy import lazily

if TYPE_CHECKING:
    from .declared import Declaration, Declared, declarations_in, parse_declaration
    from .feature import FEATURE
    from .projection import Event, Projection, View, checked
    from .projections import Failure, ProjectionInfo, Projections
    from .query import Query, Row, Rows, alternatives, check_key, check_query, etag_of, typed_query
else:
    __getattr__ = lazily(__name__)
