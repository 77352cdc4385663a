"""The web app's files, which hold no secret."""

from pathlib import Path

from starlette.requests import Request
from starlette.responses import FileResponse, Response
from starlette.routing import Match, Route
from starlette.types import ASGIApp, Receive, Scope, Send

from ...base.errors import NotFound
from ..problems import Problem
from .guards import respond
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

        if authority := request.app.state.node.services[Remote].authority:
            return Response(authority.pem, media_type="application/x-x509-ca-cert")
    raise NotFound("this node has no authority of its own here")


_FILES = "/", "/icon.svg", "/app.webmanifest", "/worker.js", "/terminal.html", "/assets/{name}"
routes = [Route(path, _serve) for path in (*_FILES, "/icons/{name}")]
routes.append(Route("/authority.crt", _authority))


def only_the_app(app: ASGIApp) -> ASGIApp:
    """For other machines, which have no need of the API's own pages."""

    async def serve(scope: Scope, receive: Receive, send: Send) -> None:
        if scope["path"].startswith("/v1/") or any(
            r.matches(scope)[0] is Match.FULL for r in routes
        ):
            return await app(scope, receive, send)
        return await respond(Problem.of_status(404, "there is no such page"))(scope, receive, send)

    return serve
