from contextlib import asynccontextmanager, closing

import pytest

from kithmesh.api.home import Home
from kithmesh.api.running import open_home
from kithmesh.base.tasks import background
from kithmesh.features.contract import Activity, Services, Setup


@pytest.fixture
def running(tmp_path):
    """Runs just the features given, on a real store."""

    @asynccontextmanager
    async def run(*features, activities=Activity.ONLINE):
        with closing(open_home(Home(tmp_path))) as store:
            setup = Setup((), activities, (), None, lambda: None, (), (), (), None)
            services = Services(features, store, setup)
            async with background() as nursery:
                await services.start(nursery)
                yield services

    return run
