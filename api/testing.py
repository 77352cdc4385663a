"""Nodes for tests: real logs, keys and protocol, joined in memory and cut apart at will.

async with open_mesh("alice", "bob", projections=[Balances]) as mesh:
    alice, bob = mesh.nodes
    mesh.partition(alice)
    ...
    mesh.heal()
    await mesh.settle()
"""

import itertools
import tempfile
from collections.abc import AsyncGenerator, Iterable, Sequence
from contextlib import asynccontextmanager, closing, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, cast

import trio
import trio.testing

from ..base.errors import Invalid, KithError
from ..base.tasks import background
from ..crypto import SigningKey
from ..features import ALL_GROUPS, STORE_GROUPS
from ..features.contract import Activity
from ..features.core.contacts import Contacts
from ..features.core.files import Files
from ..features.core.peers import Peers
from ..features.data.queries import Projection
from ..features.data.reactors import Reactor, Reactors
from ..features.network.connections import Network
from ..sync import Connection, noise
from .apps import App
from .home import Home
from .joining import enrol
from .node import Node
from .running import open_home

if TYPE_CHECKING:
    from ..features.agents.tasks import Tool

Projections = Sequence[Projection | type[Projection]]

_POLL_SECONDS = 0.001


@dataclass
class _Member:
    node: Node
    app: App
    scope: trio.CancelScope
    stopped: trio.Event


