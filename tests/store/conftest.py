import itertools

import pytest

from kithmesh.crypto import Owner
from kithmesh.store import Store
from kithmesh.store.channels import CERTIFICATES, KEYS, MEMBERS
from kithmesh.store.projections import Reactor
from kithmesh.store.resealing import Resealing


def reseals(store):
    """Has a bare store give its keys to new devices, as a node's resealing feature does."""

    async def reseal(_):
        with store.read() as snapshot:
            drafts = list(Resealing(snapshot, store.logs, store.me, ()).drafts(None, lambda _: ()))
        await store.append(drafts)

    store.add_reactor(Reactor(reseal, {CERTIFICATES, KEYS, MEMBERS}.__contains__), lambda _: None)


@pytest.fixture
def stores(tmp_path):
    """Makes running stores. Asked for before `nursery`, so that they close after it ends."""
    opened, numbers = [], itertools.count()

    async def start(nursery, owner=None, projections=(), directory=None, device=None):
        directory = directory or tmp_path / str(next(numbers))
        directory.mkdir(exist_ok=True)
        opened.append(
            store := Store(
                directory, device or (owner or Owner.generate()).new_device(), lambda _: None
            )
        )
        store.engine.load(*projections)
        reseals(store)
        await nursery.start(store.run)
        return store

    yield start
    for store in opened:
        store.close()
