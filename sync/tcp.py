"""The default carrier: Noise over TCP."""

import errno
import os
import socket

import trio

from ..base.errors import Unavailable
from ..crypto import SigningKey
from . import noise
from .carrier import Connection, Endpoint


def bind(endpoint: Endpoint) -> socket.socket:
    """A listening socket. Port 0 picks a free port."""
    family = socket.AF_INET6 if ":" in endpoint.host else socket.AF_INET
    try:
        return socket.create_server(
            endpoint, family=family, backlog=512, dualstack_ipv6=endpoint.host == "::"
        )
    except (OSError, ValueError) as error:
        if isinstance(error, OSError) and error.errno == errno.EADDRINUSE:
            raise Unavailable(
                f"{endpoint} is busy: stop what uses it, or choose another port (0 picks one)"
            ) from None
        raise Unavailable(
            f"cannot listen on {endpoint} ({error}): choose another address"
        ) from None


async def dial(key: SigningKey, device: bytes, endpoint: str) -> Connection:
    try:
        stream = await trio.open_tcp_stream(*Endpoint.parse(endpoint))
    except (OSError, UnicodeError) as error:
        raise Unavailable(f"{endpoint}: {_cause(error)}") from None
    try:
        return await noise.call(stream, key, device)
    except BaseException:
        await trio.aclose_forcefully(stream)
        raise


def _cause(error: BaseException) -> str:
    match error.__cause__:
        case ExceptionGroup(exceptions=[OSError(errno=int(number)), *_]):
            return os.strerror(number).lower()
        case _:
            return "no such host"
