"""Waiting for the node, with progress bars when a person is watching."""

import time
from collections.abc import Callable, Collection, Generator
from concurrent.futures import Future, wait
from contextlib import contextmanager, suppress
from threading import Thread
from typing import TYPE_CHECKING, ParamSpec, TypeVar

from rich.progress import (
    BarColumn,
    Progress,
    TaskID,
    TaskProgressColumn,
    TextColumn,
    TimeRemainingColumn,
)

from ...base.errors import Unavailable
from ...features.core.rooms import SCHEME
from ...features.data.status import Status
from ...features.network.connections import PeerStatus
from ..client import Client
from .command import Kith
from .render import short
from .terminal import console, one_line

if TYPE_CHECKING:
    from ...features.agents.tasks import Task

P = ParamSpec("P")
T = TypeVar("T")

WATCH_SECONDS = 0.25
_TICK_SECONDS = 0.1
_POLL_SECONDS = 0.02
_DELIVERY_SECONDS = 4
_SEARCH_SECONDS = 6  # more, while someone is being looked for
# Entries come live once no more than these few have been behind for so long.
_FEW, _LIVE_SECONDS = 64, 3
_QUIET_SECONDS = 0.5
_STALL_SECONDS = 15
# About a second of refusals: enough for a peer that is just starting.
_ATTEMPTS = 3
# Less than this is over before a bar could be read.
_LONG_SYNC = 2000
_TITLES = {
    "backup": "Backing up",
    "check": "Checking",
    "export": "Exporting",
    "import": "Importing",
    "verify": "Verifying",
    "rebuild": "Rebuilding",
    "index": "Indexing",
    "embed": "Embedding",
}


class Bars:
    """One bar for each long thing that a status tells of, on stderr and only on a terminal."""

    def __init__(self, progress: Progress) -> None:
        self._progress = progress
        self.visible = not progress.disable
        self._tasks: dict[str, TaskID] = {}
        self._most: dict[str, int] = {}

    def update(self, status: Status) -> None:
        now = {
            _TITLES.get(job.name, f"Building {job.name}"): (job.done, job.total)
            for job in status.jobs
        }
        left = {
            f"Syncing with {p.alias or short(p.address)}": p.to_send + p.to_receive
            for p in status.peers
        }
        if not now:
            left["Reading"] = status.lag
        self._most = {title: max(n, self._most.get(title, 0)) for title, n in left.items() if n}
        now |= {
            title: (most - left[title], most)
            for title, most in self._most.items()
            if most >= _LONG_SYNC
        }
        self.show(now)

    def show(self, now: dict[str, tuple[int, int]]) -> None:
        """By title, how much is done and how much there is."""
        for title in self._tasks.keys() - now.keys():
            self._progress.remove_task(self._tasks.pop(title))
        for title, (done, total) in now.items():
            if title not in self._tasks:
                self._tasks[title] = self._progress.add_task(one_line(title))
            self._progress.update(self._tasks[title], completed=done, total=total)
        # Only while there is a bar, so that an idle node leaves the terminal alone.
        if self._tasks:
            self._progress.start()
            self._progress.refresh()
        else:
            self._progress.stop()


@contextmanager
def bars() -> Generator[Bars]:
    progress = Progress(
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        TaskProgressColumn(),
        TimeRemainingColumn(),
        console=console(stderr=True),
        transient=True,
        auto_refresh=False,
        redirect_stdout=console().is_terminal,
        disable=not console(stderr=True).is_terminal,
    )
    try:
        yield Bars(progress)
    finally:
        progress.stop()


def with_progress(client: Client, work: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> T:
    """Do a long request while showing what the node says of it."""
    if not console(stderr=True).is_terminal:
        return work(*args, **kwargs)
    outcome = Future[T]()

    def run() -> None:
        try:
            outcome.set_result(work(*args, **kwargs))
        except BaseException as error:
            outcome.set_exception(error)

    # A daemon, so that Ctrl-C need not wait for it.
    Thread(target=run, daemon=True).start()
    with bars() as shown:
        while wait([outcome], _TICK_SECONDS).not_done:
            with suppress(Unavailable):
                shown.update(client.status())
    return outcome.result()


def _is_unreachable(peer: PeerStatus) -> bool:
    is_lost = not peer.endpoints or peer.failures >= _ATTEMPTS
    return is_lost and not peer.connected and not peer.searching


def wait_for_peer(
    client: Client, addresses: Collection[str], done: Callable[[Status], bool]
) -> Status:
    """Try briefly: until the condition holds, or these peers, or all, clearly cannot be reached."""
    deadline = (began := time.monotonic()) + _DELIVERY_SECONDS
    while True:
        status = client.status()
        peers = [peer for peer in status.peers if not addresses or peer.address in addresses]
        status = status.model_copy(update={"peers": peers})
        # Until it has settled, the node may yet find that it has someone to dial.
        unreachable = status.paused or (status.settled and all(map(_is_unreachable, peers)))
        if any(peer.searching for peer in peers):
            deadline = began + _DELIVERY_SECONDS + _SEARCH_SECONDS
        if done(status) or unreachable or time.monotonic() > deadline:
            return status
        time.sleep(_POLL_SECONDS)


def recipients(client: Client, to: str) -> list[str]:
    """Of a message: a peer, or a room's members."""
    return client.rooms.get(to).members if to.startswith(SCHEME) else [to]


def is_synced(status: Status) -> bool:
    return status.settled and all(peer.synced or _is_unreachable(peer) for peer in status.peers)


def flush(client: Client, *addresses: str) -> Status:
    """Try briefly to get all that is written to these peers, or to all."""
    return wait_for_peer(client, addresses, is_synced)


def flush_own_node(kith: Kith, *addresses: str) -> None:
    """Flush if the node stops with this command. One that goes on running syncs by itself."""
    if not kith.attached:
        flush(kith.client, *addresses)


def wait_for_sync(client: Client) -> Status:
    """Until nothing more is to be had from anyone who can be reached, or all comes live."""
    seen, since = None, time.monotonic()
    connected, live_since = None, since
    with bars() as shown:
        while True:
            status = client.status()
            shown.update(status)
            state = (
                status.cursor,
                status.lag,
                [(p.connected, p.to_send, p.to_receive) for p in status.peers],
            )
            if state != seen:
                seen, since = state, time.monotonic()
            backlog = status.lag + sum(p.to_send + p.to_receive for p in status.peers)
            if connected != (connected := [p.connected for p in status.peers]) or backlog > _FEW:
                live_since = time.monotonic()
            # A peer that keeps writing is never silent.
            if is_synced(status) and time.monotonic() - live_since > _LIVE_SECONDS:
                return status
            # A short silence may only mean that a peer is working out its answer.
            if status.paused or time.monotonic() - since > (
                _QUIET_SECONDS if is_synced(status) else _STALL_SECONDS
            ):
                return status
            time.sleep(_TICK_SECONDS)


def wait_for_task(client: Client, id: str, seconds: float, tell: Callable[[str], None]) -> "Task":
    """Until it ends or asks something. Its progress is told to a person who is watching."""
    deadline, task, said = time.monotonic() + seconds, client.tasks.get(id), None
    while not task.is_resting and (left := deadline - time.monotonic()) > 0:
        task = client.tasks.get(task.id, wait=min(left, 3600), version=task.version)
        now = "Waiting for their approval." if task.state == "waiting" else task.progress
        if now and now != said and console(stderr=True).is_terminal:
            tell(said := now)
    return task
