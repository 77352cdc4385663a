"""Opening and closing the kiosk, and how many invites it may issue. A restart closes it."""

import ipaddress
import secrets
import socket
from collections import deque
from dataclasses import dataclass, field
from typing import Annotated

import trio
from pydantic import Field

from ...base.errors import Conflict, Forbidden, Invalid, Unavailable
from ...base.tasks import uninterrupted
from ...features.contract import HOST, OWNER, Feature, Service, background_task, operation
from ...features.core.audit import AuditTrail
from ...features.core.identity import Identity
from ...features.home.teams import (
    KIOSK_AT,
    KIOSK_INVITES,
    KIOSK_SECONDS,
    MAX_USES,
    KioskState,
    TeamLinks,
)
from ...store import Post, Store
from ...sync import Endpoint, bind

PER_MINUTE = 6
_LONGEST_SECONDS = 24 * 3600


class TooSoon(Unavailable):
    """Raised when the button was pressed too often."""


@dataclass
class Opening:
    """The kiosk while it is open: where it is, and what it may still issue."""

    authority: str
    limit: int
    expires_in: int
    path: str = field(default_factory=lambda: f"/{secrets.token_urlsafe(16)}")
    issued: int = 0
    recent: deque[float] = field(default_factory=lambda: deque(maxlen=PER_MINUTE))
    scope: trio.CancelScope = field(default_factory=trio.CancelScope)
    ended: trio.Event = field(default_factory=trio.Event)


def _bind(listen: str) -> tuple[socket.socket, str]:
    """The socket, and the one `Host` that browsers will send to it."""
    listening = bind(Endpoint.parse(listen))
    host, port = listening.getsockname()[:2]
    if ipaddress.ip_address(host).is_unspecified:
        listening.close()
        raise Invalid("a kiosk listens on one address: give the one that its screen will open")
    return listening, str(Endpoint(host, port)).removesuffix(":80")


class Kiosk(Service):
    """A web page on a port of its own, which issues an invite at the press of a button."""

    part = "kiosk"

    def __init__(
        self, store: Store, identity: Identity, links: TeamLinks, audit: AuditTrail
    ) -> None:
        self._store, self._identity, self._links, self._audit = store, identity, links, audit
        self._opening: Opening | None = None
        self._turn = trio.Lock()
        self._nursery: trio.Nursery

    @background_task()
    async def run(self, task_status: trio.TaskStatus[None] = trio.TASK_STATUS_IGNORED) -> None:
        async with trio.open_nursery() as self._nursery:
            task_status.started()
            await trio.sleep_forever()

    @operation("GET /kiosk", OWNER, id="get_kiosk")
    def get(self) -> KioskState:
        """Where the kiosk is, and how many invites it has issued."""
        if (now := self._opening) is None:
            return KioskState(url=None)
        url = f"http://{now.authority}{now.path}"
        return KioskState(url=url, issued=now.issued, limit=now.limit)

    @operation("POST /kiosk", HOST, id="open_kiosk", body="KioskOptions")
    async def open(
        self,
        *,
        at: Annotated[str, Field(description="HOST:PORT")] = KIOSK_AT,
        limit: Annotated[int, Field(description="Invites in all")] = KIOSK_INVITES,
        expires_in: Annotated[int, Field(description="Seconds that each lasts")] = KIOSK_SECONDS,
    ) -> KioskState:
        """Serve the kiosk's page on a port of its own, until it is closed or the node stops."""
        if not 0 < limit <= MAX_USES:
            raise Invalid(f"a kiosk issues 1 to {MAX_USES:,} invites")
        if not 0 < expires_in <= _LONGEST_SECONDS:
            raise Invalid("a kiosk's invite lasts from a second to a day")
        async with self._turn, uninterrupted():
            if self._opening:
                raise Conflict("a kiosk is open already: `kith team kiosk --close` closes it")
            listening, authority = _bind(at)
            with listening:
                await self._store.write(self._audit.post("team.kiosk.opened", detail=authority))
                opening = Opening(authority, limit, expires_in)
                await self._nursery.start(self._serve, opening, listening)
                self._opening = opening
        return self.get()

    @operation("DELETE /kiosk", HOST, id="close_kiosk")
    async def close(self) -> KioskState:
        """Close the kiosk, and revoke its unused invites."""
        async with self._turn, uninterrupted():
            noted: list[Post] = []
            if opening := self._opening:
                self._opening = None
                opening.scope.cancel()
                await opening.ended.wait()
                noted.append(self._audit.post("team.kiosk.closed", detail=opening.authority))
            await self._links.revoke_kiosks(*noted)
        return self.get()

    async def _serve(
        self, opening: Opening, listening: socket.socket, task_status: trio.TaskStatus[None]
    ) -> None:
        # Imported only now, since a node that serves no HTTP has no need of the web framework.
        from ..http.server import serve_app
        from .page import KioskPage

        page = KioskPage(opening, self._identity.get().name, lambda: self._issue(opening))
        try:
            with opening.scope:
                await serve_app(page, listening, task_status=task_status)
        finally:
            opening.ended.set()

    async def _issue(self, opening: Opening) -> str:
        if opening.issued >= opening.limit:
            raise Forbidden("This kiosk has issued all its invites. Ask its host.")
        now, recent = trio.current_time(), opening.recent
        if len(recent) == PER_MINUTE and now - recent[0] < 60:
            raise TooSoon("Too many invites were asked for. Try again in a minute.")
        # Counted before the write, so that presses at one moment cannot all pass.
        recent.append(now)
        opening.issued += 1
        made = await self._links.create_for_kiosk(opening.expires_in)
        return made.link


FEATURE = Feature("kiosk", services=[Kiosk], tag="teams")
