"""Calling a route's function with what a request holds, and sending its result.

FastAPI works out at each request where every parameter comes from, which takes longer than an
append. For a route that takes JSON and answers once, that is worked out here beforehand, from
FastAPI's declaration and with its validators. FastAPI runs the rest, such as streams of events.
"""

import inspect
import json
from collections.abc import AsyncIterator, Hashable
from copy import deepcopy
from typing import Any, get_args, get_origin

from fastapi.datastructures import DefaultPlaceholder
from fastapi.dependencies.models import Dependant
from fastapi.dependencies.utils import get_validation_alias
from fastapi.exceptions import RequestValidationError, ResponseValidationError
from fastapi.middleware.asyncexitstack import AsyncExitStackMiddleware
from fastapi.params import Form
from fastapi.routing import APIRoute, APIWebSocketRoute
from starlette.datastructures import Headers, QueryParams
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response, StreamingResponse
from starlette.types import ASGIApp, Receive, Scope, Send

from ...base.errors import Invalid
from ..shapes import is_model
from .origins import header

_JSON = "application/json"
_ABSENT: Any = object()


def application_of(route: APIRoute | APIWebSocketRoute) -> ASGIApp:
    if not isinstance(route, APIRoute):
        return AsyncExitStackMiddleware(route.handle)
    app = _PlainRoute(route) if _is_plain(route) else AsyncExitStackMiddleware(route.handle)
    is_read = "GET" in (route.methods or ())
    return app if is_read else _refusing_unknown_options(app, _options_of(route.dependant))


def _options_of(dependant: Dependant) -> set[str]:
    """The names that it takes from a query."""
    own = {*map(get_validation_alias, dependant.query_params)}
    return own.union(*map(_options_of, dependant.dependencies))


def _refusing_unknown_options(app: ASGIApp, options: set[str]) -> ASGIApp:
    """A misspelt `in` would write elsewhere, and an `expected` in the URL would guard nothing."""
    known = {*options, "session"}  # which signs a browser in

    async def checking(scope: Scope, receive: Receive, send: Send) -> None:
        if (query := scope["query_string"]) and (unknown := QueryParams(query).keys() - known):
            raise Invalid(f"this route takes no {min(unknown)[:40]!r} in its URL")
        await app(scope, receive, send)

    return checking


def _is_plain(route: APIRoute) -> bool:
    """Whether it uses only the parts of FastAPI that this module knows."""
    dependant, body = route.dependant, route.body_field
    takes_json = not body or (
        any(body is each for each in dependant.body_params)
        and not isinstance(body.field_info, Form)
    )
    gives_json = route.response_field and isinstance(route.response_class, DefaultPlaceholder)
    gives_its_own = not route.response_field and (
        inspect.signature(route.endpoint).return_annotation is Response
    )
    is_usual = takes_json and (gives_json or gives_its_own) and route.status_code is None
    return bool(is_usual) and _is_plain_call(dependant)


def _is_plain_call(dependant: Dependant) -> bool:
    fields = *dependant.path_params, *dependant.query_params, *dependant.header_params
    return (
        inspect.iscoroutinefunction(dependant.call)
        and not (dependant.cookie_params or dependant.response_param_name)
        and not (dependant.background_tasks_param_name or dependant.security_scopes_param_name)
        and not any(is_model(each.field_info.annotation) for each in fields)
        and not any(each.field_info.validate_default for each in (*fields, *dependant.body_params))
        and all(_is_plain_call(each) for each in dependant.dependencies)
    )


def _is_repeated(kind: Any) -> bool:
    lists = list, tuple, set, frozenset
    return (get_origin(kind) or kind) in lists or any(map(_is_repeated, get_args(kind)))


