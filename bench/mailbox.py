"""One mailbox process with many devices connected: its memory, deliveries a second and delay.

    python bench/mailbox.py [DEVICES]

Devices are paired, and each writes to its partner. They are not whole nodes, of which a thousand
would not fit beside the mailbox: each has real keys and a Noise connection, sends batches that were
signed beforehand, verifies those that it gets, and states its holdings as a node does.
"""

import json
import os
import random
import resource
import statistics
import sys
import tempfile
import time
from pathlib import Path

import trio
from processes import running

from kithmesh.base.tasks import background
from kithmesh.crypto import Link, Owner
from kithmesh.features.network.mailboxes.orders import Orders, Role, Welcome
from kithmesh.store import Channel, Logs, Run
from kithmesh.store.channels.payloads import Form, header
from kithmesh.store.log import Batch, Draft, Holdings, Quota
from kithmesh.sync import dial, frames

ENTRY_BYTES = 256
PACED, FLOODED = 2, 10  # messages from each device
PACED_RATE = 200  # a second, from all together
MOST_MEMORY = 300_000_000
NOTHING = Holdings(0, 0, bytes(32), ())


class Device:
    def __init__(self):
        self.device = Owner.generate().new_device()
        self.certificate, self.batches = self.device.certificate, []
        self.ready, self.arrived = trio.Event(), trio.Semaphore(0)
        self.sending = trio.Lock()

    async def prepare(self, partner, directory):
        self.partner = partner
        channel = Channel.between(self.certificate.address, partner.certificate.address).id
        self.run = Run(self.certificate.device, channel)
        with Logs(directory / self.run.log.hex(), self.device.key) as logs:
            for seq in range(PACED + FLOODED):
                payload = header(Form.ENVELOPE)
                await logs.append(
                    Draft(channel, [payload + os.urandom(ENTRY_BYTES - len(payload))])
                )
                self.batches.append(logs.batch(self.run, seq))

    async def send(self, frame):
        async with self.sending:
            await self.connection.send(frames.encode(frame))

    async def connect(self, link):
        (mailbox,), nobody = link.mailboxes, frozenset()
        self.connection = await dial(self.device.key, mailbox.key, mailbox.endpoints[0])
        contacts = frozenset([self.partner.certificate.owner])
        ticket, secret = link.invite.ticket, os.urandom(32)
        orders = Orders((self.certificate,), nobody, ticket, secret, contacts, {}, nobody, {}, {})
        await self.connection.send(orders.encode())
        assert Welcome.decode(await self.connection.receive()).role is Role.TENANT
        await self.send(frames.Hello(os.urandom(16), b""))
        await self.connection.receive()
        runs = self.run, self.partner.run
        await self.send(frames.Have(tuple(frames.Statement(r, NOTHING, Quota()) for r in runs)))

    async def listen(self):
        held = 0
        while True:
            match frames.decode(await self.connection.receive()):
                case frames.Have(statements) if any(each.run == self.run for each in statements):
                    self.ready.set()
                case Batch() as batch:
                    holdings = Holdings(0, batch.next, batch.verify().last_leaf, ())
                    for _ in range(batch.next - held):
                        self.partner.arrived.release()
                    held = batch.next
                    statement = frames.Statement(batch.run, holdings, Quota())
                    await self.send(frames.Have((statement,), 1))
                case frames.Ping():
                    await self.send(frames.Ping())

    async def deliver(self, delays):
        began = time.perf_counter()
        await self.send(self.batches.pop(0))
        await self.arrived.acquire()
        delays.append(time.perf_counter() - began)


async def phase(devices, node, each):
    delays, began, cpu = [], time.perf_counter(), node.cpu_seconds
    async with trio.open_nursery() as nursery:
        for device in devices:
            nursery.start_soon(each, device, delays)
    return {
        "deliveries": len(delays),
        "a_second": round(len(delays) / (time.perf_counter() - began)),
        "p50_ms": round(1000 * statistics.median(delays), 1),
        "p99_ms": round(1000 * statistics.quantiles(delays, n=100, method="inclusive")[98], 1),
        "mailbox_cpu_ms_each": round(1000 * (node.cpu_seconds - cpu) / len(delays), 2),
    }


def resident(node, field):
    lines = Path(f"/proc/{node.process.pid}/status").read_text().splitlines()
    return 1024 * int(next(line for line in lines if line.startswith(field)).split()[1])


async def measure(count, node, link):
    devices, idle = [Device() for _ in range(count)], resident(node, "VmRSS")
    # In memory, since the devices' own disks are not what is measured.
    with tempfile.TemporaryDirectory(dir="/dev/shm") as scratch:
        for index, device in enumerate(devices):
            await device.prepare(devices[index ^ 1], Path(scratch))

    async def paced(device, delays):
        start, period = trio.current_time(), count / PACED_RATE
        for turn in range(PACED):
            await trio.sleep_until(start + period * (turn + random.random()))
            await device.deliver(delays)

    async def flooded(device, delays):
        for _ in range(FLOODED):
            await device.deliver(delays)

    async with background() as nursery:
        began = time.perf_counter()
        for device in devices:
            await device.connect(link)
            nursery.start_soon(device.listen)
        for device in devices:
            await device.ready.wait()
        found = {"devices": count, "connecting_seconds": round(time.perf_counter() - began, 1)}
        found["paced"] = await phase(devices, node, paced)
        found["flooded"] = await phase(devices, node, flooded)
        tenants = node.client.mailboxes.tenants(limit=1000).items
        assert all(tenant.connected for tenant in tenants)
    peak = resident(node, "VmHWM")
    return found | {"idle_rss_mb": idle // 10**6, "peak_rss_mb": peak // 10**6}, peak


def main(count=1000):
    if count < 2 or count % 2:
        sys.exit("give an even number of devices")
    _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (min(most, count + 1024), most))
    with tempfile.TemporaryDirectory() as directory, running(Path(directory) / "box") as node:
        link = Link.parse(node.client.mailboxes.serve(uses=count).link, "mailbox")
        found, peak = trio.run(measure, count, node, link)
    print(json.dumps(found, indent=1))
    if peak >= MOST_MEMORY:
        sys.exit(f"the mailbox took more than {MOST_MEMORY:,} bytes")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
