"""Every route reads a request just as FastAPI would."""

import inspect
from types import SimpleNamespace

import httpx
from fastapi import Request, Response
from fastapi.middleware.asyncexitstack import AsyncExitStackMiddleware
from fastapi.routing import APIRoute

from kithmesh.api import Invalid
from kithmesh.api.http import app
from kithmesh.api.http.routing import Route
from kithmesh.api.shapes import PLACEHOLDER
from kithmesh.features import ALL_GROUPS

JSON = {"Content-Type": "application/json"}
HEADERS = {"Idempotency-Key": "k", "If-None-Match": "", "Last-Event-ID": "7"}
BODIES = [
    {"content": "{", "headers": JSON},
    {"content": b'"\xff"', "headers": JSON},
    {"content": "null", "headers": JSON},
    {"content": '{"name": "x"}', "headers": {"Content-Type": "Application/A+JSON; charset=utf-8"}},
    {"content": "{}", "headers": {"Content-Type": "text/plain"}},
]


def echoing(route):
    """The route, but with a function that only says what it was given."""

    async def echo(**given):
        plain = (each for each in given.items() if not isinstance(each[1], Request | Response))
        raise Invalid(repr(sorted(plain)))

    echo.__signature__ = inspect.signature(route.declaration.endpoint)
    declared = APIRoute(route.path, echo, methods=route.methods, response_model=dict)
    ours, theirs = (Route(route.path, route.methods, lambda: declared) for _ in range(2))
    theirs.app = AsyncExitStackMiddleware(declared.handle)
    return ours, theirs


def requests_to(route):
    yield {"headers": HEADERS}
    yield from BODIES if route.declaration.body_field else ()
    dependant = route.declaration.dependant
    if names := [
        p.alias for each in (dependant, *dependant.dependencies) for p in each.query_params
    ]:
        for values in (["1"], [""], ["desc", "-2"]):
            yield {"params": dict.fromkeys(names, values)}


async def test_each_is_given_the_same_arguments_or_names_the_same_mistake(monkeypatch):
    # Streams and WebSockets are FastAPI's own.
    routes = [r for r in app._routes(ALL_GROUPS) if r.methods and not r.declaration.is_sse_stream]
    node, clients = SimpleNamespace(groups=ALL_GROUPS), []
    for side in zip(*map(echoing, routes), strict=True):
        monkeypatch.setattr(app, "_routes", lambda _, side=side: side)
        transport = httpx.ASGITransport(app.create_app(node, "t"))
        clients.append(
            httpx.AsyncClient(transport=transport, headers={"Authorization": "Bearer t"})
        )
    for route in routes:
        (method,), url = route.methods, f"http://127.0.0.1/v1{PLACEHOLDER.sub('1', route.path)}"
        for request in requests_to(route):
            ours, theirs = [(await each.request(method, url, **request)).json() for each in clients]
            assert ours == theirs, (method, url, request)
