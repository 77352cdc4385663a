"""Getting a client of the home's node: the one that is running, or one on a thread of our own."""

import logging
import threading
import time
from collections.abc import Generator, Sequence
from concurrent.futures import Future
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from pathlib import Path

import trio

from ...base.errors import StoreFailed, Unavailable
from ...base.files import Busy
from ...features import ALL_GROUPS, STORE_GROUPS
from ..address import NodeInfo
from ..apps import App
from ..client import Client
from ..home import Home
from ..problems import OnlyAStore
from ..running import BUSY_SECONDS, DEFAULT_API, POLL_SECONDS, run_node
from .command import Mode


@contextmanager
def reach(
    path: Path, app: App | None, mode: Mode, listen: str | None
) -> Generator[tuple[Client, bool]]:
    """The client, and whether its node was running already."""
    home, deadline = Home(path), time.monotonic() + BUSY_SECONDS
    with ExitStack() as stack:
        while True:
            with suppress(Unavailable):
                found = stack.enter_context(Client(home.path)), True
                break
            try:
                stack.enter_context(home.owned())
            except Busy:
                if time.monotonic() > deadline:
                    raise
                time.sleep(POLL_SECONDS)
            else:
                info = stack.enter_context(_whole_or_store(home, app or App(), mode, listen))
                found = stack.enter_context(Client(api=info.api, token=info.token)), False
                break
        yield found


@contextmanager
def _whole_or_store(home: Home, app: App, mode: Mode, listen: str | None) -> Generator[NodeInfo]:
    """On a full disk, a home that was only a store has no room for the whole node's views."""
    with ExitStack() as stack:
        start = partial(_own_node, home, app, mode, listen)
        try:
            info, failure = stack.enter_context(start(ALL_GROUPS)), None
        except StoreFailed as error:
            if mode is not Mode.OFFLINE:
                raise
            info, failure = stack.enter_context(start(STORE_GROUPS)), error
        try:
            yield info
        except OnlyAStore as error:
            raise failure or error from None


@contextmanager
def _own_node(
    home: Home, app: App, mode: Mode, listen: str | None, groups: Sequence[str]
) -> Generator[NodeInfo]:
    ready, ended = Future[NodeInfo](), Future[None]()
    stop = threading.Event()
    if mode is not Mode.SERVE:
        # What goes wrong in the background is for a running node to say. A command says one line.
        for name in ("kithmesh.store", "kithmesh.sync"):
            logging.getLogger(name).disabled = True

    async def run() -> None:
        serve, dial = mode is Mode.SERVE, mode is not Mode.OFFLINE
        async with run_node(
            home, app, listen, None, DEFAULT_API, serve=serve, dial=dial, groups=groups
        ) as node:
            assert node.info
            ready.set_result(node.info)
            await trio.to_thread.run_sync(stop.wait, abandon_on_cancel=True)
            if mode is Mode.DIAL:
                await node.mailboxes.sync()

    def main() -> None:
        try:
            ended.set_result(trio.run(run))
        except BaseException as error:
            ended.set_exception(error)
            if not ready.done():
                ready.set_exception(error)

    threading.Thread(target=main, name="node", daemon=True).start()
    try:
        info = ready.result()
        if mode is Mode.SERVE:
            home.publish(info)
        yield info
    finally:
        stop.set()
        home.withdraw()
        ended.result()
