"""The network mode, and running what it allows (rule 17)."""

import logging
from collections.abc import Awaitable, Callable, Sequence
from importlib.util import find_spec
from ipaddress import ip_address
from typing import TYPE_CHECKING, Annotated, get_args

import trio
from pydantic import Field

from ....base.errors import Invalid, KithError, Unavailable
from ....base.signal import Signal
from ....base.tasks import background
from ....crypto import SigningKey, derive
from ....crypto.links import MAX_ENDPOINTS
from ....store import Store
from ....sync import Endpoint, tcp
from ....sync.carrier import Relayed, check_relay
from ...contract import HOST, OWNER, Activity, Service, Setup, background_task, operation
from ...core.audit import AuditTrail
from ...core.contacts import Contacts
from ...core.identity import Identity
from ..connections import Network
from .directory import Directory
from .lan import Lan
from .records import DEVICES
from .settings import Saved
from .values import NetworkMode, Reaching

if TYPE_CHECKING:
    from ....sync.dht import Dht
    from ....sync.quic import Quic

_MOST_SERVERS = 16
_LOOK_SECONDS = 1
_BEGIN_SECONDS = 3
_RETRY_SECONDS = 60

logger = logging.getLogger("kithmesh.network")


def require(module: str) -> None:
    if find_spec(module) is None:
        raise Unavailable(f"{module} is not installed, and may have no build for this system")


