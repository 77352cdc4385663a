"""Damaging what a whole node has stored, and waiting for it to heal."""

import random

from kithmesh.api import Outgoing, join_device
from kithmesh.store import Channel, Run

from ..damage import GARBLE, flip_in
from ..helpers import until
from ..mesh import chat, texts

NAMED = r"log \S+, entry \d+, number \d+ of channel \w+ is damaged"
CONTENT = random.Random(0).randbytes(600_000)


def run_between(author, other):
    return Run(author.store.logs.own, Channel.between(author.address, other.address).id)


def payload_in(node, run, share=0.5):
    """Of an erasable entry, so far into the run."""
    logs = node.store.logs if hasattr(node, "store") else node.logs
    payloads = [entry.payload for entry in logs.read(run) if entry.erasable]
    return payloads[int(share * len(payloads))]


def spoil(node, payload, mask=GARBLE):
    flip_in(node.store.directory / "logs.mdb", payload, len(payload) // 2, mask)


async def send_many(node, to, count):
    said = [f"m{n}" for n in range(count)]
    await node.messages.send_batch([Outgoing(to=to, type="chat", body={"text": t}) for t in said])
    return said


def said_in(node, place):
    said, after = [], None
    while True:
        page = node.messages.conversation(place, after=after, limit=1000)
        said += texts(page)
        if not (after := page.next) or not page.items:
            return said


async def linked(mesh, node, name="laptop"):
    await join_device((await node.devices.link()).link, mesh.directory / name)
    return await mesh.start(name)


async def healed(node):
    await until(lambda: not node.store.logs.verify())
    assert (await node.logs.verify()).ok
    status = node.status()
    assert (status.forked, status.former, status.retired) == ([], [], False)


def holds(path, part):
    try:
        return part in path.read_bytes()
    except FileNotFoundError:
        return False


async def sent_file(mesh):
    alice, bob = await mesh.friends("alice", "bob")
    file = await alice.files.add(CONTENT, name="a.bin")
    await chat(alice, "bob", "here", attachments=[file])
    await until(lambda: [each for each in bob.files.list().items if each.state == "held"])
    return alice, bob, file
