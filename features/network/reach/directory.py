"""Publishing this device on the DHT, and looking there for those who cannot be reached.

Anyone can look a record up, so it holds no IP address of the owner's.
"""

from collections.abc import Callable
from contextlib import suppress
from typing import TYPE_CHECKING, NamedTuple, Self

import trio

from ....base import cbor
from ....base.errors import KithError, Malformed
from ....base.signal import Signal
from ....crypto import DOMAIN, Certificate, SigningKey, from_did
from ....crypto.links import MAX_ENDPOINT
from ....store import Store
from ....sync.carrier import Relayed
from ...contract import Backoff, Service, Setup, provides
from ...core.contacts import Contacts
from ...core.tickets import now_of
from ..connections import Network

if TYPE_CHECKING:
    from ....sync.dht import Dht

# BEP 44 signs the salt, which thus binds a record to its purpose and version.
DEVICES, LOCATOR = (DOMAIN.decode() + each for each in ("devices", "locator"))
MAX_DEVICES = 30
# Anyone can put a record back that they once saw. The rest of this allows for wrong clocks.
FRESH_SECONDS = 12 * 3600
# The DHT forgets after two hours.
_REPUBLISH_SECONDS = 1800
_PUBLISH_RETRY = Backoff(4, 300)
# Between searches for one owner. The delay grows by half each time.
_FIRST_DELAY, _LAST_DELAY = 2.0, 300.0
_LOOK_SECONDS = 1
_AT_ONCE = 8


def _fresh(at: object, now: int) -> int:
    if abs((made := cbor.uint(at)) - now) > FRESH_SECONDS:
        raise Malformed("a record is stale")
    return made


class DeviceList(NamedTuple):
    """An owner's devices, published under the owner's key."""

    at: int
    devices: tuple[bytes, ...]

    def encode(self) -> bytes:
        return cbor.encode([self.at, b"".join(self.devices[:MAX_DEVICES])])

    @classmethod
    def decode(cls, data: bytes, now: int) -> Self:
        at, keys = cbor.array(cbor.decode(data), 2)
        keys = cbor.blob(keys)
        return cls(_fresh(at, now), tuple(keys[i : i + 32] for i in range(0, len(keys) - 31, 32)))


class Locator(NamedTuple):
    """The relay at which a device is reached, published under that device's key."""

    at: int
    certificate: Certificate
    endpoint: Relayed

    def encode(self) -> bytes:
        return cbor.encode([self.at, self.certificate.encode(), str(self.endpoint)])

    @classmethod
    def decode(cls, data: bytes, now: int) -> Self:
        at, certificate, endpoint = cbor.array(cbor.decode(data), 3)
        if (relayed := Relayed.parse(cbor.text(endpoint, MAX_ENDPOINT))) is None:
            raise Malformed("a locator names no relay")
        return cls(_fresh(at, now), Certificate.decode(cbor.blob(certificate)), relayed)


