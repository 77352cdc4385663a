"""Querying projections: once, when they change, or as they change."""

from collections.abc import AsyncIterable, Callable
from contextlib import aclosing
from typing import Annotated, Any

import trio
from fastapi import APIRouter, Depends, Header, Request, Response
from fastapi import Query as Parameter
from fastapi.sse import EventSourceResponse, ServerSentEvent
from starlette.convertors import PathConvertor, register_url_convertor

from ....base.errors import Invalid, KithError
from ....features.contract import Wait
from ....features.contract.pages import DEFAULT_LIMIT, After, Limit, Order
from ....features.core.contacts import SELF
from ....features.data.queries import Query, Row, Rows, etag_of, typed_query
from ...node import Node
from ...problems import Problem
from ..access import OwnerOnAnyClient
from ..common import In, event_of

router = APIRouter(tags=["projections"])

_NOT_MODIFIED: dict[int | str, dict[str, Any]] = {
    304: {"description": "The answer still has that ETag"}
}

_OPTIONS = Query.__annotations__.keys() - {"in_"} | {"in", "wait"}

IfNoneMatch = Annotated[
    str | None, Header(alias="If-None-Match", description="The ETag that you have")
]


class _AnyText(PathConvertor):
    regex = "(?s:.*)"  # a key may hold line breaks as well as slashes


register_url_convertor("text", _AnyText())


async def _query(
    request: Request,
    in_: In = SELF,
    index: Annotated[
        str | None, Parameter(description="Select and sort by this field, not the key")
    ] = None,
    equals: Annotated[
        list[str] | None, Parameter(description="Repeat it for any of several")
    ] = None,
    prefix: str | None = None,
    start: Annotated[str | None, Parameter(description="Included")] = None,
    end: Annotated[str | None, Parameter(description="Not included")] = None,
    order: Order = "asc",
    after: After = None,
    limit: Limit = DEFAULT_LIMIT,
) -> Query:
    # A misspelt filter would otherwise give every row.
    if unknown := request.query_params.keys() - _OPTIONS:
        raise Invalid(f"a query has no option called {min(unknown)[:40]!r}")
    rest = Query(in_=in_, prefix=prefix, order=order, after=after, limit=limit)
    return typed_query(index, equals, start, end) | rest


CheckedQuery = Annotated[Query, Depends(_query)]


def _matches(known: str | None, etag: str) -> bool:
    if not known:
        return False
    tags = {tag.strip().removeprefix("W/") for tag in known.split(",")}
    return bool(tags & {"*", etag.removeprefix("W/")})


def _respond(answer: Rows | Row, known: str | None) -> Response:
    headers = {"ETag": etag_of(answer), "Cache-Control": "private, no-cache"}
    if _matches(known, headers["ETag"]):
        return Response(status_code=304, headers=headers)
    return Response(answer.model_dump_json(), headers=headers, media_type="application/json")


async def _wait_for(
    node: Node, name: str, query: Query, seconds: float, is_news: Callable[[Rows], bool]
) -> None:
    with trio.move_on_after(seconds):
        async with aclosing(node.projections.watch(name, **query)) as answers:
            async for rows in answers:
                if is_news(rows):
                    return


@router.get("/projections/{name}", response_model=Rows, responses=_NOT_MODIFIED)
async def query(
    node: OwnerOnAnyClient,
    name: str,
    asked: CheckedQuery,
    known: IfNoneMatch = None,
    wait: Wait = 0,
) -> Response:
    """A page of rows from one snapshot.

    `wait` waits for an answer with another ETag than `If-None-Match`; without that, for any row.
    """

    def is_news(rows: Rows) -> bool:
        return not _matches(known, etag_of(rows)) if known else bool(rows.items)

    if wait:
        await _wait_for(node, name, asked, wait, is_news)
    return _respond(await node.projections.query(name, **asked), known)


@router.get("/projections/{name}/{key:text}", response_model=Row, responses=_NOT_MODIFIED)
async def get_row(
    node: OwnerOnAnyClient,
    name: str,
    key: str,
    in_: In = SELF,
    known: IfNoneMatch = None,
    wait: Wait = 0,
) -> Response:
    """One row. `wait` waits for it to change from `If-None-Match`; without that, to exist."""

    def is_news(rows: Rows) -> bool:
        return not _matches(known, etag_of(rows.items[0])) if rows.items else known is not None

    if wait:
        await _wait_for(node, name, Query(in_=in_, equals=key), wait, is_news)
    return _respond(await node.projections.get(name, key, in_=in_), known)


async def _answerable(node: OwnerOnAnyClient, name: str, asked: CheckedQuery) -> Query:
    # A dependency, so that a bad query is refused before the stream begins.
    await node.projections.query(name, **asked)
    return asked


@router.get("/subscriptions/{name}", response_class=EventSourceResponse)
async def subscribe(
    node: OwnerOnAnyClient,
    name: str,
    asked: Annotated[Query, Depends(_answerable)],
    last_event_id: Annotated[str | None, Header()] = None,
) -> AsyncIterable[ServerSentEvent]:
    """A query's answer as a `rows` event, now and whenever it changes. Its id is its ETag.

    If the projection is dropped or can no longer be served, a `problem` event ends the stream.
    """
    yield ServerSentEvent(comment="open")
    try:
        async for rows in node.projections.watch(name, **asked):
            if last_event_id != (etag := etag_of(rows)):
                yield event_of("rows", rows.model_dump(mode="json"), etag)
            last_event_id = etag
    except KithError as error:
        yield event_of("problem", Problem.of(error).model_dump())
