"""Which address a home listens on, and which addresses its links carry."""

import os
import random
import socket
from collections.abc import Sequence
from contextlib import suppress

from ..base.errors import Unavailable
from ..crypto.links import MAX_ENDPOINTS
from ..features.core.identity import parse_advertised
from ..sync import Endpoint, bind
from ..sync.tcp import ANYWHERE, interfaces
from .home import Settings

# Below the range from which systems take ports for outgoing connections, so it stays free.
_PORTS = range(20_000, 32_000)
_TRIES = 50


def choose(
    settings: Settings,
    listen: str | None,
    advertise: Sequence[str] | None,
    *,
    serve: bool,
    may_move: bool = False,
) -> tuple[Settings, socket.socket | None]:
    """The settings to keep, and if asked to serve, the socket.

    Port 0 means the home's own port. That is picked once, so that a link made earlier stays good,
    and picked again only if port 0 is asked for while it is busy. A restored or copied home
    `may_move` unasked, since the port and the advertised addresses may be its original's.
    """
    listen = listen or os.environ.get("KITH_LISTEN")
    kept = Endpoint.parse(settings.listen or f"{ANYWHERE}:0")
    asked = Endpoint.parse(listen) if listen else kept
    endpoint = Endpoint(asked.host, asked.port or kept.port)
    if advertise is not None:
        settings = settings.model_copy(update={"advertise": parse_advertised(advertise)})
    listening = None
    if endpoint.port and serve:
        try:
            listening = bind(endpoint)
        except Unavailable:
            if asked.port and (listen or not may_move):
                raise
            if may_move and advertise is None:
                settings = settings.model_copy(update={"advertise": ()})
    if not endpoint.port or (serve and not listening):
        listening = _bind_free(asked.host)
        endpoint = Endpoint(asked.host, listening.getsockname()[1])
        if not serve:
            listening.close()
    return settings.model_copy(update={"listen": str(endpoint)}), listening if serve else None


def _bind_free(host: str) -> socket.socket:
    for port in random.SystemRandom().sample(_PORTS, _TRIES):
        with suppress(Unavailable):
            return bind(Endpoint(host, port))
    return bind(Endpoint(host, 0))


def endpoints(settings: Settings) -> Sequence[str]:
    """What to tell peers: the addresses advertised, or else those listened on."""
    if settings.advertise or not settings.listen:
        return settings.advertise
    host, port = Endpoint.parse(settings.listen)
    if host not in (ANYWHERE, "::"):
        return [settings.listen]
    found = {each.ip for each in interfaces()}
    usable = [
        ip
        for ip in found
        if not (ip.is_link_local or ip.is_loopback) and (ip.version == 4 or host == "::")
    ]
    # Loopback last: it serves two homes on one machine, and nobody else.
    hosts = [*sorted(map(str, usable))[: MAX_ENDPOINTS - 1], "127.0.0.1"]
    return [str(Endpoint(host, port)) for host in hosts]
