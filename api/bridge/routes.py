"""The bridge's four routes. They take only the secret of the agent that is behind it."""

import json
import secrets
import time
from collections.abc import Awaitable, Callable
from functools import partial
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field, ValidationError
from pydantic.alias_generators import to_camel
from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.routing import Route

from ...base.errors import Forbidden, KithError, NeedsApproval, TooLarge
from ...features.agents.agents import Agents, AgentView
from ...features.contract import first_mistake
from ..http.guards import bearer
from ..node import Node
from . import tools

MAX_BODY = 1 << 20

Json = dict[str, Any]


class _Body(BaseModel):
    model_config = ConfigDict(alias_generator=to_camel)


class _Send(_Body):
    to: str
    text: str
    message_id: str | None = None


class _Execute(_Body):
    tool_name: str
    params: Json | None = None


class _Proposal(_Body):
    target_owner_id: str = Field(max_length=200)
    vault_relative_path: str = Field(min_length=1, max_length=4096)
    sensitivity: Literal["public", "friends", "private"]
    summary: str | None = Field(default=None, max_length=4096)


async def _send(agent: AgentView, body: bytes) -> Json:
    given = _Send.model_validate_json(body)
    return {"messageId": await agent.answer(given.to, given.text, given.message_id)}


async def _execute(agent: AgentView, body: bytes) -> Json:
    given, began = _Execute.model_validate_json(body), time.monotonic()
    try:
        result = await tools.use(agent, given.tool_name, given.params or {})
        outcome = {"ok": True, "result": result}
    except KithError as error:
        outcome = {"ok": False, "error": str(error)}
    about = {"toolName": given.tool_name, "correlationId": secrets.token_hex(8)}
    return {"result": outcome | about | {"latencyMs": round(1000 * (time.monotonic() - began))}}


async def _propose(agent: AgentView, body: bytes) -> Json:
    given = _Proposal.model_validate_json(body)
    try:
        await agent.files.propose(*dict(given).values())
    except NeedsApproval as waiting:
        state = {"proposalId": waiting.approval, "status": "pending"}
        return {"proposal": given.model_dump(by_alias=True, exclude_none=True) | state}


async def _list(agent: AgentView, body: bytes) -> Json:
    return {"tools": tools.listing()}


def _respond(status: int, body: Json) -> Response:
    return Response(
        json.dumps({"ok": status == 200, **body}), status, media_type="application/json"
    )


async def _read(request: Request) -> bytes:
    body = bytearray()
    async for piece in request.stream():
        body += piece
        if len(body) > MAX_BODY:
            raise TooLarge(f"a body is at most {MAX_BODY:,} bytes")
    return bytes(body)


async def _serve(
    node: Node, handle: Callable[[AgentView, bytes], Awaitable[Json]], request: Request
) -> Response:
    try:
        agent = node.services[Agents].acting(bearer(request.scope))
    except Forbidden as error:
        return _respond(403, {"reason": str(error)})
    if agent is None or agent.permissions.agent.kind != "bridge":
        return _respond(401, {"reason": "send the secret that `kith agent token NAME` shows"})
    try:
        return _respond(200, await handle(agent, await _read(request)))
    except ValidationError as error:
        return _respond(400, {"reason": first_mistake(error)})
    except (KithError, ClientDisconnect) as error:
        return _respond(400, {"reason": str(error)})


async def _unknown(request: Request, error: Any) -> Response:
    return _respond(error.status_code, {"reason": error.detail})


def create_bridge(node: Node) -> Starlette:
    served = {
        "send": ("POST", _send),
        "execute-tool": ("POST", _execute),
        "agent-share-proposal": ("POST", _propose),
        "list-tools": ("GET", _list),
    }
    routes = [
        Route(f"/bridge/{path}", partial(_serve, node, handle), methods=[method])
        for path, (method, handle) in served.items()
    ]
    return Starlette(
        routes=routes,
        exception_handlers={HTTPException: _unknown},
    )
