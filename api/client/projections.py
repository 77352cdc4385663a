"""The methods of `Client.projections` that are not generated."""

import json
from collections.abc import Iterator
from typing import Any, Unpack

from ...features.contract import reference_to
from ...features.core.contacts import SELF
from ...features.data import queries
from ...features.data.queries import Declaration, ProjectionInfo, Query, Rows
from ..generated.client import projections as generated
from .transport import segment


def _parameters(query: Query) -> dict[str, Any]:
    queries.check_query(query)
    given: dict[str, Any] = {**query, "in": reference_to(query.get("in_", SELF))}
    given.pop("in_", None)
    if query.get("index"):
        for name in ("start", "end"):
            given[name] = None if given.get(name) is None else json.dumps(given[name])
        if (equals := query.get("equals")) is not None:
            # After a space, a number is still JSON but is no longer taken for text as well.
            given["equals"] = [f" {json.dumps(each)}" for each in queries.alternatives(equals)]
    return given


class Projections(generated.Projections):
    """Programs' projections, and queries of them."""

    def declare(self, name: str, declaration: Declaration | dict[str, Any]) -> ProjectionInfo:
        """Declare a projection, or change one. Returns once it is built."""
        return super().declare(name, queries.parse_declaration(name, declaration))

    def query(self, name: str, **query: Unpack[Query]) -> Rows:
        """A page of rows in order of key, or of an index."""
        return self._call(Rows, "GET", f"/projections/{segment(name)}", **_parameters(query))

    def watch(self, name: str, **query: Unpack[Query]) -> Iterator[Rows]:
        """A query's answer now, and again whenever it changes."""
        for _, _, data in self._http.events(f"/subscriptions/{segment(name)}", _parameters(query)):
            yield Rows.model_validate_json(data)
