"""For commands that run on: a client of whichever node runs the home, which may be their own."""

import os
import signal
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import ExitStack
from typing import Any, Self

import trio

from ...base.errors import Unavailable
from ...base.tasks import background
from ..client import Client
from ..client.transport import AsyncTransport
from ..problems import NoNode
from .command import TAKE_OVER_SECONDS, Kith, Mode


class ReconnectingClient:
    """A client that outlives its node: it finds the next one in the home, or starts its own."""

    def __init__(self, kith: Kith) -> None:
        self._kith, self._stack, self._renewing = kith, ExitStack(), trio.Lock()
        self.client = self._open()

    def _open(self) -> Client:
        self._stack.close()
        return self._stack.enter_context(self._kith.holding(Mode.SERVE))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._stack.close()

    async def renew(self, failed: Client, error: Unavailable) -> None:
        """The node that it followed has stopped."""
        async with self._renewing:
            if self.client is failed:
                if not self._kith.attached:
                    raise error
                if (info := self._kith.home.node_info()) is None or info.token == failed.token:
                    await trio.sleep(TAKE_OVER_SECONDS)
                self.client = await trio.to_thread.run_sync(self._open)

    async def ask(self, token: str, method: str, path: str, body: object) -> Any:
        """Under another token. One that reached no node is made again."""
        client = self.client
        try:
            return await AsyncTransport(client.api, token).call(method, path, body)
        except NoNode as error:
            await self.renew(client, error)
        return await AsyncTransport(self.client.api, token).call(method, path, body)


def until_signalled(
    work: Callable[[], Awaitable[None]], tidy: Callable[[], None] | None = None
) -> None:
    """With `tidy`, the work reads stdin on a thread, which cannot be cancelled."""

    async def stop_on_signal(signals: AsyncIterator[int], scope: trio.CancelScope) -> None:
        await anext(signals)
        if tidy:
            tidy()
            os._exit(0)
        scope.cancel()

    async def main() -> None:
        with trio.open_signal_receiver(signal.SIGINT, signal.SIGTERM) as signals:
            async with background() as nursery:
                nursery.start_soon(stop_on_signal, signals, nursery.cancel_scope)
                await work()

    trio.run(main)
