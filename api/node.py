"""A running node: its features' operations, by part."""

from collections.abc import AsyncGenerator, AsyncIterator, Sequence
from contextlib import asynccontextmanager
from socket import socket
from types import SimpleNamespace
from typing import TYPE_CHECKING

from ..base.errors import Unavailable
from ..base.tasks import background
from ..features import ALL_GROUPS
from ..features.contract import Activity, Services, Setup, operations_of
from ..features.data.status import Status, StatusReport
from ..store import Store
from ..store.backup import back_up
from .address import NodeInfo
from .apps import App
from .catalogue import features_of
from .home import Home
from .problems import OnlyAStore
from .sessions import Sessions

if TYPE_CHECKING:
    from .generated.node import Parts
else:
    Parts = object

_NOTHING_MORE = Activity(0)


class Node(Parts):
    """One home's node, which `open_node` or `open_store` gives. docs/python.md lists its parts."""

    def __init__(
        self,
        store: Store,
        home: Home,
        app: App,
        groups: Sequence[str] = ALL_GROUPS,
        activities: Activity = _NOTHING_MORE,
        endpoints: Sequence[str] = (),
        listening: socket | None = None,
    ) -> None:
        self.store, self.address, self.groups = store, store.me, groups
        self.info: NodeInfo | None = None  # set while the HTTP API is served
        self._home, self.sessions = home, Sessions(home.path)
        code = app.projections, app.reactors, app.tools
        setup = Setup(groups, activities, endpoints, listening, home.owner_if_here, *code, self)
        # For the HTTP layer and for tests. Nothing but operations is promised to stay.
        self.services = Services(features_of(groups), store, setup)
        for service in self.services:
            for each in operations_of(service.__class__):
                part = vars(self).setdefault(service.part, SimpleNamespace())
                setattr(part, each.name, getattr(service, each.name))

    if not TYPE_CHECKING:

        def __getattr__(self, name):
            is_whole = vars(self).get("groups", ALL_GROUPS) == ALL_GROUPS
            hint = "" if is_whole else ": it runs only the store, and `open_node` runs the rest"
            raise AttributeError(f"this node has no part called {name!r}{hint}")

    @asynccontextmanager
    async def running(self) -> AsyncGenerator[None]:
        """Run the store and the features' tasks for the length of the block."""
        async with background() as nursery:
            await self.services.start(nursery)
            yield

    def status(self) -> Status:
        """Peers, the progress of sync and of long jobs, and whatever is wrong."""
        return self.services[StatusReport].get()

    def login(self) -> str:
        """A link that signs one browser in. Its code is in the fragment, which is never sent."""
        if not self.info:
            raise Unavailable("this node serves no HTTP: open it with `api`")
        if self.groups != ALL_GROUPS:
            raise OnlyAStore("this node runs only the store: `kith up` serves the web app too")
        return f"{self.info.api}/#/login/{self.sessions.new_code()}"

    def phrase(self) -> str | None:
        """The recovery phrase, if this device has the owner key."""
        owner = self._home.owner_if_here()
        return owner and owner.phrase

    def back_up(self) -> AsyncIterator[bytes]:
        """The pieces of a file that `restore` reads, given the recovery phrase."""
        return back_up(self.store)
