"""The bridge's port, which opens, moves and closes while the node runs."""

import socket
from functools import partial

import trio

from ...base.tasks import persisting
from ...features.agents.agents import AgentEngines
from ...features.contract import Activity, Service, Setup, Supervisor, background_task, provides
from ...sync import Endpoint, bind
from ..node import Node


class Listener(Service):
    """Serves the bridge wherever the agents' engines say."""

    def __init__(self, setup: Setup, supervisor: Supervisor) -> None:
        self._supervisor = supervisor
        self._node: Node = setup.node
        self._nursery: trio.Nursery | None = None
        self._port: int | None = None
        self._url: str | None = None
        self._scope = trio.CancelScope()

    @background_task(Activity.LISTENING)
    async def _run(self, task_status: trio.TaskStatus[None]) -> None:
        async with trio.open_nursery() as self._nursery:
            task_status.started()
            await trio.sleep_forever()

    @provides(AgentEngines.listen)
    def _listen(self, port: int | None) -> str | None:
        """Listen on this port and no other. If it is busy, the old one stays."""
        if self._nursery and port != self._port:
            listening = None if port is None else bind(Endpoint("127.0.0.1", port))
            self._scope.cancel()
            self._port, self._scope = port, trio.CancelScope()
            self._url = listening and f"http://{Endpoint(*listening.getsockname())}"
            if listening:
                self._nursery.start_soon(self._serve, listening, self._scope)
        return self._url

    async def _serve(self, listening: socket.socket, scope: trio.CancelScope) -> None:
        with listening, scope:
            # Imported only now, since most nodes have no bridge.
            from ..http.server import serve_app
            from .routes import create_bridge

            report = self._supervisor.reporter("bridge", self._serve)
            await persisting(partial(serve_app, create_bridge(self._node), listening), report)
