"""Streams, projections and reactors over HTTP."""

import json
from collections.abc import Iterator, Sequence
from typing import Any, Unpack

from ...ext import check_body
from ...features.contacts import SELF
from ...features.messages import Message, Sent
from ...features.pages import MAX_LIMIT, Order, Page
from ...features.places import PlaceName
from ...features.queries import (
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
from ...features.reactors import ReactorInfo
from ...features.streams import Events, NewEvent, StreamInfo, check_label
from .transport import FOLLOW_SECONDS, Part, checked, escaped, name_of, segment


def _stream(name: str) -> str:
    return f"/streams/{segment(check_label(name, 'a stream'))}"


def _where(in_: PlaceName) -> dict[str, Any]:
    return {"in": name_of(in_)}


class Streams(Part):
    def append(
        self,
        name: str,
        type: str,
        body: Any,
        *,
        in_: PlaceName = SELF,
        idempotency_key: str | None = None,
        expected: int | None = None,
    ) -> Message:
        check_body(body)
        new = {"type": type, "body": body, "idempotency_key": idempotency_key, "expected": expected}
        return self._call(Message, "POST", _stream(name), new, **_where(in_))

    def append_batch(
        self,
        name: str,
        items: Sequence[NewEvent],
        *,
        in_: PlaceName = SELF,
        idempotency_key: str | None = None,
        expected: int | None = None,
    ) -> list[Message]:
        new = {
            "items": checked(NewEvent, items),
            "idempotency_key": idempotency_key,
            "expected": expected,
        }
        return self._call(Sent, "POST", _stream(name), new, **_where(in_)).items

    def erase(self, name: str, id: str) -> Message:
        return self._call(Message, "DELETE", f"{_stream(name)}/{segment(id)}")

    def read(
        self,
        name: str,
        *,
        in_: PlaceName = SELF,
        type: str | None = None,
        order: Order = "asc",
        after: str | None = None,
        limit: int | None = None,
        wait: float = 0,
    ) -> Events:
        query = {"type": type, "order": order, "after": after, "limit": limit, "wait": wait}
        return self._call(Events, "GET", _stream(name), **query, **_where(in_))

    def follow(
        self, name: str, *, in_: PlaceName = SELF, type: str | None = None, after: str | None = None
    ) -> Iterator[Message]:
        while True:
            page = self.read(
                name, in_=in_, type=type, after=after, limit=MAX_LIMIT, wait=FOLLOW_SECONDS
            )
            yield from (event for event in page.items if not event.void)
            after = page.cursor

    def list(
        self, *, in_: PlaceName = SELF, after: str | None = None, limit: int | None = None
    ) -> Page[StreamInfo]:
        return self._call(
            Page[StreamInfo], "GET", "/streams", after=after, limit=limit, **_where(in_)
        )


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


class Projections(Part):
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


class Reactors(Part):
    def list(self, *, after: str | None = None, limit: int | None = None) -> Page[ReactorInfo]:
        return self._call(Page[ReactorInfo], "GET", "/reactors", after=after, limit=limit)
