"""Opening a home, and running its node."""

import ipaddress
import logging
import os
import secrets
import socket
from collections.abc import AsyncGenerator, Callable, Sequence
from contextlib import (
    AbstractAsyncContextManager,
    AsyncExitStack,
    ExitStack,
    asynccontextmanager,
    closing,
    suppress,
)
from typing import TYPE_CHECKING, ParamSpec

import trio

from ..base.errors import Conflict, Invalid, Unavailable
from ..base.files import Busy
from ..base.tasks import background
from ..crypto import to_did
from ..features import ALL_GROUPS, STORE_GROUPS
from ..features.contract import Activity
from ..features.data.queries import Projection
from ..features.data.reactors import Reactor
from ..store import Store
from ..store.database import FileDamaged
from ..store.succession import NO_OWNER_KEY
from ..sync import Endpoint, bind
from . import listening
from .address import NodeInfo
from .apps import App
from .home import Home
from .http.serving import serve_http
from .node import Node
from .placement import is_brought, note_place
from .sessions import Sessions
from .staging import move_in

if TYPE_CHECKING:
    from ..features.agents.tasks import Tool


DEFAULT_API = "127.0.0.1:0"
# A command that opened the home itself is done with it within seconds.
BUSY_SECONDS = 20
POLL_SECONDS = 0.05

P = ParamSpec("P")
logger = logging.getLogger("kithmesh")


def open_node(
    home: str | os.PathLike[str] | None = None,
    *,
    listen: str | None = None,
    advertise: Sequence[str] | None = None,
    api: str | None = DEFAULT_API,
    online: bool = True,
    projections: Sequence[Projection | type[Projection]] = (),
    reactors: Sequence[Reactor] = (),
    tools: Sequence["Tool"] = (),
) -> AbstractAsyncContextManager[Node]:
    """Run a home's node for the length of the block, making its identity if it has none.

    `api` is where to serve HTTP, through which `kith` and `Client` work beside this program; None
    serves none. With `online=False` the node neither listens nor dials.
    """
    app = App(projections, reactors, tools)
    return _open(ALL_GROUPS, Home(home), app, listen, advertise, api, online=online)


def open_store(
    home: str | os.PathLike[str] | None = None,
    *,
    listen: str | None = None,
    advertise: Sequence[str] | None = None,
    api: str | None = DEFAULT_API,
    online: bool = True,
    projections: Sequence[Projection | type[Projection]] = (),
    reactors: Sequence[Reactor] = (),
    tools: Sequence["Tool"] = (),
) -> AbstractAsyncContextManager[Node]:
    """As `open_node`, but with no chat, vault, publishing, agents or household."""
    if tools:
        raise Invalid("a node that is only a store runs no tools: open the whole node for those")
    app = App(projections, reactors)
    return _open(STORE_GROUPS, Home(home), app, listen, advertise, api, online=online)


@asynccontextmanager
async def _open(
    groups: Sequence[str],
    home: Home,
    app: App,
    listen: str | None,
    advertise: Sequence[str] | None,
    api: str | None,
    *,
    online: bool,
) -> AsyncGenerator[Node]:
    with ExitStack() as stack:
        await own(home, stack)
        async with run_node(
            home, app, listen, advertise, api, serve=online, dial=online, stays=True, groups=groups
        ) as node:
            if node.info:
                home.publish(node.info)
            try:
                yield node
            finally:
                home.withdraw()


async def own(home: Home, stack: ExitStack) -> None:
    deadline, running = trio.current_time() + BUSY_SECONDS, None
    while True:
        try:
            stack.enter_context(home.owned())
            return move_in(home)
        except Busy:
            # Seen twice, node.json is a running node's, and not about to be cleared away.
            before, running = running, home.node_info()
            if (running and running == before) or trio.current_time() > deadline:
                raise
        await trio.sleep(POLL_SECONDS)


def _again_if_damaged(
    start: Callable[P, AbstractAsyncContextManager[Node]],
) -> Callable[P, AbstractAsyncContextManager[Node]]:
    """Views in which a start meets damage are made again when they are next opened."""

    @asynccontextmanager
    async def starting(*args: P.args, **kwargs: P.kwargs) -> AsyncGenerator[Node]:
        async with AsyncExitStack() as stack:
            try:
                node = await stack.enter_async_context(start(*args, **kwargs))
            except FileDamaged:
                node = await stack.enter_async_context(start(*args, **kwargs))
            yield node

    return starting


@_again_if_damaged
@asynccontextmanager
async def run_node(
    home: Home,
    app: App,
    listen: str | None = None,
    advertise: Sequence[str] | None = None,
    api: str | None = None,
    *,
    serve: bool,
    dial: bool,
    stays: bool = False,
    groups: Sequence[str] = ALL_GROUPS,
) -> AsyncGenerator[Node]:
    """The caller owns the home. Ports are bound first, so that a busy one changes nothing."""
    with ExitStack() as stack:
        usual = Sessions(home.path).port if api and serve else None
        http = stack.enter_context(bind_locally(api, usual)) if api else None
        settings, peers = listening.choose(
            home.settings(), listen, advertise, serve=serve, may_move=is_brought(home)
        )
        if peers:
            stack.enter_context(peers)
        store = stack.enter_context(closing(open_home(home, online=dial)))
        home.save(settings)
        activities = Activity.ONLINE | Activity.DIALLING if dial else Activity(0)
        activities |= Activity.LISTENING | Activity.SERVING if serve else Activity(0)
        activities |= Activity.LASTING if serve or stays else Activity(0)
        node = Node(store, home, app, groups, activities, listening.endpoints(settings), peers)
        async with node.running(), background() as nursery:
            if http:
                url = f"http://{Endpoint(*http.getsockname()[:2])}"
                token = secrets.token_urlsafe(32)
                await nursery.start(serve_http, node, token, http, serve)
                node.info = NodeInfo(
                    api=url, token=token, listen=settings.listen or "", pid=os.getpid()
                )
            yield node


def bind_locally(api: str, usual: int | None = None) -> socket.socket:
    """Port 0 is the `usual` one if that is free, so that an open web app carries on."""
    endpoint = Endpoint.parse(api)
    host = "127.0.0.1" if endpoint.host == "localhost" else endpoint.host
    with suppress(ValueError):
        if ipaddress.ip_address(host).is_loopback:
            with suppress(Unavailable):
                if usual and not endpoint.port:
                    return bind(Endpoint(host, usual))
            return bind(Endpoint(host, endpoint.port))
    raise Invalid(f"HTTP is served only on loopback: use 127.0.0.1:{endpoint.port}")


def open_home(home: Home, *, online: bool = False) -> Store:
    """Under a device key that is sure never to have signed anything that this home lacks.

    A copy that goes `online` beside its original leaves the key to that.
    """
    is_new, device = not home.exists, home.device()
    store = Store(home.path, device, home.make_heir)
    place = note_place(home, device, store.logs)
    is_twin = online and place.original_runs(device)
    if is_twin or not (is_new or store.logs.own in store.logs.latest):
        store.close()
        why = "is a copy of one that is running" if is_twin else "lacks its own log"
        if (heir := home.make_heir(device)) is None:
            stop = f"this home {why}: stop the node in {place.original}, or link a new home"
            raise Conflict(stop if is_twin else NO_OWNER_KEY)
        logger.warning(
            "this home %s, so it goes on as the new device %s", why, to_did(heir.key.public)
        )
        store = Store(home.path, heir, home.make_heir)
    store.takeovers.place(place.brought, place.inherited, place.lost)
    return store
