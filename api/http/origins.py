"""Whether a browser's request comes from the app, and which session it claims."""

import ipaddress
from contextlib import suppress
from urllib.parse import urlsplit

from starlette.requests import HTTPConnection
from starlette.types import Scope

from ...base.errors import Forbidden


def header(scope: Scope, name: bytes) -> str | None:
    """As Starlette's `headers.get`, which is several times slower."""
    for key, value in scope["headers"]:
        if key == name:
            return value.decode("latin-1")
    return None


def is_remote(request: HTTPConnection) -> bool:
    """Only the listener for phones has TLS, and no header changes this."""
    return request.scope["scheme"] in ("https", "wss")


def own_origin(request: HTTPConnection) -> str:
    return f"{'https' if is_remote(request) else 'http'}://{request.headers.get('host')}"


def check_host(request: HTTPConnection) -> None:
    """Another site can have its own name resolve to here. Over TLS, the certificate stops that."""
    if is_remote(request):
        return
    with suppress(ValueError):
        host = urlsplit(f"//{request.headers.get('host', '')}").hostname or ""
        if host == "localhost" or ipaddress.ip_address(host).is_loopback:
            return
    raise Forbidden("the app is served only under a loopback address: run `kith open`")


def check_origin(request: HTTPConnection) -> None:
    """A browser names the origin in every request that may change something."""
    check_host(request)
    own = own_origin(request)
    origin = request.headers.get(
        "origin", own if request.scope.get("method") in ("GET", "HEAD") else ""
    )
    site = request.headers.get("sec-fetch-site", "none")
    if origin != own or site not in ("same-origin", "none"):
        raise Forbidden("that request came from another site")


def port_of(request: HTTPConnection) -> int:
    return request.scope["server"][1]


def cookie_name(request: HTTPConnection) -> str:
    """Each node on a machine has its own."""
    return f"kith-{port_of(request)}"


def credentials(request: HTTPConnection) -> tuple[str, str]:
    key = request.headers.get("kith-session") or request.query_params.get("session", "")
    return request.cookies.get(cookie_name(request), ""), key
