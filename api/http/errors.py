"""Answering every error with a problem document."""

import json
from typing import Any

from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, HTTPConnection
from starlette.responses import Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from ...base.errors import KithError
from ...features import ALL_GROUPS
from ..problems import MEDIA_TYPE, OnlyAStore, Problem
from .access import NODE

_EXPECTED = KithError, RequestValidationError, HTTPException, ClientDisconnect
_ONLY_A_STORE = (
    "this node runs only the store, which has no such route (see /docs): for chat, the vault, "
    "publishing, agents or the household, start it with `kith up` or `open_node`"
)


def respond(problem: Problem, headers: dict[str, str] | None = None) -> Response:
    # ASCII, so that half a surrogate pair quoted from a request cannot fail the answer.
    return Response(
        json.dumps(problem.model_dump(exclude_none=True)), problem.status, headers, MEDIA_TYPE
    )


async def explain(request: HTTPConnection, error: Exception) -> Response:
    match error:
        case KithError():
            return respond(Problem.of(error))
        case RequestValidationError():
            return respond(Problem.of_status(400, _first_mistake(request, error.errors()[0])))
        case ClientDisconnect():
            return respond(Problem.of_status(400, "the request was cut short"))
        case HTTPException(status_code=404) if request.scope[NODE].groups != ALL_GROUPS:
            return respond(Problem.of(OnlyAStore(_ONLY_A_STORE)))
        case HTTPException():
            problem = Problem.of_status(error.status_code, f"{error.detail}: see /docs")
            return respond(problem, dict(error.headers or {}))
        case _:
            return respond(Problem.of_status(500, "the node failed unexpectedly: see its output"))


def _first_mistake(request: HTTPConnection, mistake: dict[str, Any]) -> str:
    where = [str(part)[:40] for part in mistake["loc"]]
    if mistake["type"] == "json_invalid":
        return f"the request is not valid JSON: {mistake['ctx']['error']} at character {where[-1]}"
    if where == ["body"] and "json" not in request.headers.get("content-type", ""):
        return "send a JSON body with `Content-Type: application/json`"
    return f"{'.'.join(where[1:]) or 'the request'}: {mistake['msg'].removeprefix('Value error, ')}"


class Explain:
    """An error that is unexpected, or comes too late to be told, goes on to the server's log."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        has_begun = False

        def noting(message: Message) -> Any:
            nonlocal has_begun
            has_begun = True
            return send(message)

        try:
            await self._app(scope, receive, noting)
        except Exception as error:
            if not has_begun:
                await (await explain(HTTPConnection(scope), error))(scope, receive, send)
            if has_begun or not isinstance(error, _EXPECTED):
                raise
