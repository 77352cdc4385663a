"""Keeping a connection to each device whose endpoints are known."""

import random
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass, field

import trio

from ..base.backoff import Backoff
from ..base.errors import KithError
from ..base.signal import Signal
from ..crypto import SigningKey
from . import tcp
from .carrier import Connection
from .replicator import HANDSHAKE_SECONDS, Replicator

FIRST_DELAY = 0.25
LAST_DELAY = 30.0
# A connection that lasted this long was healthy, and the delays start over.
_HEALTHY_SECONDS = 5
# The head start that each endpoint gets over the next.
_STAGGER_SECONDS = 0.15

Dial = Callable[[SigningKey, bytes, str], Awaitable[Connection]]


@dataclass
class Target:
    """One device that is dialled, and how the attempts have gone."""

    endpoints: Sequence[str]
    error: str | None = None  # why the last attempt failed or ended
    errors: dict[str, str] = field(default_factory=dict[str, str])  # of the last, by endpoint
    failures: int = 0  # attempts since the last healthy connection
    scope: trio.CancelScope = field(default_factory=trio.CancelScope)
    hurry: trio.Event = field(default_factory=trio.Event)


class Dialler:
    """Dials devices for a replicator, and again after growing delays whenever a connection ends."""

    def __init__(
        self,
        replicator: Replicator,
        dial: Dial = tcp.dial,
        on_failure: Callable[[], None] = lambda: None,
    ) -> None:
        """`on_failure` is called each time that an attempt has failed or a connection has ended."""
        self.targets: dict[bytes, Target] = {}
        self._replicator, self._dial, self._on_failure = replicator, dial, on_failure
        self._unstarted: dict[bytes, Target] = {}
        self._added = Signal()

    def aim(self, endpoints: Mapping[bytes, Sequence[str]]) -> None:
        """Set which devices to keep connected to, and where they are."""
        for device in self.targets.keys() - endpoints.keys():
            self.targets.pop(device).scope.cancel()
        for device, listed in endpoints.items():
            if device not in self.targets:
                self.targets[device] = self._unstarted[device] = Target(listed)
            elif self.targets[device].endpoints != listed:
                self.targets[device].endpoints = listed
                self.retry(device)
        self._added.fire()

    def may_answer(self, device: bytes) -> bool:
        """Whether it is connected, or has not been tried yet."""
        target = self.targets.get(device)
        return not target or not target.failures or self._replicator.session(device) is not None

    def hurry(self, device: bytes) -> None:
        """There is a reason to try again now."""
        if target := self.targets.get(device):
            target.hurry.set()

    def retry(self, device: bytes) -> None:
        """Forget its failures, and try again now."""
        if target := self.targets.get(device):
            target.failures = 0
            target.hurry.set()

    async def run(self) -> None:
        # An earlier run that crashed has used up the scopes of the targets that it had started.
        for target in self.targets.values():
            target.scope = trio.CancelScope()
        self._unstarted = dict(self.targets)
        async with trio.open_nursery() as nursery:
            while True:
                await self._added.until(lambda: self._unstarted)
                nursery.start_soon(self._keep, *self._unstarted.popitem())

    async def _keep(self, device: bytes, target: Target) -> None:
        replicator, backoff = self._replicator, Backoff(FIRST_DELAY, LAST_DELAY)
        waits = 0  # unlike `target.failures`, it goes on growing after a `retry`
        with target.scope:
            while True:
                await replicator.connections.until(
                    lambda: not replicator.paused and not replicator.session(device)
                )
                target.hurry = trio.Event()
                try:
                    if connection := await self._connect(device, target):
                        began, target.errors = trio.current_time(), {}
                        try:
                            await replicator.replicate(connection, dialled=True)
                        finally:
                            target.hurry = trio.Event()
                            if trio.current_time() - began >= _HEALTHY_SECONDS:
                                waits = target.failures = 0
                except KithError as error:
                    target.error = str(error)
                target.failures += 1
                waits += 1
                self._on_failure()
                # Jitter keeps two sides that failed together from trying together.
                with trio.move_on_after(backoff.delay(waits) * random.uniform(1, 1.25)):
                    await trio.sleep(FIRST_DELAY)
                    await target.hurry.wait()
                if replicator.session(device):
                    waits, target.failures, target.error = 0, 0, None

    async def _connect(self, device: bytes, target: Target) -> Connection | None:
        """The first endpoint at which the device answers."""
        made: list[Connection] = []
        errors: dict[str, str] = {}

        async def attempt(endpoint: str, failed: trio.Event) -> None:
            try:
                made.append(await self._dial(self._replicator.logs.key, device, endpoint))
                scope.cancel()
            except KithError as error:
                errors[endpoint] = str(error)
                failed.set()

        try:
            with trio.move_on_after(HANDSHAKE_SECONDS) as scope:
                async with trio.open_nursery() as nursery:
                    for endpoint in target.endpoints:
                        failed = trio.Event()
                        nursery.start_soon(attempt, endpoint, failed)
                        with trio.move_on_after(_STAGGER_SECONDS):
                            await failed.wait()
            # A device's heir answers for it, and may be connected already under its own key.
            if made and (made[0].device == device or not self._replicator.session(made[0].device)):
                return made.pop(0)
        finally:
            for spare in made:
                await spare.aclose()
        target.error = None if made else next(iter(errors.values()), "no answer")
        target.errors = {each: errors.get(each, "no answer") for each in target.endpoints}
        return None
