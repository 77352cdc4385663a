"""The methods of `Client.projections` that are not generated."""

import json
from collections.abc import Iterator
from typing import Any, Unpack

from ...features.contract import Page, reference_to
from ...features.core.contacts import SELF
from ...features.core.places import PlaceName
from ...features.data.queries import (
    Declaration,
    Failure,
    ProjectionInfo,
    Query,
    Row,
    Rows,
    alternatives,
    check_key,
    check_query,
    parse_declaration,
)
from ..generated.client import projections as generated
from .transport import escaped, segment


def _where(in_: PlaceName) -> dict[str, Any]:
    return {"in": reference_to(in_)}


def _parameters(query: Query) -> dict[str, Any]:
    check_query(query)
    given: dict[str, Any] = {**query, **_where(query.get("in_", SELF))}
    given.pop("in_", None)
    if query.get("index"):
        for name in ("start", "end"):
            given[name] = None if given.get(name) is None else json.dumps(given[name])
        if (equals := query.get("equals")) is not None:
            # After a space, a number is still JSON but is no longer taken for text as well.
            given["equals"] = [f" {json.dumps(each)}" for each in alternatives(equals)]
    return given


class Projections(generated.Projections):
    def declare(self, name: str, declaration: Declaration | dict[str, Any]) -> ProjectionInfo:
        body = parse_declaration(name, declaration).model_dump()
        return self._call(ProjectionInfo, "PUT", f"/projections/{segment(name)}", body)

    def drop(self, name: str) -> ProjectionInfo:
        return self._call(ProjectionInfo, "DELETE", f"/projections/{segment(name)}")

    def get(self, name: str, key: str, *, in_: PlaceName = SELF) -> Row:
        check_key(key)
        return self._call(Row, "GET", f"/projections/{segment(name)}/{escaped(key)}", **_where(in_))

    def query(self, name: str, **query: Unpack[Query]) -> Rows:
        return self._call(Rows, "GET", f"/projections/{segment(name)}", **_parameters(query))

    def watch(self, name: str, **query: Unpack[Query]) -> Iterator[Rows]:
        for _, _, data in self._http.events(f"/subscriptions/{segment(name)}", _parameters(query)):
            yield Rows.model_validate_json(data)

    def failures(
        self, name: str, *, after: str | None = None, limit: int | None = None
    ) -> Page[Failure]:
        return self._call(
            Page[Failure], "GET", f"/failures/{segment(name)}", after=after, limit=limit
        )

    def list(self, *, after: str | None = None, limit: int | None = None) -> Page[ProjectionInfo]:
        return self._call(Page[ProjectionInfo], "GET", "/projections", after=after, limit=limit)
