"""Hosts that each run a whole node with its dialler, and the network between them."""

import time
from collections import Counter
from contextlib import closing

import trio

from kithmesh.api import Call, Projection, ToolError, Unavailable, reactor, tool
from kithmesh.api.apps import App
from kithmesh.api.home import Home
from kithmesh.api.node import Node
from kithmesh.api.running import open_home
from kithmesh.base.tasks import background
from kithmesh.features.network.connections import Network
from kithmesh.sync import noise

from ..jobs.helpers import leaves
from .wires import Wire

STREAM = "tally"


class Tally(Projection):
    """Its value depends on the order."""

    name = stream = STREAM

    def apply(self, event, view):
        view["n"] = (view.get("n", 0) * 31 + event.body["n"]) % 1_000_003


class Host:
    def __init__(self, world, name, owner):
        self.world, self.name, self.owner = world, name, owner
        self.home = Home(world.directory / name)
        self.home.path.mkdir()
        self.node = self.nursery = self._stopped = None
        self.side = self.skew = self.starts = 0
        self.reactions = Counter()
        self.keys = set()  # (address, device key) of each device that it has been

    def __repr__(self):
        return self.name

    @property
    def endpoint(self):
        return f"{self.name}.invalid:1"

    async def start(self):
        @reactor("counting", stream=STREAM)
        async def counting(event, _):
            self.reactions[event.id] += 1

        @tool
        async def work(call: Call, seconds: float):
            self.world.runs[call.task.id] += 1
            self.world.busy_until = max(self.world.busy_until, trio.current_time() + seconds)
            await trio.sleep(seconds)
            return seconds

        @tool(to=[], timeout=8)
        async def toil(call: Call, title: str, description: str, inputs: dict, files: dict):
            self.world.runs[call.task.id] += 1
            if description in ("fail", "hang") and self.world.chance.random() < 0.6:
                await trio.sleep(0 if description == "fail" else 100)
                raise ToolError("no")
            await trio.sleep(0 if description in ("fail", "hang") else float(description))
            return title

        async def run(task_status):
            with closing(open_home(self.home)) as store:
                store.now_ns = lambda: time.time_ns() + self.skew * 10**9
                node = Node(
                    store,
                    self.home,
                    App([Tally], [counting], [work, toil]),
                    endpoints=[self.endpoint],
                )
                store.logs.listeners.append(lambda _: self.keys.add((store.me, store.logs.own)))
                self.keys.add((store.me, store.logs.own))
                store.engine.listeners.add(lambda topics: self._audit(node, topics))
                node.services[Network].dialler._dial = self.dial
                async with node.running(), background() as nursery:
                    nursery.start_soon(node.services[Network].run)
                    self.node, self.nursery = node, nursery
                    task_status.started()
                    await trio.sleep_forever()
            self._stopped.set()

        self._stopped = trio.Event()
        self.starts += 1
        await self.world.nursery.start(run)

    def _audit(self, node, topics):
        """At every step, and not only in the end."""
        if any(topic.stream == "kith.jobs" for topic in topics):
            for job in node.jobs.list().items:
                awards = [award for leaf in leaves(job.tasks) for award in leaf.awards]
                held = sum(a.price if a.state == "reserved" else a.cost or 0 for a in awards)
                self.world.overdrawn |= {job.id} if held > job.ledger.ceiling else set()

    async def stop(self):
        self.node = None
        self.nursery.cancel_scope.cancel()
        await self._stopped.wait()

    async def dial(self, key, device, endpoint):
        world = self.world
        await trio.sleep(latency := world.chance.uniform(0.001, 0.03))
        called = next((host for host in world.hosts if host.endpoint == endpoint), None)
        if not called or not called.node or called.side != self.side:
            raise Unavailable("connection refused")
        world.wires.append(wire := Wire((self, called), latency))
        near, far = wire.ends
        called.nursery.start_soon(called.node.services[Network].replicator.answer, far)
        try:
            return await noise.call(near, key, device)
        except BaseException:
            wire.cut()
            raise


class World:
    def __init__(self, nursery, directory, chance):
        self.nursery, self.directory, self.chance = nursery, directory, chance
        self.busy_until = 0  # with a tool
        self.overdrawn = set()  # jobs
        self.hosts, self.wires, self.runs = [], [], Counter()

    def open_wires(self):
        self.wires = [wire for wire in self.wires if wire.is_open]
        return self.wires

    def partition(self, sides, *, silently):
        for host, side in zip(self.hosts, sides, strict=True):
            host.side = side
        for wire in self.open_wires():
            if wire.hosts[0].side != wire.hosts[1].side:
                wire.is_dead = silently
                if not silently:
                    wire.cut()

    async def heal(self):
        """Dead wires stay dead, for their ends to find out."""
        for host in self.hosts:
            host.side = 0
            if not host.node:
                await host.start()
        for wire in self.open_wires():
            wire.bytes_left = float("inf")
        for host in self.hosts:
            host.node.network.resume()
