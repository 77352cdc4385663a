"""The application: its token, its errors and its OpenAPI document."""

import socket
from collections.abc import Iterable, Iterator, Sequence
from functools import cache, partial
from importlib import import_module
from importlib.metadata import version
from pathlib import Path
from pkgutil import iter_modules
from typing import Any, cast

import trio
from fastapi import APIRouter, Depends, FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi_offline import FastAPIOffline
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from ...base.errors import KithError
from ...features import ALL_GROUPS
from ..catalogue import features_in
from ..node import Node
from ..problems import MEDIA_TYPE, OnlyAStore, Problem
from . import browsers, pages
from .access import admit, callers_of, names_of
from .derived import router_of
from .guards import CloseIfUnread, Identify, respond
from .limits import LimitBody
from .server import serve_app

_ONLY_A_STORE = (
    "this node runs only the store, which has no such route (see /docs): for chat, the vault, "
    "publishing, agents or the household, start it with `kith up` or `open_node`"
)


async def _explain(request: Request, error: Exception) -> Response:
    match error:
        case KithError():
            return respond(Problem.of(error))
        case RequestValidationError():
            return respond(Problem.of_status(400, _first_mistake(request, error.errors()[0])))
        case ClientDisconnect():
            return respond(Problem.of_status(400, "the request was cut short"))
        case HTTPException(status_code=404) if request.app.state.node.groups != ALL_GROUPS:
            return respond(Problem.of(OnlyAStore(_ONLY_A_STORE)))
        case HTTPException():
            problem = Problem.of_status(error.status_code, f"{error.detail}: see /docs")
            return respond(problem, dict(error.headers or {}))
        case _:
            return respond(Problem.of_status(500, "the node failed unexpectedly: see its output"))


def _first_mistake(request: Request, mistake: dict[str, Any]) -> str:
    where = [str(part)[:40] for part in mistake["loc"]]
    if mistake["type"] == "json_invalid":
        return f"the request is not valid JSON: {mistake['ctx']['error']} at character {where[-1]}"
    if where == ["body"] and "json" not in request.headers.get("content-type", ""):
        return "send a JSON body with `Content-Type: application/json`"
    return f"{'.'.join(where[1:]) or 'the request'}: {mistake['msg'].removeprefix('Value error, ')}"


@cache
def _routers_in(group: str) -> list[APIRouter]:
    """Those derived from the group's operations, and the handwritten ones in its folder."""
    names = sorted(each.name for each in iter_modules([Path(__file__).with_name(group)]))
    modules = (import_module(f".{group}.{name}", __package__) for name in names)
    handwritten = [each.router for each in modules if hasattr(each, "router")]
    return [*map(router_of, features_in(group)), *handwritten]


def _routers(groups: Sequence[str]) -> list[APIRouter]:
    return [browsers.router, *(router for group in groups for router in _routers_in(group))]


def declared(
    groups: Sequence[str] = ALL_GROUPS,
) -> Iterator[tuple[str, Iterable[str], frozenset[str]]]:
    """Each route's path, its methods, of which a WebSocket has none, and who may call it."""
    for route in (each for router in _routers(groups) for each in cast("list[Any]", router.routes)):
        yield f"/v1{route.path_format}", getattr(route, "methods", ()), names_of(callers_of(route))


def create_app(node: Node, token: str, groups: Sequence[str] = ALL_GROUPS) -> FastAPI:
    app = FastAPIOffline(
        title="Kithmesh",
        version=version("kithmesh"),
        summary="The HTTP API of one node. Its token is in the home's node.json.",
        redoc_url=None,
        # Neither may call out, whatever the environment says (rule 17).
        swagger_ui_parameters={"validatorUrl": None},
        telemetry={"auto_configure": False, "tracing": False, "metrics": False, "logs": False},
    )
    problem = {
        "description": "A problem",
        "content": {MEDIA_TYPE: {"schema": Problem.model_json_schema()}},
    }
    for router in _routers(groups):
        app.include_router(
            router, prefix="/v1", responses={"default": problem}, dependencies=[Depends(admit)]
        )
    if groups == ALL_GROUPS:
        app.router.routes += pages.routes
    app.state.node = node
    for kind in (KithError, RequestValidationError, HTTPException, ClientDisconnect, Exception):
        app.add_exception_handler(kind, _explain)
    app.add_middleware(LimitBody)
    app.add_middleware(Identify, node=node, token=token)
    app.add_middleware(CloseIfUnread)

    plain_document = app.openapi

    def describe_with_token() -> dict[str, Any]:
        document = plain_document()
        document["components"]["securitySchemes"] = {"token": {"type": "http", "scheme": "bearer"}}
        document["security"] = [{"token": []}]
        for path, verbs, roles in declared(groups):
            for verb in verbs:
                document["paths"][path][verb.lower()]["x-access"] = sorted(roles)
        return document

    app.openapi = describe_with_token
    return app


def describe() -> dict[str, Any]:
    """The OpenAPI document of a whole node."""
    return create_app(cast("Node", None), "").openapi()


async def serve_http(
    node: Node,
    token: str,
    listening: socket.socket,
    to_phones: bool,
    task_status: trio.TaskStatus[Any] = trio.TASK_STATUS_IGNORED,
) -> None:
    app = create_app(node, token, node.groups)
    async with trio.open_nursery() as nursery:
        if to_phones and "home" in node.groups:
            from ..remote import Remote

            await nursery.start(
                node.services[Remote].run, partial(serve_app, pages.only_the_app(app))
            )
        await serve_app(app, listening, task_status=task_status)
