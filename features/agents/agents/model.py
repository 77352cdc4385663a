"""A model behind OpenAI's chat completions."""

from typing import Any

import httpx
import trio
from pydantic import BaseModel, Field, ValidationError

from ....base.errors import KithError, Unavailable
from .urls import is_local
from .values import NewModel

_ANSWER_SECONDS = 600
_MAX_ANSWER = 4 << 20


class ModelFailed(KithError):
    """The model was reached, and gave no answer."""


class _Function(BaseModel):
    name: str
    arguments: str


class ToolCall(BaseModel):
    """A model's request to use a tool."""

    id: str
    type: str = "function"
    function: _Function


class ModelAnswer(BaseModel):
    """A model's answer: text, or calls of tools."""

    role: str = "assistant"
    content: str | None = None
    tool_calls: list[ToolCall] | None = None


class _Choice(BaseModel):
    message: ModelAnswer


class _Completion(BaseModel):
    choices: list[_Choice] = Field(min_length=1)


async def complete(model: NewModel, messages: list[Any], tools: list[Any]) -> ModelAnswer:
    request = {"model": model.name, "messages": messages} | ({"tools": tools} if tools else {})
    headers, body = {"Authorization": f"Bearer {model.key}"} if model.key else {}, bytearray()
    try:
        with trio.fail_after(_ANSWER_SECONDS):
            async with (
                httpx.AsyncClient(timeout=None, trust_env=not is_local(model.url)) as client,
                client.stream(
                    "POST", f"{model.url}/chat/completions", json=request, headers=headers
                ) as got,
            ):
                async for piece in got.aiter_bytes():
                    if len(body := body + piece) > _MAX_ANSWER:
                        raise ModelFailed("the model's answer does not end")
    except (httpx.ConnectError, httpx.ProxyError):
        raise Unavailable(f"the model at {model.url} cannot be reached") from None
    except (httpx.HTTPError, httpx.InvalidURL, UnicodeError, trio.TooSlowError) as error:
        raise ModelFailed(f"the model gave no answer ({type(error).__name__})") from None
    if not got.is_success:
        said = body[:300].decode(errors="replace").replace(model.key or "\0", "")
        kind = Unavailable if got.status_code in (429, 503) else ModelFailed
        raise kind(f"the model answered {got.status_code}: {said}")
    try:
        return _Completion.model_validate_json(body).choices[0].message
    except ValidationError:
        raise ModelFailed(f"{model.url} does not answer as OpenAI's API does") from None
