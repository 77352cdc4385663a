"""Signed records on the Mainline DHT (BEP 44), through libtorrent, which checks the signatures."""

import socket
from collections.abc import AsyncGenerator, Callable, Generator, Sequence
from contextlib import asynccontextmanager, contextmanager
from importlib import import_module
from typing import Any

import trio

from ..base.signal import Signal
from ..base.tasks import background
from ..crypto import SigningKey

MAX_VALUE = 996
# Nodes that have gone silent keep a search open for about 15 seconds.
_SEARCH_SECONDS = 30

lt: Any = import_module("libtorrent")

_Listener = Callable[[Any], None]


def settings(bootstrap: Sequence[str]) -> dict[str, Any]:
    """Nothing of BitTorrent but its DHT."""
    unwanted = ("upnp", "natpmp", "lsd", "incoming_tcp", "incoming_utp")
    kinds = lt.alert.category_t
    return {f"enable_{each}": False for each in unwanted} | {
        "enable_dht": True,
        "dht_bootstrap_nodes": ",".join(bootstrap),
        "dht_read_only": True,
        "listen_interfaces": "0.0.0.0:0",
        "webtorrent_stun_server": "",
        "alert_mask": kinds.dht_notification | kinds.status_notification,
    }


class Dht:
    """A node of the BitTorrent DHT, for putting and getting signed records."""

    def __init__(self, bootstrap: Sequence[str]) -> None:
        self.nodes = 0  # that it has found
        self.outside: str | None = None  # our IP address, as they see it
        self.changed = Signal()
        self._session = [lt.session(settings(bootstrap))]
        self._listeners: dict[_Listener, tuple[type, bytes, bytes]] = {}

    @contextmanager
    def _hearing(self, kind: type, key: bytes, salt: str, hear: _Listener) -> Generator[None]:
        self._listeners[hear] = kind, key, salt.encode()
        try:
            yield
        finally:
            del self._listeners[hear]

    async def put(self, key: SigningKey, salt: str, value: bytes) -> int:
        """How many nodes took it."""
        assert len(value) <= MAX_VALUE
        counts, done = list[int](), trio.Event()

        def hear(alert: Any) -> None:
            counts.append(alert.num_success)
            done.set()

        with self._hearing(lt.dht_put_alert, key.public, salt, hear):
            self._session[0].dht_put_mutable_item(key.expanded, key.public, value, salt.encode())
            with trio.move_on_after(2 * _SEARCH_SECONDS):
                await done.wait()
        return sum(counts)

    async def get(self, key: bytes, salt: str, take: Callable[[bytes], None]) -> None:
        """Each value is given as it is found, since the search goes on long after the first."""
        done = trio.Event()

        def hear(alert: Any) -> None:
            if alert.seq and isinstance(value := alert.item, bytes):
                take(value)
            if alert.authoritative:
                done.set()

        with self._hearing(lt.dht_mutable_item_alert, key, salt, hear):
            self._session[0].dht_get_mutable_item(key, salt.encode())
            with trio.move_on_after(_SEARCH_SECONDS):
                await done.wait()

    def _take(self, alert: Any) -> None:
        if isinstance(alert, lt.dht_stats_alert):
            self.nodes = max(self.nodes, sum(each["num_nodes"] for each in alert.routing_table))
        elif isinstance(alert, lt.external_ip_alert):
            self.outside = alert.external_address
        elif isinstance(alert, lt.dht_put_alert | lt.dht_mutable_item_alert):
            key = alert.public_key if isinstance(alert, lt.dht_put_alert) else alert.key
            for hear, wanted in list(self._listeners.items()):
                if wanted == (type(alert), key, alert.salt):
                    hear(alert)

    async def listen(self, woken: trio.socket.SocketType, waker: socket.socket) -> None:
        self._session[0].set_alert_fd(waker.fileno())
        while True:
            for alert in self._session[0].pop_alerts():
                self._take(alert)
            self.changed.fire()
            with trio.move_on_after(60 if self.nodes else 0.25) as quiet:
                await woken.recv(4096)
            if quiet.cancelled_caught:
                self._session[0].post_dht_stats()

    async def aclose(self) -> None:
        # It stops when its last reference goes, and blocks while it does.
        with trio.CancelScope(shield=True):
            await trio.to_thread.run_sync(self._session.clear)


@asynccontextmanager
async def open_dht(bootstrap: Sequence[str]) -> AsyncGenerator[Dht]:
    woken, waker = socket.socketpair()
    waker.setblocking(False)
    with trio.socket.from_stdlib_socket(woken) as waiting, waker:
        dht = Dht(bootstrap)
        try:
            async with background() as nursery:
                nursery.start_soon(dht.listen, waiting, waker)
                yield dht
        finally:
            await dht.aclose()
