import itertools

import pytest

from kithmesh.crypto import Owner
from kithmesh.store import Store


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
        store.engine.projections += projections
        await nursery.start(store.run)
        return store

    yield start
    for store in opened:
        store.close()