class DhtDirectory(Service):
    """Publishes this owner's records on the DHT, and looks up those of missing peers."""

    def __init__(self, store: Store, contacts: Contacts, network: Network, setup: Setup) -> None:
        self._store, self._contacts, self._network = store, contacts, network
        self._owner, self._aimed = setup.owner, Signal()
        self.copies: dict[str, int] = {}  # how many nodes took each record
        # What the search for each owner has come to. None while the first is under way.
        self.searches: dict[str, str | None] = {}
        self._newest: dict[bytes, int] = {}  # the time of each key's record

    @provides(Network.on_aim)
    def _wake(self) -> None:
        self._aimed.fire()

    def _devices(self) -> tuple[bytes, ...]:
        people, store = self._contacts.people, self._store
        ours = [device for device, owner in people.devices.items() if owner == store.me]
        kept = [d for d in ours if (store.me, d) not in people.revoked and d not in store.replaced]
        return tuple(sorted(kept, key=lambda device: (device != store.logs.own, device)))

    async def publish(self, dht: "Dht", endpoint: Callable[[], Relayed | None]) -> None:
        store, self.copies = self._store, {}

        def locator() -> object:
            return endpoint() if store.logs.own in self._devices() else None

        def locate() -> tuple[SigningKey, bytes] | None:
            at = endpoint()
            return at and (store.logs.key, Locator(now_of(store), store.certificate, at).encode())

        def list_devices() -> tuple[SigningKey, bytes] | None:
            with suppress(KithError):
                if (owner := self._owner()) and owner.address == store.me:
                    return owner.key, DeviceList(now_of(store), self._devices()).encode()
            return None

        async with trio.open_nursery() as nursery:
            nursery.start_soon(self._keep, dht, LOCATOR, locator, locate)
            nursery.start_soon(self._keep, dht, DEVICES, self._devices, list_devices)

    async def _keep(
        self,
        dht: "Dht",
        salt: str,
        state: Callable[[], object],
        make: Callable[[], tuple[SigningKey, bytes] | None],
    ) -> None:
        """Put a record again when its state changes, and before the DHT forgets it."""
        failures = 0
        while True:
            before, wait = (state(), self._store.logs.own), _REPUBLISH_SECONDS
            if before[0] and self._store.logs.own in self._devices() and (made := make()):
                self.copies[salt] = await dht.put(made[0], salt, made[1])
                wait = wait if self.copies[salt] else _PUBLISH_RETRY.delay(failures := failures + 1)
            # By the wall clock, which goes on while a laptop sleeps.
            began = now_of(self._store)
            while (state(), self._store.logs.own) == before:
                if not 0 <= now_of(self._store) - began < wait:
                    break
                await trio.sleep(_LOOK_SECONDS)

    async def search(self, dht: "Dht") -> None:
        scopes, limiter = dict[str, trio.CancelScope](), trio.CapacityLimiter(_AT_ONCE)

        async def seek(owner: str, scope: trio.CancelScope) -> None:
            delay = _FIRST_DELAY
            with scope:
                await dht.changed.until(lambda: dht.nodes)
                self.searches[owner] = None
                while True:
                    async with limiter:
                        self.searches[owner] = await self._look_up(dht, owner)
                    await trio.sleep(delay)
                    delay = min(1.5 * delay, _LAST_DELAY)

        try:
            async with trio.open_nursery() as nursery:
                while True:
                    missing = set[str]() if self._network.paused else self._network.missing()
                    for owner in scopes.keys() - missing:
                        scopes.pop(owner).cancel()
                        self.searches.pop(owner, None)
                    for owner in missing - scopes.keys():
                        scopes[owner] = trio.CancelScope()
                        nursery.start_soon(seek, owner, scopes[owner])
                    with trio.move_on_after(_LOOK_SECONDS):
                        await self._aimed.wait()
                    await trio.sleep(0.05)
        finally:
            self.searches.clear()

    def _is_newest(self, key: bytes, at: int) -> bool:
        self._newest[key] = max(at, self._newest.get(key, 0))
        return at == self._newest[key]

    async def _look_up(self, dht: "Dht", owner: str) -> str:
        asked, located = set[bytes](), set[bytes]()

        async def use(locator: Locator) -> None:
            with suppress(KithError):
                await self._store.introduce(locator.certificate)
                self._network.found("dht", locator.certificate.device, str(locator.endpoint))

        def ask(device: bytes) -> None:
            def take(value: bytes) -> None:
                with suppress(KithError):
                    locator = Locator.decode(value, now_of(self._store))
                    named = locator.certificate.address, locator.certificate.device
                    if named == (owner, device) and self._is_newest(device, locator.at):
                        located.add(device)
                        nursery.start_soon(use, locator)

            is_out = device == self._store.logs.own or (owner, device) in people.revoked
            if device not in asked and not is_out and not self._network.replicator.session(device):
                asked.add(device)
                nursery.start_soon(dht.get, device, LOCATOR, take)

        def take_list(value: bytes) -> None:
            with suppress(KithError):
                listed = DeviceList.decode(value, now_of(self._store))
                for device in listed.devices if self._is_newest(key, listed.at) else ():
                    ask(device)

        people, key = self._contacts.people, from_did(owner)
        async with trio.open_nursery() as nursery:
            for device in (device for device, whose in people.devices.items() if whose == owner):
                ask(device)
            if owner != self._store.me:
                await dht.get(key, DEVICES, take_list)
        if located:
            return "the DHT has a record of theirs"
        return "the DHT has no record of theirs: their node is off, or not in `internet` mode"
