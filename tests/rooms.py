"""What keeps a scenario in a room to a few lines."""

import shutil
from contextlib import asynccontextmanager

from kithmesh.api import open_node
from kithmesh.api.testing import open_mesh
from kithmesh.features.core.peers import Peers
from kithmesh.features.core.rooms import KnownRooms, Rooms, id_of
from kithmesh.features.network.mailboxes.replicator import MailboxReplicator
from kithmesh.store.channels import Keyring, chat_of, payloads

from .helpers import copy
from .mesh import texts

ROOM = "trip"


@asynccontextmanager
async def room_of(*names, history=True, **app):
    """A room of the first's, whose members are each other's contacts."""
    async with open_mesh(*names, **app) as mesh:
        members = [name for name in names[1:] if "/" not in name]
        await mesh.nodes[0].rooms.create(ROOM, members, shared_history=history)
        await mesh.settle()
        yield mesh


async def admit(mesh, host, name):
    """A newcomer who is nobody's contact, and joins by a link."""
    node = await mesh.add(name, contact=False)
    await node.rooms.join((await host.rooms.link(ROOM)).link)
    await mesh.settle()
    return node


def channels(node):
    room = id_of(node.rooms.get(ROOM).id)
    return room, chat_of(room)


def said(node, where=ROOM):
    """What counts."""
    return texts(counting(node.messages.conversation(where, limit=1000)))


def counting(page):
    return [each for each in page.items if not each.void]


async def value(node):
    return (await node.documents.get(ROOM)).value


def put(*path_and_value):
    *path, value = path_and_value
    return {"op": "put", "path": path, "value": value}


def append(*path_and_value):
    return put(*path_and_value) | {"op": "append"}


def splice(key, index, delete, text):
    return {"op": "splice", "path": [key], "index": index, "delete": delete, "text": text}


async def patch(node, *ops, heads=None):
    return (await node.documents.patch(ROOM, ops, heads=heads)).heads


async def state(node):
    """All of the room that every member must agree on."""
    room, history = node.rooms.get(ROOM), await node.documents.history(ROOM, limit=1000)
    messages = counting(node.messages.conversation(ROOM, limit=1000))
    return {
        "members": (room.members, room.admins),
        "doc": await node.documents.get(ROOM),
        "history": counting(history),
        "messages": [(each.id, each.body) for each in messages],
    }


async def agreed(*nodes):
    first, *others = [await state(node) for node in nodes]
    assert others == [first] * len(others)
    return first


async def hand_over(source, target):
    """Every entry that the source holds, whatever any policy would say."""
    for run in list(source.store.logs.heads):
        if run.log != target.store.logs.own:
            await copy(source.store.logs, target.store.logs, run)
    await target.store.settle()


def readable(node, needle):
    """Whether any key that the node has opens any entry that it holds to show these bytes."""
    logs = node.store.logs
    with node.store.read() as snapshot:
        keyring = Keyring(snapshot.txn)
        for run in logs.heads:
            for entry in logs.read(run):
                form, key_id, _ = payloads.split(entry.payload or bytes([1]) * 18)
                key = form != payloads.Form.GRANT and keyring.key(run.channel, run.log, key_id)
                if key and needle in key.decrypt_many(form, [entry.payload])[0]:
                    return True
    return False


async def in_every_order(witness, sources, directory, draw, times=6):
    """Copies of a node that has been cut off, each given the sources' entries in another order."""
    for number in range(times):
        home = shutil.copytree(witness.store.directory, directory / f"witness{number}")
        async with open_node(home, api=None, online=False) as node:
            logs = node.store.logs
            # First whole runs at a time, and then an entry or two.
            most = None if number < times / 2 else 2
            while behind := [
                (source.store.logs, run)
                for source in sources
                for run, head in source.store.logs.heads.items()
                if run.log != logs.own and logs.head(run).count < head.count
            ]:
                source, run = draw.choice(sorted(behind, key=lambda pair: pair[1]))
                await copy(source, logs, run, most)
                await node.store.settle()
                await node.documents.get(ROOM)
            yield node


def check_known_rooms(node):
    """What has been kept up room by room is what reading all of them afresh gives."""

    def summary(known):
        sums = {*known.acquaintances}, {*known.companions}, known.joined_count
        shown = {(a, b) for a in owners for b in owners if known.shows(a, b)}
        introduced = {peer: known.introduced(peer) for peer in owners}
        return known.rooms, known.offered, known.departed, sums, shown, introduced

    with node.store.read() as snapshot:
        owners = snapshot.directory.owners()
        fresh = KnownRooms(snapshot, node.store.logs, node.address)
    assert summary(node.services[Rooms].known) == summary(fresh)
    check_sharing(node)


def check_sharing(node):
    """What connections have kept up channel by channel is what looking at every run gives."""
    for session in node.services[Peers].sessions + node.services[MailboxReplicator].sessions:
        before = dict(session.shared), dict(session._ceilings)
        session.reconsider()
        assert (session.shared, session._ceilings) == before
