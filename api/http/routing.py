"""Finding a request's route, and admitting its sender. Every route is reached only from here."""

import re
from collections.abc import Callable, Collection, Iterable
from functools import cached_property
from typing import Any

from fastapi import APIRouter
from fastapi.routing import APIRoute, APIWebSocketRoute
from starlette.datastructures import URL
from starlette.exceptions import HTTPException
from starlette.responses import RedirectResponse
from starlette.routing import compile_path
from starlette.types import ASGIApp, Receive, Scope, Send

from ...features.contract import Callers
from .access import WHO, admit, callers_of
from .calling import application_of

PREFIX = "/v1"

Declaration = APIRoute | APIWebSocketRoute


class Route:
    """A path and its methods, of which a WebSocket has none.

    FastAPI takes milliseconds to declare a route, so that is left until the route is first used.
    """

    def __init__(
        self, path: str, methods: Collection[str], declare: Callable[[], Declaration]
    ) -> None:
        self.path, self.methods, self._declare = path, methods, declare

    @cached_property
    def declaration(self) -> Declaration:
        return self._declare()

    @cached_property
    def callers(self) -> Callers:
        return callers_of(self.declaration)

    @cached_property
    def app(self) -> ASGIApp:
        return application_of(self.declaration)

    @cached_property
    def _pattern(self) -> re.Pattern[str]:
        return compile_path(PREFIX + self.path)[0]

    def parameters_in(self, path: str) -> dict[str, str] | None:
        """As text, which their annotations convert. None if the path is not this route's."""
        match = self._pattern.match(path)
        return match.groupdict() if match else None


def routes_in(router: APIRouter) -> list[Route]:
    declared: list[Any] = router.routes
    return [Route(r.path, getattr(r, "methods", ()), lambda r=r: r) for r in declared]


def _section(path: str) -> str:
    return path[len(PREFIX) + 1 :].partition("/")[0]


class Routes:
    """An ASGI application, in which the first route that fits a request answers it."""

    def __init__(self, routes: Iterable[Route]) -> None:
        # By the first segment of the path, and then by method, which is None for a WebSocket.
        self._sections: dict[str, dict[str | None, list[Route]]] = {}
        for route in routes:
            if "{" in (section := _section(PREFIX + route.path)):
                raise TypeError(f"the path {route.path} must begin with a fixed segment")
            methods = {*route.methods, *(["HEAD"] if "GET" in route.methods else ())}
            for method in methods or [None]:
                self._sections.setdefault(section, {}).setdefault(method, []).append(route)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        path = scope["path"]
        for route in self._sections.get(_section(path), {}).get(scope.get("method"), ()):
            if (parameters := route.parameters_in(path)) is not None:
                admit(scope[WHO].role, route.callers)
                scope["path_params"] = parameters
                return await route.app(scope, receive, send)
        if scope["type"] == "websocket":
            return await send({"type": "websocket.close"})
        if allowed := self._methods_at(path):
            raise HTTPException(405, headers={"Allow": ", ".join(allowed)})
        if self._methods_at(other := path.rstrip("/") if path.endswith("/") else f"{path}/"):
            return await RedirectResponse(URL(scope={**scope, "path": other}))(scope, receive, send)
        raise HTTPException(404)

    def _methods_at(self, path: str) -> list[str]:
        return sorted(
            method
            for method, routes in self._sections.get(_section(path), {}).items()
            if method and any(each.parameters_in(path) is not None for each in routes)
        )
