"""The kiosk's one page. It has no script, and all that it is given of the node is `issue`."""

import hashlib
import hmac
from base64 import b64encode
from collections.abc import Awaitable, Callable
from html import escape

import segno
from starlette.datastructures import Headers
from starlette.responses import HTMLResponse, PlainTextResponse, Response
from starlette.types import Receive, Scope, Send

from ...base.errors import Forbidden, KithError
from .kiosk import Opening, TooSoon

# Then the screen is cleared, so that a code is not left for the next passer-by.
_SHOWN_SECONDS = 60
_STYLE = """
body { font: 1.25rem/1.4 system-ui, sans-serif; margin: 1.5rem auto; padding: 0 1rem;
  max-width: 44rem; text-align: center; color: #111; background: #fff }
h1 { margin: .5rem; overflow-wrap: anywhere }
svg { width: min(90vw, 60vh) }
button { font: inherit; padding: 1rem 2.5rem; border: 0; border-radius: .5rem;
  color: #fff; background: #14532d; cursor: pointer }
#link { font-size: .7rem; overflow-wrap: anywhere; user-select: all }
"""
_STYLE_HASH = b64encode(hashlib.sha256(_STYLE.encode()).digest()).decode()
_HEADERS = {
    "Content-Security-Policy": f"default-src 'none'; style-src 'sha256-{_STYLE_HASH}'; "
    "form-action 'self'; frame-ancestors 'none'; base-uri 'none'",
    "Cache-Control": "no-store",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    # With `no-referrer`, a browser would post the form from the origin `null`.
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    # No request's body is read.
    "Connection": "close",
}
_BUTTON = '<form method="post"><button autofocus>Get an invite</button></form>'
_BACK = '<p><a href="">Done</a></p>'


class KioskPage:
    """An ASGI app that answers only at the kiosk's secret path."""

    def __init__(
        self, opening: Opening, host: str | None, issue: Callable[[], Awaitable[str]]
    ) -> None:
        self._authority, self._path, self._issue = opening.authority, opening.path, issue
        self._title = escape(f"Join {host}" if host else "Join us on Kithmesh")
        seconds = opening.expires_in
        self._lasts = f"{seconds // 60} minutes" if seconds >= 120 else f"{seconds} s"

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "http":
            await (await self._answer(scope))(scope, receive, send)

    async def _answer(self, scope: Scope) -> Response:
        headers = Headers(scope=scope)
        # A name that was rebound to this address still comes as that name.
        if headers.get("host") != self._authority:
            return _refusal(421, "Open the address that `kith team kiosk` printed.")
        if not hmac.compare_digest(scope["raw_path"], self._path.encode()):
            return _refusal(404, "Open the address that `kith team kiosk` printed.")
        if scope["method"] in ("GET", "HEAD"):
            return self._page(200, _BUTTON, clears=False)
        if scope["method"] != "POST":
            return _refusal(405, "There is only the page and its button.", Allow="GET, HEAD, POST")
        if headers.get("origin") != f"http://{self._authority}":
            return _refusal(403, "Only the kiosk's own page can ask for an invite.")
        try:
            link = await self._issue()
            code = segno.make(link, error="l").svg_inline(
                omitsize=True, light="#fff", title="The invite as a QR code"
            )
        except (TooSoon, Forbidden) as error:
            status = 429 if isinstance(error, TooSoon) else 403
            return self._page(status, f"<p>{escape(str(error))}</p>{_BACK}")
        except (KithError, segno.DataOverflowError):
            # The cause may name the home's path, which is not for a visitor.
            return self._page(503, f"<p>No invite could be made. Ask the host.</p>{_BACK}")
        return self._page(
            200,
            f"{code}<p>Scan it, and give it to <code>kith add</code>. It is for one person, "
            f'within {self._lasts}.</p><p id="link">{escape(link)}</p>{_BACK}',
        )

    def _page(self, status: int, body: str, *, clears: bool = True) -> Response:
        refresh = f'<meta http-equiv="refresh" content="{_SHOWN_SECONDS};url={self._path}">'
        return HTMLResponse(
            '<!doctype html><html lang="en"><meta charset="utf-8">'
            '<meta name="viewport" content="width=device-width, initial-scale=1">'
            f"{refresh if clears else ''}<title>{self._title}</title><style>{_STYLE}</style>"
            f"<main><h1>{self._title}</h1>{body}</main></html>",
            status,
            _HEADERS,
        )


def _refusal(status: int, text: str, **headers: str) -> Response:
    return PlainTextResponse(text, status, _HEADERS | headers)
