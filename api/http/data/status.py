"""How sync stands, pausing it, and what happens as it happens."""

from collections.abc import AsyncIterable
from typing import Annotated

from fastapi import APIRouter, Depends, Header
from fastapi.responses import PlainTextResponse
from fastapi.sse import EventSourceResponse, ServerSentEvent

from ....features.contract.pages import After
from ....features.core.news import News
from ....features.data.status import Status
from ..access import AnyoneKnown, OwnerOnAnyClient, OwnerOrAgent
from ..common import event_of

router = APIRouter(tags=["status"])


@router.get("/ping")
async def ping(_: AnyoneKnown) -> dict[str, str]:
    """Does nothing, to show that the node answers."""
    return {}


@router.get("/status")
async def status(caller: OwnerOrAgent) -> Status:
    """Peers, sync progress and long jobs. An agent is told only where its mail stands."""
    return caller.status()


@router.post("/sync/pause")
async def pause(node: OwnerOnAnyClient) -> Status:
    """Go offline until `resume` or a restart. Writes still succeed."""
    node.network.pause()
    return node.status()


@router.post("/sync/resume")
async def resume(node: OwnerOnAnyClient) -> Status:
    """Come back online, and try every contact at once."""
    node.network.resume()
    return node.status()


@router.get("/metrics", response_class=PlainTextResponse)
async def metrics(node: OwnerOnAnyClient) -> PlainTextResponse:
    """In Prometheus's text format."""
    # Imported here, since most nodes are never asked.
    from .metrics import MEDIA_TYPE, exposition

    return PlainTextResponse(exposition(node), media_type=MEDIA_TYPE)


async def _start(
    node: OwnerOnAnyClient,
    after: After = None,
    last_event_id: Annotated[str | None, Header()] = None,
) -> str:
    # A dependency, so that a bad cursor is refused before the stream begins.
    news = node.services[News]
    return str(news.position(last_event_id or after or news.cursor))


@router.get("/events", response_class=EventSourceResponse)
async def events(
    node: OwnerOnAnyClient, start: Annotated[str, Depends(_start)]
) -> AsyncIterable[ServerSentEvent]:
    """Server-sent events from now on, or from `Last-Event-ID` or `after`.

    Their names are `message`, `sent`, `erased` and `presence` with a message, `delivered`,
    `progress`, `approval`, `request`, `contact`, `room`, `device`, `void`, `restored`, `cut`,
    `fork`, and `stream` with a program's event.
    """
    yield ServerSentEvent(comment="open", id=start)
    async for notice in node.news.follow(start):
        yield event_of(notice.kind, notice.data, notice.id)
