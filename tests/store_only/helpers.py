"""Nodes that are only a store, for tests."""

from contextlib import asynccontextmanager

from kithmesh.api import open_store

from ..helpers import until

AUTOMATIC = "Automatic reply"


def store_at(home, **options):
    return open_store(home, **{"api": None} | options)


@asynccontextmanager
async def settled_store(home, **options):
    """Offline, and with all done that its start brings about."""
    async with store_at(home, online=False, **options) as node:
        await node.store.settle()
        yield node


async def befriend(host, guest, names=("alice", "bob")):
    await guest.contacts.add((await host.contacts.invite()).link, names[0])
    await until(lambda: guest.contacts.get(names[0]).state == "accepted")
    await host.contacts.update(guest.address, alias=names[1])


async def flip(mesh, name, *, store):
    node = await mesh.restart(name, store=store)
    await mesh.settle()
    return node


async def inbox(node, after=None):
    """The texts of its inbox, without those that stores wrote by themselves."""
    page = await node.messages.inbox(after=after, limit=1000)
    said = (message.body.get("text") for message in page.items)
    return [text for text in said if text and not text.startswith(AUTOMATIC)]


def replies(node, peer):
    """The automatic replies in a conversation."""
    items = node.messages.conversation(peer, limit=1000).items
    return [each for each in items if AUTOMATIC in str(each.body)]


def lose_views(home):
    for name in ("views.mdb", "state.journal"):
        (home / name).unlink()
