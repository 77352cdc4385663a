"""The features of one home, wired together."""

from collections.abc import Sequence

import trio

from ..features.contacts import Access, Contacts
from ..features.identity import Identity
from ..features.logs import RawLogs
from ..features.messages import Messages
from ..features.network import Bundles, Network, PeerStatus
from ..features.news import News
from ..features.pages import Value
from ..features.presence import Presence
from ..features.queries import Projections
from ..features.reactors import Reactors
from ..features.streams import Streams
from ..store import Store
from .apps import App
from .home import NodeInfo


class Progress(Value):
    name: str
    done: int
    total: int


class Status(Value):
    address: str
    endpoints: list[str]
    paused: bool
    peers: list[PeerStatus]
    settled: bool  # every stored entry is in the views, and all that follows from it is done
    lag: int  # entries stored and not yet in the views
    waiting: int  # entries that came before their key, certificate or payload
    skipped: int  # entries that can never be used
    forked: list[str]
    retired: bool  # this device's key can sign no more: restart the node
    requests_full: bool  # strangers are being turned away
    jobs: list[Progress]
    cursor: str  # where the event stream stands
    opened_cursor: str  # where it stood when the node started


class Node:
    """Get one from `open_node`."""

    def __init__(self, store: Store, endpoints: Sequence[str], app: App) -> None:
        self.store = store
        self.address = store.me
        self.info: NodeInfo | None = None  # set while the HTTP API is served
        self.news = News(store)
        self.identity = Identity(store, endpoints)
        self.contacts = Contacts(store, self.identity, self.news)
        self.messages = Messages(store, self.contacts, self.news)
        self.logs = RawLogs(store, self.contacts, self.news)
        self._access = access = Access(store, self.identity, self.contacts)
        self.network = Network(store, self.contacts, access)
        self.bundles = Bundles(store, self.contacts, access, self.network)
        self.presence = Presence(store, self.contacts, self.network.online)
        self.streams = Streams(store, self.contacts, self.messages, self.news)
        self.projections = Projections(store, self.contacts, self.messages, app.projections)
        self.reactors = Reactors(store, self.contacts, self.messages, app.reactors, self)

    async def run(self, task_status: trio.TaskStatus[None] = trio.TASK_STATUS_IGNORED) -> None:
        """All but the network."""
        async with trio.open_nursery() as nursery:
            await nursery.start(self.store.run)
            nursery.start_soon(self.reactors.run)
            task_status.started()

    def status(self) -> Status:
        store = self.store
        jobs = [*store.jobs, *self.projections.jobs()]
        waiting, skipped = store.engine.unused()
        return Status(
            address=self.address,
            endpoints=list(self.identity.endpoints),
            paused=self.network.paused,
            peers=self.network.peers(),
            settled=store.settled,
            lag=store.engine.lag,
            waiting=waiting,
            skipped=skipped,
            forked=self.logs.forked(),
            retired=store.logs.is_closed(store.logs.own),
            requests_full=self._access.is_full,
            jobs=[Progress(name=job.name, done=job.done, total=job.total) for job in jobs],
            cursor=self.news.cursor,
            opened_cursor=self.news.opened,
        )
