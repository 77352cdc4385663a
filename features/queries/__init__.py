"""Projections of one's own, in Python or declared, and the queries that read them."""

from .declared import Declaration, Declared, declarations_in, parse_declaration
from .projection import Event, Projection, View, checked
from .projections import Failure, ProjectionInfo, Projections
from .query import (
    Query,
    Row,
    Rows,
    alternatives,
    check_key,
    check_query,
    etag_of,
    typed_query,
)

__all__ = [
    "Declaration",
    "Declared",
    "Event",
    "Failure",
    "Projection",
    "ProjectionInfo",
    "Projections",
    "Query",
    "Row",
    "Rows",
    "View",
    "alternatives",
    "check_key",
    "check_query",
    "checked",
    "declarations_in",
    "etag_of",
    "parse_declaration",
    "typed_query",
]
