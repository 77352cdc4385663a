"""Replicating raw logs in one call, for programs that use no node."""

from collections.abc import AsyncGenerator, Mapping
from contextlib import ExitStack, asynccontextmanager, closing
from dataclasses import dataclass

from ..base.tasks import background
from ..store.log import Logs, Mender
from .carrier import Endpoint
from .dialler import Dialler
from .healing import Healer
from .policy import Policy
from .replicator import Replicator
from .tcp import bind


@dataclass(frozen=True)
class Replication:
    """What `replicate` gives for the length of its block."""

    endpoint: str  # where it listens, with the port that 0 picked; empty if it does not
    replicator: Replicator
    dialler: Dialler


@asynccontextmanager
async def replicate(
    logs: Logs,
    policy: Policy,
    *,
    listen: str | None = None,
    dial: Mapping[bytes, str] | None = None,
) -> AsyncGenerator[Replication]:
    """For the length of the block, listen at HOST:PORT and keep dialling each device at its own."""
    aims = {device: [str(Endpoint.parse(where))] for device, where in (dial or {}).items()}
    with ExitStack() as stack:
        listening = stack.enter_context(bind(Endpoint.parse(listen))) if listen else None
        replicator = stack.enter_context(closing(Replicator(logs, policy)))
        dialler = Dialler(replicator)
        dialler.aim(aims)
        async with background() as nursery:
            nursery.start_soon(dialler.run)
            nursery.start_soon(Healer(Mender(logs), [replicator]).run)
            if listening:
                nursery.start_soon(replicator.serve, listening)
            endpoint = str(Endpoint(*listening.getsockname()[:2])) if listening else ""
            yield Replication(endpoint, replicator, dialler)
