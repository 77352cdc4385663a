"""Finding ports on the local network by mDNS, through zeroconf, which has a thread of its own."""

import secrets
from collections.abc import AsyncGenerator
from contextlib import asynccontextmanager, suppress
from ipaddress import ip_address

import trio
import zeroconf

from ..base.errors import Unavailable
from ..base.signal import Signal
from .carrier import Endpoint
from .tcp import ANYWHERE, interfaces

MAX_FOUND = 2048


class Mdns:
    """Announces a port under one service's name, and lists the others that are announced."""

    def __init__(self, service: str, host: str, changed: Signal) -> None:
        self.found: dict[str, Endpoint] = {}  # by name
        self.changed = changed
        self._type, self._token = f"_{service}._tcp.local.", trio.lowlevel.current_trio_token()
        self._interfaces = [
            each for each in interfaces() if each.version == 4 and host in (ANYWHERE, str(each.ip))
        ]
        self._own: set[str] = set()
        self._browser: zeroconf.ServiceBrowser | None = None

    def _start(self) -> None:
        self._zeroconf = zeroconf.Zeroconf([str(each.ip) for each in self._interfaces])

    def browse(self) -> None:
        self._browser = zeroconf.ServiceBrowser(self._zeroconf, self._type, [self._heard])

    def _heard(self, name: str, state_change: zeroconf.ServiceStateChange, **_: object) -> None:
        """From the cache alone. To wait for answers would let false names hold up this thread."""
        is_gone, endpoint = state_change is zeroconf.ServiceStateChange.Removed, None
        with suppress(zeroconf.Error, trio.RunFinishedError):
            info = zeroconf.ServiceInfo(self._type, name)
            if not is_gone and info.load_from_cache(self._zeroconf):
                # An announcement must not send us to a host beyond these networks.
                hosts = map(ip_address, info.parsed_addresses(zeroconf.IPVersion.V4Only))
                near = [h for h in hosts if any(h in each.network for each in self._interfaces)]
                near = [h for h in near if not h.is_loopback or len(self._interfaces) == 1]
                endpoint = Endpoint(str(near[0]), info.port) if near and info.port else None
            self._token.run_sync_soon(self._note, name.partition(".")[0], endpoint)

    def _note(self, name: str, endpoint: Endpoint | None) -> None:
        self.found.pop(name, None)
        if endpoint and name not in self._own:
            self.found[name] = endpoint
            if len(self.found) > MAX_FOUND:
                del self.found[next(iter(self.found))]
        self.changed.fire()

    async def announce(self, name: str, port: int) -> None:
        """Under a random host name, since the machine's own would give its owner away."""
        self._own.add(name)
        hosts = [each.ip for each in self._interfaces if not each.is_loopback]
        info = zeroconf.ServiceInfo(
            self._type,
            f"{name}.{self._type}",
            port,
            server=f"{secrets.token_hex(8)}.local.",
            parsed_addresses=[*map(str, hosts)] or ["127.0.0.1"],
        )
        await trio.to_thread.run_sync(
            lambda: self._zeroconf.register_service(info, cooperating_responders=True)
        )

    def _close(self) -> None:
        if self._browser:
            self._browser.cancel()
        self._zeroconf.close()

    @classmethod
    @asynccontextmanager
    async def open(
        cls, service: str, host: str = ANYWHERE, changed: Signal | None = None
    ) -> AsyncGenerator["Mdns"]:
        """On the interface that has this address, or on all. `changed` fires as `found` does."""
        try:
            mdns = cls(service, host, changed or Signal())
            await trio.to_thread.run_sync(mdns._start)
        except (OSError, RuntimeError) as error:
            raise Unavailable(f"mDNS did not start: {error}") from None
        try:
            yield mdns
        finally:
            with trio.CancelScope(shield=True):
                await trio.to_thread.run_sync(mdns._close)