class Mesh:
    """Nodes by name, which a test adds, restarts, cuts apart and waits for."""

    def __init__(self, nursery: trio.Nursery, directory: Path, app: App) -> None:
        self._nursery, self._directory, self._app = nursery, directory, app
        self._members: dict[str, _Member] = {}
        self._sides: dict[str, int] = {}
        self._wires: set[frozenset[str]] | None = None
        self._links: dict[tuple[str, str], trio.CancelScope] = {}

    def __getitem__(self, name: str) -> Node:
        return self._members[name].node

    @property
    def nodes(self) -> list[Node]:
        return [member.node for member in self._members.values()]

    def _name(self, node: Node | str) -> str:
        for name, member in self._members.items():
            if node in (name, member.node):
                return name
        raise Invalid(f"{node!r} is not a running node of this mesh")

    async def add(self, name: str, *, contact: bool = True, store: bool = False) -> Node:
        """A node that is everyone's direct contact, under its name as an alias, or else a stranger.

        `bob/phone` is another device of `bob`, who must be there already. With `store`, the node
        runs only what `open_store` does.
        """
        owner, _, device = name.partition("/")
        if name in self._members or (device and owner not in self._members):
            raise Invalid(f"{name!r} is taken, or is a device of an owner who is not there yet")
        home = self._home(name)
        home.path.mkdir(mode=0o700)
        if device:
            link = await self[owner].devices.link()
            await enrol(home, link.link, device, partial(self._call, self[owner]))
        others = {other: member.node for other, member in self._members.items() if "/" not in other}
        node = await self._start(name, self._app, store=store)
        if contact and not device:
            for other, theirs in others.items():
                await node.contacts.add(theirs.identity.get().card, other)
                await theirs.contacts.add(node.identity.get().card, name)
        await self.settle()
        return node

    async def _call(self, called: Node, key: SigningKey, device: bytes, _: str) -> Connection:
        near, far = trio.testing.memory_stream_pair()
        self._nursery.start_soon(called.services[Peers].answer, far)
        return await noise.call(near, key, device)

    def _home(self, name: str) -> Home:
        return Home(self._directory / name.encode().hex())

    async def _start(self, name: str, app: App, *, store: bool) -> Node:
        async def run(task_status: trio.TaskStatus[Node]) -> None:
            with closing(open_home(self._home(name))) as opened, trio.CancelScope() as scope:
                # An endpoint that is never dialled, but that makes contacts want to.
                activities, endpoints = Activity.ONLINE | Activity.SERVING, ["mesh.invalid:1"]
                node = Node(opened, self._home(name), app, groups, activities, endpoints)
                async with node.running():
                    self._members[name] = _Member(node, app, scope, stopped)
                    node.services[Contacts].people_changed.all.append(self._connect)
                    task_status.started(node)
                    await trio.sleep_forever()
            stopped.set()

        stopped, groups = trio.Event(), STORE_GROUPS if store else ALL_GROUPS
        node = await self._nursery.start(run)
        self._connect()
        return cast("Node", node)

    async def restart(
        self,
        node: Node | str,
        *,
        projections: Projections | None = None,
        reactors: Sequence[Reactor] | None = None,
        tools: Sequence["Tool"] | None = None,
        store: bool | None = None,
    ) -> Node:
        """Stop a node and open its home again, perhaps with other code. Use the node returned.

        `store` says whether it is now only a store. By default it stays what it was.
        """
        name = self._name(node)
        old, side = self._members[name], self._sides.get(name, 0)
        self._sides[name] = -1
        self._cut()
        while any(name in pair for pair in self._links):  # noqa: ASYNC110
            await trio.sleep(_POLL_SECONDS)
        old.scope.cancel()
        await old.stopped.wait()
        app = App(
            old.app.projections if projections is None else projections,
            old.app.reactors if reactors is None else reactors,
            old.app.tools if tools is None else tools,
        )
        is_store = old.node.groups == STORE_GROUPS if store is None else store
        restarted = await self._start(name, app, store=is_store)
        self._sides[name] = side
        self._connect()
        return restarted

    def partition(self, *groups: Node | str | Iterable[Node | str]) -> None:
        """Only nodes of one group reach each other. Those not named form a group together."""
        listed = [[group] if isinstance(group, Node | str) else group for group in groups]
        self._sides = {
            self._name(node): side for side, group in enumerate(listed, 1) for node in group
        }
        self._cut()
        self._connect()

    def heal(self) -> None:
        self.partition()

    def wire(self, *pairs: tuple[Node | str, Node | str]) -> None:
        """Only these pairs ever connect, partitions or not. With none given, any two do again."""
        self._wires = {frozenset(map(self._name, pair)) for pair in pairs} or None
        self._cut()
        self._connect()

    def _reaches(self, one: str, other: str) -> bool:
        is_wired = self._wires is None or frozenset((one, other)) in self._wires
        return is_wired and self._sides.get(one, 0) == self._sides.get(other, 0) >= 0

    def _cut(self) -> None:
        for pair, scope in self._links.items():
            if not self._reaches(*pair):
                scope.cancel()

    def _connect(self) -> None:
        """Wherever one would dial the other, with none of a dialler's delays."""
        for pair in itertools.combinations(self._members, 2):
            if pair in self._links or not self._reaches(*pair):
                continue
            for caller, called in itertools.permutations(self[name] for name in pair):
                people, network = caller.services[Contacts].people, caller.services[Network]
                revoked = (called.address, called.store.logs.own) in people.revoked
                knows = called.address in network.dialled() and not revoked
                if knows and not (network.paused or called.services[Network].paused):
                    self._links[pair] = trio.CancelScope()
                    self._nursery.start_soon(self._link, pair, caller, called)
                    break

    async def _link(self, pair: tuple[str, str], caller: Node, called: Node) -> None:
        near, far = trio.testing.memory_stream_pair()
        with self._links[pair] as scope:
            async with trio.open_nursery() as nursery, near:
                nursery.start_soon(called.services[Peers].answer, far)
                with suppress(KithError):
                    connection = await noise.call(
                        near, caller.store.logs.key, called.store.logs.own
                    )
                    await caller.services[Peers].replicate(connection, dialled=True)
        del self._links[pair]
        if scope.cancel_called:
            # The partition may have healed already.
            self._connect()

    async def settle(self) -> None:
        """Wait until all that can arrive has arrived, and views and reactors are done with it."""
        before = None
        while True:
            self._connect()
            await trio.testing.wait_all_tasks_blocked()
            if all(map(_is_idle, self.nodes)):
                # Twice, since what one round brought may let another connection be made.
                held = [(dict(n.store.logs.heads), n.files.list(limit=1000)) for n in self.nodes]
                state = held, set(self._links)
                if before == (before := state):
                    return
                for node in self.nodes:
                    node.services[Files].hurry()
            else:
                await trio.sleep(_POLL_SECONDS)


def _is_idle(node: Node) -> bool:
    services = node.services
    workers = [services[Reactors], services[Files], *services[Peers].sessions]
    return node.store.settled and all(each.idle for each in workers) and not _runs_a_tool(node)


def _runs_a_tool(node: Node) -> bool:
    if "agents" not in node.groups:
        return False
    from ..features.agents.tasks import Functions  # which a mesh of stores must not load

    return not node.services[Functions].idle


@asynccontextmanager
async def open_mesh(
    *names: str,
    projections: Projections = (),
    reactors: Sequence[Reactor] = (),
    tools: Sequence["Tool"] = (),
) -> AsyncGenerator[Mesh]:
    """Connected nodes that are all each other's contacts. Their homes are temporary."""
    with tempfile.TemporaryDirectory(prefix="kith-mesh-") as directory:
        async with background() as nursery:
            mesh = Mesh(nursery, Path(directory), App(projections, reactors, tools))
            for name in names:
                await mesh.add(name)
            yield mesh
