"""The application: its token, its errors, its OpenAPI document, and its server."""

import hmac
import json
import logging
import socket
from importlib.metadata import version
from typing import Any

import hypercorn.trio
import trio
from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi_offline import FastAPIOffline
from hypercorn.config import Config
from starlette.datastructures import Headers
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from ...base.errors import KithError
from ..node import Node
from ..problems import MEDIA_TYPE, Problem
from . import (
    bundles,
    contacts,
    devices,
    documents,
    files,
    logs,
    messages,
    projections,
    rooms,
    status,
    streams,
)

MAX_REQUEST_BYTES = 32 << 20
_ROUTERS = (
    contacts.router,
    messages.router,
    rooms.router,
    documents.router,
    files.router,
    devices.router,
    streams.router,
    projections.router,
    logs.router,
    bundles.router,
    status.router,
)


def _respond(problem: Problem, headers: dict[str, str] | None = None) -> Response:
    # ASCII, so that half a surrogate pair quoted from a request cannot fail the answer.
    return Response(
        json.dumps(problem.model_dump(exclude_none=True)), problem.status, headers, MEDIA_TYPE
    )


class _RequireToken:
    """In front of the routes, so that nothing of a request is read before its token."""

    def __init__(self, app: ASGIApp, token: str) -> None:
        self._app, self._token = app, token.encode()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "http" and scope["path"].startswith("/v1"):
            scheme, _, token = Headers(scope=scope).get("authorization", "").partition(" ")
            if scheme.lower() != "bearer" or not hmac.compare_digest(
                token.strip().encode(), self._token
            ):
                detail = "send `Authorization: Bearer TOKEN` with the token in the home's node.json"
                refusal = _respond(Problem.of_status(401, detail), {"WWW-Authenticate": "Bearer"})
                return await refusal(scope, receive, send)
        return await self._app(scope, receive, send)


class _LimitBody:
    """Starlette's own limit answers in plain text, and not with a problem document."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        size = 0

        async def limited() -> Message:
            nonlocal size
            message = await receive()
            size += len(message.get("body", b""))
            if size > MAX_REQUEST_BYTES:
                raise HTTPException(413, f"a request is at most {MAX_REQUEST_BYTES:,} bytes")
            return message

        # These go to disk as they come.
        is_streamed = scope.get("path") in ("/v1/bundles", "/v1/files")
        await self._app(scope, receive if is_streamed else limited, send)


async def _explain(request: Request, error: Exception) -> Response:
    match error:
        case KithError():
            return _respond(Problem.of(error))
        case RequestValidationError():
            return _respond(Problem.of_status(400, _first_mistake(request, error.errors()[0])))
        case ClientDisconnect():
            return _respond(Problem.of_status(400, "the request was cut short"))
        case HTTPException():
            problem = Problem.of_status(error.status_code, f"{error.detail}: see /docs")
            return _respond(problem, dict(error.headers or {}))
        case _:
            return _respond(Problem.of_status(500, "the node failed unexpectedly: see its output"))


def _first_mistake(request: Request, mistake: dict[str, Any]) -> str:
    where = [str(part)[:40] for part in mistake["loc"]]
    if mistake["type"] == "json_invalid":
        return f"the request is not valid JSON: {mistake['ctx']['error']} at character {where[-1]}"
    if where == ["body"] and "json" not in request.headers.get("content-type", ""):
        return "send a JSON body with `Content-Type: application/json`"
    return f"{'.'.join(where[1:]) or 'the request'}: {mistake['msg'].removeprefix('Value error, ')}"


def create_app(node: Node, token: str) -> FastAPI:
    app = FastAPIOffline(
        title="Kithmesh",
        version=version("kithmesh"),
        summary="The HTTP API of one node. Its token is in the home's node.json.",
        redoc_url=None,
        # Neither may call out, whatever the environment says (rule 17).
        swagger_ui_parameters={"validatorUrl": None},
        telemetry={"auto_configure": False, "tracing": False, "metrics": False, "logs": False},
    )
    app.state.node = node
    problem = {
        "description": "A problem",
        "content": {MEDIA_TYPE: {"schema": Problem.model_json_schema()}},
    }
    for router in _ROUTERS:
        app.include_router(router, prefix="/v1", responses={"default": problem})
    for kind in (KithError, RequestValidationError, HTTPException, ClientDisconnect, Exception):
        app.add_exception_handler(kind, _explain)
    app.add_middleware(_LimitBody)
    app.add_middleware(_RequireToken, token=token)

    describe = app.openapi

    def describe_with_token() -> dict[str, Any]:
        document = describe()
        document["components"]["securitySchemes"] = {"token": {"type": "http", "scheme": "bearer"}}
        document["security"] = [{"token": []}]
        return document

    app.openapi = describe_with_token
    return app


async def serve_http(
    node: Node,
    token: str,
    listening: socket.socket,
    task_status: trio.TaskStatus[Any] = trio.TASK_STATUS_IGNORED,
) -> None:
    """Serve until cancelled. Hypercorn closes its own copy of the socket."""
    config = Config()
    config.bind = [f"fd://{listening.dup().detach()}"]
    config.errorlog = logging.getLogger("kithmesh.http")
    config.include_server_header = False
    # A view's longest key, escaped, with a cursor.
    config.h11_max_incomplete_size = 256 << 10
    config.keep_alive_timeout = 60
    config.keep_alive_max_requests = 1 << 62
    app: Any = create_app(node, token)
    await hypercorn.trio.serve(app, config, task_status=task_status)  # pyright: ignore[reportUnknownMemberType]
