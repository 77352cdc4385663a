"""What every request passes before it reaches a route."""

import hmac
from collections.abc import Callable
from functools import cached_property, partial
from typing import TYPE_CHECKING

from starlette.requests import HTTPConnection
from starlette.responses import Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from ...base.signal import Signal
from ...base.tasks import background
from ...features.contract import AGENT, HOST, MEMBER, PHONE, Callers, Visitor
from ...features.core.delivery import current_task
from ..address import TASK_HEADER
from ..node import Node
from ..problems import REVOKED, Problem
from .access import WHO, Who
from .errors import respond
from .origins import check_origin, credentials, header, is_remote

if TYPE_CHECKING:
    from ...features.agents.agents import AgentView
    from ...features.home.phones import Phones


_HOST = Who(HOST, visitor=Visitor())
_SIGNING_IN = "POST", "/v1/session"
_TASK = TASK_HEADER.lower().encode()


def bearer(scope: Scope) -> str:
    scheme, _, token = (header(scope, b"authorization") or "").partition(" ")
    return token.strip() if scheme.lower() == "bearer" else ""


class Identify:
    """Finds out who sent a request, in front of the routes, so that no stranger's body is read."""

    def __init__(self, app: ASGIApp, node: Node, token: str) -> None:
        self._app, self._node, self._token = app, node, token.encode()

    @cached_property
    def _phones(self) -> "Phones":
        """Asked for only on the listener for phones, which a node that is only a store lacks."""
        from ...features.home.phones import Phones

        return self._node.services[Phones]

    def _agent(self, token: str) -> "AgentView | None":
        if "agents" not in self._node.groups:
            return None
        from ...features.agents.agents import Agents

        return self._node.services[Agents].acting(token)

    def _who(self, request: HTTPConnection, token: str) -> Who | None:
        """Other machines get in only as paired phones, whatever token they have come by."""
        if (request.scope.get("method"), request.scope["path"]) == _SIGNING_IN:
            return Who(Callers.NOBODY)
        if is_remote(request):
            if not (visitor := self._phones.visitor(" ".join(credentials(request)))):
                return None
            check_origin(request)
            return Who(PHONE if visitor.is_owner else MEMBER, visitor=visitor)
        if token:
            if hmac.compare_digest(token.encode(), self._token):
                return _HOST
            agent = self._agent(token)
            return None if agent is None else Who(AGENT, agent)
        if not self._node.sessions.has(*credentials(request)):
            return None
        check_origin(request)
        return _HOST

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request, token = HTTPConnection(scope), bearer(scope)
        who = scope[WHO] = self._who(request, token)
        if who is None:
            return await self._unknown(request)(scope, receive, send)
        current_task.set(header(scope, _TASK))
        if who.visitor and (phone := who.visitor.phone):
            is_valid = partial(self._phones.has, phone)
            return await self._while(is_valid, self._phones.changed, request, receive, send)
        if who is _HOST and not token:
            is_valid = partial(self._node.sessions.has, *credentials(request))
            return await self._while(is_valid, self._node.sessions.changed, request, receive, send)
        return await self._app(scope, receive, send)

    async def _while(
        self,
        is_valid: Callable[[], bool],
        changed: Signal,
        request: HTTPConnection,
        receive: Receive,
        send: Send,
    ) -> None:
        """A stream or a wait ends with the session that opened it."""
        has_begun = False

        async def noting(message: Message) -> None:
            nonlocal has_begun
            has_begun = True
            await send(message)

        async def watch() -> None:
            await changed.until(lambda: not is_valid())
            nursery.cancel_scope.cancel()

        # A DELETE may be what ends the session, and holds nothing open.
        if request.scope.get("method") == "DELETE":
            return await self._app(request.scope, receive, send)
        async with background() as nursery:
            nursery.start_soon(watch)
            return await self._app(request.scope, receive, noting)
        if not has_begun:
            await self._unknown(request)(request.scope, receive, send)
        return None

    def _unknown(self, request: HTTPConnection) -> Response:
        detail = "send `Authorization: Bearer TOKEN` with the token in the home's node.json"
        problem = Problem.of_status(
            401, "this phone is not paired" if is_remote(request) else detail
        )
        if is_remote(request) and self._phones.is_revoked(" ".join(credentials(request))):
            problem = problem.model_copy(update={"type": REVOKED})
        return respond(problem, {"WWW-Authenticate": "Bearer"})
