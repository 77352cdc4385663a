"""Going on under a new device key, once the old one may sign no more (rule 7)."""

import logging
from collections.abc import Callable

import trio

from ..base.errors import KithError
from ..crypto import Device, to_did
from .channels import Channel, Directory, Revoked
from .channels.payloads import Form, header
from .database import Database
from .log import Draft, Logs, Retired
from .projections import Engine

# Saves a device that succeeds this one, if the owner key is at hand. It may block.
MakeHeir = Callable[[Device], Device | None]

NO_OWNER_KEY = (
    "this home was copied or restored and needs a new device key: run `kith device link` on the "
    "device that has the owner key, stop this node, and run `kith device join LINK` here. "
    "Its messages are kept, and are sent again then"
)

logger = logging.getLogger("kithmesh")


def first_entry(device: Device) -> Draft:
    certificate = device.certificate
    payload = header(Form.CERTIFICATE) + certificate.encode()
    return Draft(Channel.public(certificate.address).id, [payload], erasable=False)


class Succession:
    """Gives this home a new device key whenever its present one is retired or has forked."""

    def __init__(self, logs: Logs, views: Database, engine: Engine, make_heir: MakeHeir) -> None:
        self._logs, self._views, self._engine, self._make_heir = logs, views, engine, make_heir
        self._old = engine.device
        self.obstacle = "this device is getting a new key"  # why there is no heir yet
        self._lock = trio.Lock()

    @property
    def device(self) -> Device:
        """An heir is the device from the moment that its log has begun."""
        newest = self._engine.device
        return newest if newest.key.public == self._logs.own else self._old

    async def ensure(self, why: str = "was copied or restored") -> None:
        """Return once the own log can be appended to. `why` is what is said of this home if not."""
        if not self._logs.is_closed(self._logs.own):
            return
        async with self._lock:
            if self._logs.is_closed(self._logs.own):
                try:
                    with trio.CancelScope(shield=True):
                        await self._succeed(self.device, why)
                except KithError as error:
                    self.obstacle = str(error)
                    raise

    async def _succeed(self, old: Device, why: str) -> None:
        with self._views.read() as txn:
            if Directory(txn).is_revoked(old.certificate.address, old.key.public):
                raise Revoked
        # One may have been saved already, and its first entry have failed.
        if self._engine.device is old:
            if (heir := await trio.to_thread.run_sync(self._make_heir, old)) is None:
                raise Retired(NO_OWNER_KEY)
            self._old, self._engine.device = old, heir
        heir = self._engine.device
        await self._logs.succeed(heir.key, first_entry(heir))
        is_given_up = old.key.public in self._logs.given_up
        logger.warning(
            "this home %s, so it goes on as the new device %s",
            "gave up damaged entries" if is_given_up else why,
            to_did(heir.key.public),
        )
        await self._engine.reach(self._logs.runs_of(heir.key.public))