class _Parameter:
    """One argument that the request gives."""

    def __init__(self, field: Any, source: str) -> None:
        self.name, self.key, self._field = field.name, get_validation_alias(field), field
        self._place = (source,) if source == "body" else (source, self.key)
        self._is_repeated = source != "body" and _is_repeated(field.field_info.annotation)
        self._is_text = source != "body" and not self._is_repeated
        self.default = _ABSENT if field.field_info.is_required() else field.default
        # One that could be changed is copied for each request.
        self.has_fixed_default = self.default is not _ABSENT and isinstance(self.default, Hashable)

    def checked(self, given: Any) -> Any:
        if given is not _ABSENT:
            value, mistakes = self._field.validate(given, loc=self._place, as_string=self._is_text)
            if mistakes:
                raise RequestValidationError(mistakes)
            return value
        if self.default is _ABSENT:
            missing = {"type": "missing", "loc": self._place, "msg": "Field required"}
            raise RequestValidationError([missing])
        return deepcopy(self.default)

    def taken_from(self, texts: QueryParams | Headers) -> Any:
        if self._is_repeated:
            return self.checked(texts.getlist(self.key) or _ABSENT)
        return self.checked(texts.get(self.key, _ABSENT))


class _Call:
    """A route's function, or one on which it depends."""

    def __init__(self, dependant: Dependant) -> None:
        self._function: Any = dependant.call
        self._needs = [(each.name, _Call(each)) for each in dependant.dependencies]
        self._path = [_Parameter(each, "path") for each in dependant.path_params]
        self._query = [_Parameter(each, "query") for each in dependant.query_params]
        headers = [_Parameter(each, "header") for each in dependant.header_params]
        self._headers = [(each, each.key.lower().encode()) for each in headers]
        self._body = [_Parameter(each, "body") for each in dependant.body_params]
        # Most requests give few of these, and asking Starlette for one that is absent is slow.
        optional = [each for each in (*self._query, *headers) if each.has_fixed_default]
        self._defaults = {each.name: each.default for each in optional}
        names = dependant.request_param_name, dependant.http_connection_param_name
        self._request_names = [name for name in names if name]

    async def __call__(self, request: Request, body: Any) -> Any:
        scope, arguments = request.scope, self._defaults.copy()
        for name in self._request_names:
            arguments[name] = request
        for name, need in self._needs:
            value = await need(request, body)
            if name:
                arguments[name] = value
        for each in self._path:
            arguments[each.name] = each.checked(scope["path_params"][each.key])
        if self._query:
            asked = request.query_params.keys() if scope["query_string"] else ()
            for each in self._query:
                if each.key in asked or not each.has_fixed_default:
                    arguments[each.name] = each.taken_from(request.query_params)
        if self._headers:
            sent = dict(scope["headers"])
            for each, key in self._headers:
                if key in sent or not each.has_fixed_default:
                    arguments[each.name] = each.taken_from(request.headers)
        for each in self._body:
            arguments[each.name] = each.checked(body)
        return await self._function(**arguments)


async def _whole_body(receive: Receive) -> bytes:
    pieces: list[bytes] = []
    while (message := await receive())["type"] == "http.request":
        pieces.append(message.get("body", b""))
        if not message.get("more_body"):
            return b"".join(pieces)
    raise ClientDisconnect


def _parsed(body: bytes, scope: Scope) -> Any:
    """Only if it says that it is JSON, which a form on another site cannot."""
    if not body:
        return _ABSENT
    media = (header(scope, b"content-type") or "").partition(";")[0].strip().lower()
    if media != _JSON and not (media.startswith("application/") and media.endswith("+json")):
        return body
    try:
        return json.loads(body)
    except json.JSONDecodeError as error:
        mistake = {"type": "json_invalid", "loc": ("body", error.pos), "ctx": {"error": error.msg}}
        raise RequestValidationError([mistake]) from None
    except (ValueError, RecursionError):
        raise HTTPException(400, "There was an error parsing the body") from None


async def _nothing() -> AsyncIterator[bytes]:
    yield b""


class _PlainRoute:
    """The ASGI application of a route that `_is_plain`."""

    def __init__(self, route: APIRoute) -> None:
        self._call, self._takes_body = _Call(route.dependant), route.body_field is not None
        self._result: Any = route.response_field

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        body = _parsed(await _whole_body(receive), scope) if self._takes_body else _ABSENT
        request = Request(scope, receive, send)
        result = await self._call(request, body)
        if not isinstance(result, Response):
            value, mistakes = self._result.validate(result, loc=("response",))
            if mistakes:
                raise ResponseValidationError(mistakes)
            result = Response(self._result.serialize_json(value), media_type=_JSON)
        elif scope["method"] == "HEAD" and isinstance(result, StreamingResponse):
            result.body_iterator = _nothing()
        await result(scope, receive, send)
