"""What the processes of the crash test do until they are killed. Each reports through a pipe."""

import itertools
import logging
import os

import trio

from kithmesh.api import Outgoing, open_node
from kithmesh.features.network.connections import Network

ROOM = "trip"


async def append(node, say, number):
    say("kept", (await node.messages.send("peer", "chat", {"text": "one"})).id)
    items = [Outgoing(to="peer", type="chat", body={"text": "many " * 40})] * (1 + number % 9)
    for message in (batch := await node.messages.send_batch(items)):
        say("kept", message.id)
    say("erased", (await node.messages.erase(batch[0].id)).id)


async def sync(node, say, number):
    await trio.sleep(1)


async def rebuild(node, say, number):
    await node.logs.rebuild()


async def compaction(node, say, number):
    await node.logs.compact()


async def key_changes(node, say, number):
    is_in = len(node.rooms.get(ROOM).members) > 1
    await (node.rooms.remove if is_in else node.rooms.invite)(ROOM, "peer")
    say("kept", (await node.messages.send(ROOM, "chat", {"text": "under a new key"})).id)


async def talk(node, say, number):
    """So that the other always has something to fetch."""
    items = [Outgoing(to="peer", type="chat", body={"text": "news"})] * 4
    for message in await node.messages.send_batch(items):
        say("kept", message.id)
    await trio.sleep(0.1)


PHASES = (append, sync, rebuild, compaction, key_changes)


def work(home, phase, pipe):
    def say(*words):
        os.write(pipe.fileno(), " ".join(words).encode() + b"\n")

    class Complaints(logging.Handler):
        def emit(self, record):
            say("warned", record.getMessage())

    async def run():
        async with open_node(home, api=None, listen="127.0.0.1:0") as node:
            if phase is sync:
                await node.services[Network].replicator.connections.wait()
            say("began", node.identity.get().device)
            for number in itertools.count():
                await phase(node, say, number)

    logging.getLogger("kithmesh").addHandler(Complaints(logging.WARNING))
    trio.run(run)
