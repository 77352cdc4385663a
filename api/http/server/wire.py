"""The bytes of one connection, plain or through TLS."""

import socket
import ssl
from contextlib import suppress

import trio
from trio.lowlevel import wait_readable

_READ_BYTES = 1 << 16
_HANDSHAKE_SECONDS = 10
_LINGER_SECONDS = 1
_GONE = OSError, trio.BrokenResourceError, trio.ClosedResourceError


class Wire:
    """A socket on which a lost peer is no error: reading gives nothing, and sending does nothing.

    Without TLS it calls the socket itself, since each call to a trio stream is a turn of the loop.
    """

    def __init__(self, accepted: trio.SocketStream, tls: ssl.SSLContext | None) -> None:
        self.client: tuple[str, int] = accepted.socket.getpeername()[:2]
        self.server: tuple[str, int] = accepted.socket.getsockname()[:2]
        self.is_secure, self.is_lost = tls is not None, False
        self._socket = socket.socket(fileno=accepted.socket.detach())
        self._plain = trio.SocketStream(trio.socket.from_stdlib_socket(self._socket))
        # HTTP frames its own messages, so a connection that is cut short loses nothing unseen.
        self._secured = tls and trio.SSLStream(
            self._plain, tls, server_side=True, https_compatible=True
        )
        self._sending = trio.StrictFIFOLock()

    async def shake_hands(self) -> None:
        if self._secured:
            with trio.fail_after(_HANDSHAKE_SECONDS):
                await self._secured.do_handshake()

    async def receive(self) -> bytes:
        try:
            if self._secured:
                return bytes(await self._secured.receive_some(_READ_BYTES))
            while True:
                await wait_readable(self._socket)
                try:
                    return self._socket.recv(_READ_BYTES)
                except BlockingIOError:
                    continue
        except _GONE:
            return b""

    async def send(self, data: bytes) -> None:
        """Returns once the system has all of it. Only `cut` can stop it half way."""
        if self.is_lost:
            return
        try:
            sent = 0
            if not (self._secured or self._sending.locked()):
                try:
                    if (sent := self._socket.send(data)) == len(data):
                        return
                except BlockingIOError:
                    pass
            with trio.CancelScope(shield=True):
                async with self._sending:
                    await (self._secured or self._plain).send_all(memoryview(data)[sent:])
        except _GONE:
            self.is_lost = True

    async def linger(self) -> None:
        """Closing with input unread resets the connection, and the peer may lose our answer."""
        with suppress(*_GONE), trio.move_on_after(_LINGER_SECONDS):
            await self._plain.send_eof()
            while await self._plain.receive_some(_READ_BYTES):
                pass

    def cut(self) -> None:
        with suppress(OSError):
            self._socket.shutdown(socket.SHUT_RDWR)

    def close(self) -> None:
        self._plain.socket.close()