class Reach(Service):
    """The network mode, which says how far this device goes to find others and to be found."""

    part = "reach"

    def __init__(
        self,
        store: Store,
        identity: Identity,
        contacts: Contacts,
        network: Network,
        audit: AuditTrail,
        setup: Setup,
    ) -> None:
        self._store, self._network, self._audit = store, network, audit
        self.saved = Saved(store.directory)
        self.lan = Lan(store, identity, contacts, network, setup.owner)
        self._directory = Directory(store, contacts, network, setup.owner)
        self._listening = setup.listens_at
        self.on_change: Callable[[], None] = lambda: None
        self._plain = identity.endpoints
        self._quic: Quic | None = None
        self._dht: Dht | None = None
        self._errors: dict[str, str] = {}
        self._changed, self._is_serving = Signal(), False
        self._no_relays, network.open_relayed = network.open_relayed, self._open_relayed
        identity.endpoints = self._endpoints()

    @operation("GET /network", OWNER, id="get_network")
    def get(self) -> Reaching:
        """The network mode, and how each part of it stands."""
        saved, working, failing = self.saved, dict[str, str](), dict(self._errors)
        if self.lan.others is not None:
            working["lan"] = f"{self.lan.others} other nodes are announced"
        if self._quic and (relay := self._quic.relay):
            working["relay"] = relay
        elif self._quic:
            failing["relay"] = "no relay has answered"
        if self._dht and self._dht.nodes:
            copies = self._directory.copies
            listed = "your address is not published from here"
            if DEVICES in copies:
                listed = f"your address is published on {min(copies.values())}"
            working["dht"] = f"{self._dht.nodes} nodes are known, and {listed}"
        elif self._dht:
            failing["dht"] = "no bootstrap node has answered"
        return Reaching(
            mode=saved.now.mode,
            relays=list(saved.relays),
            bootstrap=list(saved.bootstrap),
            working=working,
            failing=failing,
        )

    @operation("PATCH /network", HOST, id="set_network", body="NetworkChange")
    async def set(
        self,
        mode: NetworkMode | None = None,
        *,
        relays: Annotated[
            Sequence[str] | None, Field(description="URLs. Empty for the defaults")
        ] = None,
        bootstrap: Annotated[
            Sequence[str] | None, Field(description="HOST:PORT. Empty for the defaults")
        ] = None,
    ) -> Reaching:
        """Change the network mode or its servers. It takes effect at once, on this device alone."""
        if mode not in (*get_args(NetworkMode), None):
            raise Invalid("the mode is direct, lan or internet")
        if max(len(relays or ()), len(bootstrap or ())) > _MOST_SERVERS:
            raise Invalid(f"name at most {_MOST_SERVERS} relays, and as many bootstrap nodes")
        before = self.saved.now
        self.saved.change(
            mode=mode or before.mode,
            relays=before.relays if relays is None else tuple(map(check_relay, relays)),
            bootstrap=before.bootstrap
            if bootstrap is None
            else tuple(str(Endpoint.parse(each)) for each in bootstrap),
        )
        self._network.move(self._endpoints())
        self._changed.fire()
        if self.saved.now != before:
            self.on_change()
        if mode and mode != before.mode:
            await self._store.write(self._audit.post("network.set", detail=mode))
        return self.get()

    @property
    def _seed(self) -> bytes:
        return derive(self._store.device.seed, "iroh")

    def _endpoint(self, relay: str | None) -> Relayed | None:
        return Relayed(SigningKey(self._seed).public, relay) if relay else None

    def _endpoints(self) -> tuple[str, ...]:
        now, relays = self.saved.now, self.saved.relays
        if now.mode != "internet" or not find_spec("iroh"):
            return self._plain
        relayed = self._endpoint(now.relay if now.relay in relays else relays[0])
        return (*self._plain[: MAX_ENDPOINTS - 1], str(relayed))

    async def _open_relayed(self, to: Relayed) -> trio.abc.Stream:
        await self._changed.until(
            lambda: self._quic or "relay" in self._errors or self.saved.now.mode != "internet"
        )
        if self.saved.now.mode != "internet":
            return await self._no_relays(to)
        if self._quic is None:
            raise Unavailable(self._errors["relay"])
        return await self._quic.connect(to)

    @background_task(Activity.DIALLING)
    async def run(self) -> None:
        """A node that does not listen only looks for others, and is not to be found."""
        self._is_serving = (listening := self._listening) is not None
        if listening and not ip_address(listening.host).is_loopback:
            self.lan.host = tcp.ANYWHERE if ":" in listening.host else listening.host
            self.lan.port = listening.port

        def wanted() -> object:
            saved = self.saved
            return saved.now.mode, saved.relays, saved.bootstrap

        while True:
            before, mode = wanted(), self.saved.now.mode
            async with background() as nursery:
                if mode != "direct":
                    nursery.start_soon(self._begin)
                    nursery.start_soon(self._keep, "lan", self._run_lan)
                if mode == "internet":
                    nursery.start_soon(self._keep, "relay", self._run_quic)
                    nursery.start_soon(self._keep, "dht", self._run_dht)
                await self._changed.until(lambda before=before: wanted() != before)
            self._errors.clear()
            self._network.forget_found()

    async def _begin(self) -> None:
        """So that a command that opens the home itself does not give up on a peer at once."""
        self._network.has_just_begun = True
        try:
            await trio.sleep(_BEGIN_SECONDS)
        finally:
            self._network.has_just_begun = False

    async def _keep(self, name: str, part: Callable[[], Awaitable[None]]) -> None:
        """A part that fails takes nothing else down."""
        while True:
            try:
                await part()
            except Exception as error:
                if self._errors.get(name) != str(error):
                    is_expected = isinstance(error, KithError)
                    logger.warning("%s: %s", name, error, exc_info=not is_expected)
                self._errors[name] = str(error)
                self._changed.fire()
                await trio.sleep(_RETRY_SECONDS)

    async def _until_moved(self, has_failed: Callable[[], bool] = bool) -> None:
        addresses, began = tcp.interfaces(), trio.current_time()
        while tcp.interfaces() == addresses:
            if trio.current_time() - began > _RETRY_SECONDS and has_failed():
                return
            await trio.sleep(2 * _LOOK_SECONDS)

    async def _run_lan(self) -> None:
        """On another network it has another name."""
        self._errors.pop("lan", None)
        try:
            async with background() as nursery:
                nursery.start_soon(self.lan.run)
                await self._until_moved()
        finally:
            self.lan.others = None

    async def _run_quic(self) -> None:
        require("iroh")
        from ....sync.quic import open_quic

        seed = self._seed
        async with open_quic(seed, self.saved.relays) as quic, background() as nursery:
            if self._is_serving:
                nursery.start_soon(quic.serve, self._network.replicator.answer)
            self._quic = quic
            self._errors.pop("relay", None)
            self._changed.fire()
            try:
                while seed == self._seed:
                    if relay := quic.relay:
                        self.saved.change(relay=relay)
                        self._network.move(self._endpoints())
                    if self._dht and self._dht.outside:
                        await quic.seen_at(self._dht.outside)
                    await trio.sleep(_LOOK_SECONDS)
            finally:
                self._quic = None

    async def _run_dht(self) -> None:
        # Its records lead only to relays.
        require("iroh")
        require("libtorrent")
        from ....sync.dht import open_dht

        async def publish() -> None:
            await dht.changed.until(lambda: dht.nodes)
            await self._directory.publish(
                dht, lambda: self._endpoint(self._quic and self._quic.relay)
            )

        async with open_dht(self.saved.bootstrap) as dht, background() as nursery:
            self._dht = dht
            self._errors.pop("dht", None)
            try:
                nursery.start_soon(self._directory.search, dht)
                if self._is_serving:
                    nursery.start_soon(publish)
                await self._until_moved(lambda: not dht.nodes)
            finally:
                self._dht = None
