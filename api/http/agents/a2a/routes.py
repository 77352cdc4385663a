"""The agent card, and JSON-RPC."""

import json
from functools import partial
from importlib.metadata import version
from typing import Annotated, Any

from fastapi import APIRouter, Query, Request, Response
from pydantic import ValidationError

from .....base.errors import Forbidden, Invalid, KithError, NotFound
from .....features.agents.tasks import Task
from .....features.contract import first_mistake
from .....features.contract.pages import MAX_LIMIT
from ...access import OwnerOrAgent
from ...waiting import Emit, Live, while_connected
from .methods import NO_PUSH, UNSUPPORTED, Methods, Refusal
from .shapes import VERSION, Call, Json, Named, Send, card_of

router = APIRouter(tags=["a2a"])

_CARD = "/.well-known/agent-card.json"
_BODY: Json = {"requestBody": {"required": True, "content": {"application/json": {}}}}
_NOT_JSON, _NOT_A_CALL, _NO_METHOD, _BAD_PARAMS, _FAILED = -32700, -32600, -32601, -32602, -32603
_BAD_VERSION = -32009
# A client may give it in the URL instead of the header.
_Version = Annotated[str, Query(alias="A2A-Version", include_in_schema=False)]


def _card(caller: OwnerOrAgent, request: Request, address: str, agent: str | None) -> Json:
    contact, offers = caller.contacts.get(address), caller.presence.discover(limit=MAX_LIMIT).items
    theirs = [
        o for o in offers if o.peer == contact.address and o.device and agent in (None, o.name)
    ]
    name = "/".join(filter(None, (contact.alias or contact.address, agent)))
    url = f"{request.base_url}v1/a2a/{'/'.join(filter(None, (contact.address, agent)))}"
    return card_of(name, url, theirs, version("kithmesh"))


@router.get("/a2a/{address}" + _CARD)
async def contact_card(caller: OwnerOrAgent, request: Request, address: str) -> dict[str, Any]:
    """A contact as an A2A agent. A message's `metadata.skill` may name one of their skills."""
    return _card(caller, request, address, None)


@router.get("/a2a/{address}/{agent}" + _CARD)
async def agent_card(
    caller: OwnerOrAgent, request: Request, address: str, agent: str
) -> dict[str, Any]:
    """One agent or tool of a contact as an A2A agent."""
    return _card(caller, request, address, agent)


@router.post("/a2a/{address}", openapi_extra=_BODY, response_model=Json)
async def call_contact(
    caller: OwnerOrAgent, request: Request, address: str, asked: _Version = VERSION
) -> Response:
    """SendMessage, SendStreamingMessage, GetTask, CancelTask and SubscribeToTask."""
    return await _answer(caller, request, address, None, asked)


@router.post("/a2a/{address}/{agent}", openapi_extra=_BODY, response_model=Json)
async def call_agent(
    caller: OwnerOrAgent, request: Request, address: str, agent: str, asked: _Version = VERSION
) -> Response:
    """Call A2A's methods on one agent or tool of a contact."""
    return await _answer(caller, request, address, agent, asked)


def _failure(error: Exception) -> Json:
    match error:
        case Refusal():
            code, message = error.code, error.message
        case ValidationError():
            code, message = _BAD_PARAMS, first_mistake(error)
        case Forbidden():
            code, message = UNSUPPORTED, str(error)
        case Invalid() | NotFound():
            code, message = _BAD_PARAMS, str(error)
        case _:
            code, message = _FAILED, str(error)
    return {"error": {"code": code, "message": message}}


def _call_in(body: bytes) -> Call:
    try:
        return Call.model_validate_json(body)
    except ValidationError as error:
        is_json = error.errors()[0]["type"] != "json_invalid"
        raise Refusal(_NOT_A_CALL if is_json else _NOT_JSON, first_mistake(error)) from None


async def _dispatch(methods: Methods, call: Call) -> Json | Task:
    """A result, or a task to stream."""
    match call.method:
        case "SendMessage":
            return await methods.send(call.parsed(Send))
        case "SendStreamingMessage":
            return await methods.begin(call.parsed(Send))
        case "GetTask":
            return await methods.get(call.parsed(Named))
        case "CancelTask":
            return await methods.cancel(call.parsed(Named))
        case "SubscribeToTask":
            return await methods.subscribed(call.parsed(Named))
        case other:
            is_known = other in ("ListTasks", "GetExtendedAgentCard")
            code = (
                NO_PUSH if "PushNotification" in other else UNSUPPORTED if is_known else _NO_METHOD
            )
            raise Refusal(code, f"this is A2A {VERSION}, without {other[:70]!r}")


async def _answer(
    caller: OwnerOrAgent, request: Request, peer: str, agent: str | None, asked: str
) -> Response:
    methods = Methods(caller, peer, agent, str(request.base_url).rstrip("/"))
    frame: Json = {"jsonrpc": "2.0", "id": None}

    async def stream(task: Task, emit: Emit) -> None:
        try:
            await methods.follow(task, lambda result: emit(frame | {"result": result}, None))
        except KithError as error:
            await emit(frame | _failure(error), None)

    try:
        frame["id"] = (call := _call_in(await request.body())).id
        if request.headers.get("a2a-version", asked).partition(".")[0] != "1":
            raise Refusal(_BAD_VERSION, f"this is A2A {VERSION}")
        result = await while_connected(request.receive, partial(_dispatch, methods, call))
        if isinstance(result, Task):
            return Live(partial(stream, result))
        answer = {"result": result}
    except (Refusal, ValidationError, KithError) as error:
        answer = _failure(error)
    return Response(json.dumps(frame | answer), media_type="application/json")
