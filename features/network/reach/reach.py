"""The network mode, and running what it allows. Nothing calls out unless the owner chose that."""

import logging
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from importlib.util import find_spec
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
from ...contract import (
    HOST,
    OWNER,
    Activity,
    Service,
    Setup,
    background_task,
    operation,
    port,
    provides,
)
from ...core.audit import AuditTrail
from ...core.identity import Identity
from ..connections import NO_RELAYS, Network
from .directory import DEVICES, DhtDirectory
from .lan import Lan
from .settings import SettingsFile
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


@dataclass(eq=False)
class Reach(Service):
    """The network mode, which says how far this device goes to find others and to be found."""

    part = "reach"

    store: Store
    setup: Setup
    audit: AuditTrail
    network: Network
    settings: SettingsFile
    lan: Lan
    directory: DhtDirectory

    def __post_init__(self) -> None:
        self._quic: Quic | None = None
        self._dht: Dht | None = None
        self._errors: dict[str, str] = {}
        self._changed, self._has_just_begun = Signal(), False

    @port
    def settings_changed(self) -> None:
        """Called when the owner has changed the mode or its servers."""

    @operation("GET /network", OWNER, id="get_network")
    def get(self) -> Reaching:
        """The network mode, and how each part of it stands."""
        settings, working, failing = self.settings, dict[str, str](), dict(self._errors)
        if self.lan.others is not None:
            working["lan"] = f"{self.lan.others} other nodes are announced"
        if self._quic and (relay := self._quic.relay):
            working["relay"] = relay
        elif self._quic:
            failing["relay"] = "no relay has answered"
        if self._dht and self._dht.nodes:
            copies = self.directory.copies
            listed = "your address is not published from here"
            if DEVICES in copies:
                listed = f"your address is published on {min(copies.values())}"
            working["dht"] = f"{self._dht.nodes} nodes are known, and {listed}"
        elif self._dht:
            failing["dht"] = "no bootstrap node has answered"
        return Reaching(
            mode=settings.now.mode,
            relays=list(settings.relays),
            bootstrap=list(settings.bootstrap),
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
        before = self.settings.now
        self.settings.change(
            mode=mode or before.mode,
            relays=before.relays if relays is None else tuple(map(check_relay, relays)),
            bootstrap=before.bootstrap
            if bootstrap is None
            else tuple(str(Endpoint.parse(each)) for each in bootstrap),
        )
        self.network.move(self._endpoints())
        self._changed.fire()
        if self.settings.now != before:
            self.settings_changed()
        if mode and mode != before.mode:
            await self.store.write(self.audit.post("network.set", detail=mode))
        return self.get()

    @property
    def _seed(self) -> bytes:
        return derive(self.store.device.seed, "iroh")

    def _endpoint(self, relay: str | None) -> Relayed | None:
        return Relayed(SigningKey(self._seed).public, relay) if relay else None

    @provides(Identity.first_endpoints)
    def _endpoints(self) -> tuple[str, ...]:
        now, relays = self.settings.now, self.settings.relays
        if not self.settings.has_relays:
            return tuple(self.setup.endpoints)
        relayed = self._endpoint(now.relay if now.relay in relays else relays[0])
        return (*self.setup.endpoints[: MAX_ENDPOINTS - 1], str(relayed))

    @provides(Network.open_relayed)
    async def _open_relayed(self, to: Relayed) -> trio.abc.Stream:
        await self._changed.until(
            lambda: self._quic or "relay" in self._errors or self.settings.now.mode != "internet"
        )
        if self.settings.now.mode != "internet":
            raise Unavailable(NO_RELAYS)
        if self._quic is None:
            raise Unavailable(self._errors["relay"])
        return await self._quic.connect(to)

    @provides(Network.search_for)
    def _search_for(self, owner: str) -> tuple[str | None, bool]:
        searches = self.directory.searches
        return searches.get(owner), self._has_just_begun or searches.get(owner, "") is None

    @background_task(Activity.DIALLING)
    async def run(self) -> None:
        """A node that does not listen only looks for others, and is not to be found."""

        def wanted() -> object:
            return self.settings.now.mode, self.settings.relays, self.settings.bootstrap

        while True:
            before, mode = wanted(), self.settings.now.mode
            async with background() as nursery:
                if mode != "direct":
                    nursery.start_soon(self._begin)
                    nursery.start_soon(self._keep, "lan", self._run_lan)
                if mode == "internet":
                    nursery.start_soon(self._keep, "relay", self._run_quic)
                    nursery.start_soon(self._keep, "dht", self._run_dht)
                await self._changed.until(lambda before=before: wanted() != before)
            self._errors.clear()
            self.network.forget_found()

    async def _begin(self) -> None:
        """Count all as sought for a moment, so that a short command does not give up at once."""
        self._has_just_begun = True
        try:
            await trio.sleep(_BEGIN_SECONDS)
        finally:
            self._has_just_begun = False

    async def _keep(self, name: str, part: Callable[[], Awaitable[None]]) -> None:
        """Run a part again whenever it fails. That is no crash, and `get` shows why it failed."""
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
        """Wait until this machine's addresses change, or a part has kept failing."""
        addresses, began = tcp.interfaces(), trio.current_time()
        while tcp.interfaces() == addresses:
            if trio.current_time() - began > _RETRY_SECONDS and has_failed():
                return
            await trio.sleep(2 * _LOOK_SECONDS)

    async def _run_lan(self) -> None:
        """Returns on moving to another network, so that the node is announced by a new name."""
        self._errors.pop("lan", None)
        async with background() as nursery:
            nursery.start_soon(self.lan.run)
            await self._until_moved()

    async def _run_quic(self) -> None:
        require("iroh")
        from ....sync.quic import open_quic

        seed = self._seed
        async with open_quic(seed, self.settings.relays) as quic, background() as nursery:
            if self.setup.listening:
                nursery.start_soon(quic.serve, self.network.replicator.answer)
            self._quic = quic
            self._errors.pop("relay", None)
            self._changed.fire()
            try:
                while seed == self._seed:
                    if relay := quic.relay:
                        self.settings.change(relay=relay)
                        self.network.move(self._endpoints())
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
            await self.directory.publish(
                dht, lambda: self._endpoint(self._quic and self._quic.relay)
            )

        async with open_dht(self.settings.bootstrap) as dht, background() as nursery:
            self._dht = dht
            self._errors.pop("dht", None)
            try:
                nursery.start_soon(self.directory.search, dht)
                if self.setup.listening:
                    nursery.start_soon(publish)
                await self._until_moved(lambda: not dht.nodes)
            finally:
                self._dht = None
