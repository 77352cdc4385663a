"""Projections of one's own, in Python or declared, and the queries that read them."""

from typing import TYPE_CHECKING

from ....base.lazy import lazily

if TYPE_CHECKING:
    from .declared import Declared, declarations_in, parse_declaration
    from .options import alternatives, check_query, typed_query
    from .projection import Event, Projection, View, checked
    from .projections import FEATURE, Projections
    from .values import Declaration, ProjectionInfo, Query, Row, Rows, etag_of
else:
    __getattr__ = lazily(__name__)
