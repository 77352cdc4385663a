"""The web app's files and the API's manual, which hold no secret and need no token."""

from collections.abc import Sequence
from functools import cached_property
from pathlib import Path

from starlette.requests import HTTPConnection, Request
from starlette.responses import FileResponse, Response
from starlette.routing import Match, Route
from starlette.types import ASGIApp, Receive, Scope, Send

from ...base.errors import NotFound
from ..problems import Problem
from . import routing
from .access import NODE
from .errors import respond
from .origins import check_host, is_remote

_DIST = Path(__file__).parent.parent / "web" / "dist"
_POLICY = (
    "default-src 'none'; script-src 'self'; img-src 'self'; media-src 'self'; connect-src 'self'; "
    "manifest-src 'self'; frame-src 'self'; base-uri 'none'; form-action 'none'; "
)
_STRICT = "style-src 'self'; frame-ancestors 'none'"
# xterm.js writes style sheets, so it has a frame to itself.
_OF_THE_TERMINAL = "style-src 'self' 'unsafe-inline'; frame-ancestors 'self'"
_HEADERS = {
    "Cross-Origin-Opener-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-cache",
}
# Windows's own table may call a script plain text.
_TYPES = {
    ".html": "text/html",
    ".js": "text/javascript",
    ".css": "text/css",
    ".svg": "image/svg+xml",
    ".png": "image/png",
    ".webmanifest": "application/manifest+json",
}


async def _serve(request: Request) -> Response:
    check_host(request)
    name = request.scope["path"].removeprefix("/") or "index.html"
    if (file := _DIST / name) not in _DIST.rglob("*") or file.suffix not in _TYPES:
        raise NotFound("the web app has no such file: reload it, or install Kithmesh again")
    policy = _POLICY + (_OF_THE_TERMINAL if name == "terminal.html" else _STRICT)
    headers = _HEADERS | {"Content-Security-Policy": policy}
    return FileResponse(file, headers=headers, media_type=_TYPES[file.suffix])


async def _authority(request: Request) -> Response:
    if is_remote(request):
        # Imported only now, since a node that is only a store serves no phones.
        from ..remote import Remote

        if authority := request.scope[NODE].services[Remote].authority:
            return Response(authority.pem, media_type="application/x-x509-ca-cert")
    raise NotFound("this node has no authority of its own here")


_FILES = "/", "/icon.svg", "/app.webmanifest", "/worker.js", "/terminal.html", "/assets/{name}"
_ROUTES = [Route(path, _serve) for path in (*_FILES, "/icons/{name}")]
_ROUTES.append(Route("/authority.crt", _authority))


class Pages:
    """An ASGI application for every path outside the API."""

    def __init__(self, api: Sequence[routing.Route], *, has_web_app: bool) -> None:
        self._api, self._routes = api, _ROUTES if has_web_app else []

    @cached_property
    def _manual(self) -> ASGIApp:
        from .document import manual_of

        return manual_of(self._api)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        for route in self._routes:
            if route.matches(scope)[0] is not Match.NONE:
                # A route that knows of an application raises its 405, and does not send it.
                return await route.handle({**scope, "app": self}, receive, send)
        # Other machines have no need of the manual.
        if is_remote(HTTPConnection(scope)):
            missing = Problem.of_status(404, "there is no such page")
            return await respond(missing)(scope, receive, send)
        return await self._manual(scope, receive, send)
