"""Frames over any byte stream, encrypted by Noise XX.

Noise's static keys are made per connection. Identity comes after the handshake, from each device
key signing the handshake hash. The dialler first shows that it knows whom it is calling, so a
port scan learns no key; then the listener signs, so the dialler names itself only to that device.
A device that has retired that key signs with it once more, to name the key that it has now.
"""

import hmac
import secrets
import socket
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from typing import Any

import trio
from cryptography.exceptions import InvalidTag
from noise.connection import Keypair, NoiseConnection
from noise.exceptions import NoiseInvalidMessage, NoiseValueError

from ..base.errors import KithError, Malformed, Unavailable, check_version
from ..crypto import Purpose, SigningKey, derive, verify
from .carrier import Endpoint
from .frames import MAX_FRAME, VERSION

_PROTOCOL = b"Noise_XX_25519_ChaChaPoly_SHA256"
_MAGIC = b"kith"
_PREAMBLE = _MAGIC + bytes([VERSION])
_MAX_PLAINTEXT = 65535 - 16
_MAX_PROOF = 160
_READ_BYTES = 256 << 10
_LOST = (trio.BrokenResourceError, trio.ClosedResourceError)
_FORGED = (InvalidTag, NoiseInvalidMessage, NoiseValueError, ValueError)
_FAILURES = (*_LOST, *_FORGED)


def _translated(error: Exception) -> KithError:
    if isinstance(error, _LOST):
        return Unavailable("the connection was lost")
    return Malformed("bytes on the connection do not authenticate")


def _write_nowait(stream: trio.abc.Stream, data: bytes) -> int:
    """How many bytes the stream took at once. Any error is left for an ordinary send to meet."""
    if not isinstance(stream, trio.SocketStream):
        return 0
    # Trio's sockets have no such call, so this borrows the descriptor, which does not block.
    ours = stream.socket
    with suppress(OSError, ValueError):
        borrowed = socket.SocketType(ours.family, ours.type, ours.proto, ours.fileno())
        try:
            borrowed.setblocking(False)
            return borrowed.send(data)
        finally:
            borrowed.detach()
    return 0


class NoiseStream:
    """A `Connection`, once `call` or `answer` has returned it."""

    _encrypt: Callable[[memoryview], bytes]
    _decrypt: Callable[[memoryview], bytes]

    def __init__(self, stream: trio.abc.Stream, *, dialler: bool) -> None:
        self.device = b""
        self.received = 0
        self.is_for_cohosted = False  # the call is for the other key that listens here
        self._stream = stream
        self._raw, self._plain = bytearray(), bytearray()
        self._unsent = b""
        self._noise: Any = NoiseConnection.from_name(_PROTOCOL)  # pyright: ignore[reportUnknownMemberType]
        (self._noise.set_as_initiator if dialler else self._noise.set_as_responder)()
        self._noise.set_keypair_from_private_bytes(Keypair.STATIC, secrets.token_bytes(32))
        self._noise.set_prologue(_PREAMBLE)
        self._noise.start_handshake()

    @property
    def path(self) -> str:
        if isinstance(self._stream, trio.SocketStream):
            with suppress(OSError):
                return f"tcp {Endpoint(*self._stream.socket.getpeername()[:2])}"
        return getattr(self._stream, "path", "tcp")

    async def _read_more(self) -> None:
        data = await self._stream.receive_some(_READ_BYTES)
        if not data:
            raise Unavailable("the peer closed the connection")
        self.received += len(data)
        self._raw += data

    def _take_message(self, opening: Callable[[memoryview], bytes]) -> bytes | None:
        """What the next message opens to, if all of it has come."""
        raw = self._raw
        if len(raw) < 2 or len(raw) < (end := 2 + (raw[0] << 8) + raw[1]):
            return None
        with memoryview(raw)[2:end] as message:
            taken = opening(message)
        del raw[:end]
        return taken

    async def _read_preamble(self) -> None:
        while len(self._raw) < len(_PREAMBLE):
            await self._read_more()
        if not self._raw.startswith(_MAGIC):
            raise Malformed("what answers there is not a Kithmesh node")
        check_version("the peer's protocol", self._raw[len(_MAGIC)], VERSION)
        del self._raw[: len(_PREAMBLE)]

    async def handshake(self, *, dialler: bool) -> bytes:
        """Returns the handshake hash."""
        try:
            await self._stream.send_all(_PREAMBLE)
            for turn, writing in enumerate((dialler, not dialler, dialler)):
                if writing:
                    message = bytes(self._noise.write_message())
                    await self._stream.send_all(len(message).to_bytes(2) + message)
                    continue
                if turn < 2:
                    await self._read_preamble()
                while (theirs := self._take_message(bytes)) is None:
                    await self._read_more()
                self._noise.read_message(theirs)
        except _FAILURES as error:
            raise _translated(error) from None
        # The connection's own methods take only bytes, which would be a copy of each message.
        protocol = self._noise.noise_protocol
        self._encrypt = partial(protocol.cipher_state_encrypt.encrypt_with_ad, None)
        self._decrypt = partial(protocol.cipher_state_decrypt.decrypt_with_ad, None)
        return self._noise.get_handshake_hash()

    def _seal(self, frame: bytes) -> None:
        plain, parts = memoryview(len(frame).to_bytes(4) + frame), [self._unsent]
        for offset in range(0, len(plain), _MAX_PLAINTEXT):
            message = self._encrypt(plain[offset : offset + _MAX_PLAINTEXT])
            parts += len(message).to_bytes(2), message
        self._unsent = b"".join(parts)

    def send_nowait(self, frame: bytes) -> bool:
        self._seal(frame)
        self._unsent = self._unsent[_write_nowait(self._stream, self._unsent) :]
        return not self._unsent

    async def send(self, frame: bytes) -> None:
        self._seal(frame)
        await self.flush()

    async def flush(self) -> None:
        data, self._unsent = self._unsent, b""
        try:
            await self._stream.send_all(data)
        except _FAILURES as error:
            raise _translated(error) from None

    @property
    def has_unread(self) -> bool:
        return bool(self._raw or self._plain)

    async def receive(self, most: int = MAX_FRAME) -> bytes:
        await trio.lowlevel.checkpoint_if_cancelled()
        try:
            while True:
                if len(self._plain) >= 4:
                    end = 4 + int.from_bytes(self._plain[:4])
                    if end - 4 > most:
                        raise Malformed("a frame is too large")
                    if len(self._plain) >= end:
                        frame = bytes(memoryview(self._plain)[4:end])
                        del self._plain[:end]
                        return frame
                if (message := self._take_message(self._decrypt)) is None:
                    await self._read_more()
                else:
                    self._plain += message
        except _FAILURES as error:
            raise _translated(error) from None

    async def aclose(self) -> None:
        await trio.aclose_forcefully(self._stream)


def _knock(device: bytes, transcript: bytes) -> bytes:
    return derive(device, "knock", transcript)


async def call(stream: trio.abc.Stream, key: SigningKey, device: bytes) -> NoiseStream:
    """Secure a stream that we opened, making sure that `device` or its heir is at its end."""
    connection = NoiseStream(stream, dialler=True)
    transcript = await connection.handshake(dialler=True)
    await connection.send(_knock(device, transcript))
    try:
        proof = await connection.receive(_MAX_PROOF)
    except Unavailable:
        raise Unavailable("another device answers at that address") from None
    heir = proof[64:96]
    verify(device, Purpose.LISTENER, transcript + heir, proof[:64])
    if heir:
        verify(heir, Purpose.LISTENER, transcript, proof[96:])
    await connection.send(key.public + key.sign(Purpose.DIALLER, transcript))
    connection.device = heir or device
    return connection


async def answer(
    stream: trio.abc.Stream,
    key: SigningKey,
    former: Sequence[SigningKey] = (),
    cohosted: SigningKey | None = None,
) -> NoiseStream:
    """Secure a stream that someone opened to us, and learn who."""
    connection = NoiseStream(stream, dialler=False)
    transcript = await connection.handshake(dialler=False)
    knock = await connection.receive(_MAX_PROOF)
    if cohosted and hmac.compare_digest(knock, _knock(cohosted.public, transcript)):
        key, connection.is_for_cohosted = cohosted, True
    for called in (key, *former):
        if hmac.compare_digest(knock, _knock(called.public, transcript)):
            break
    else:
        raise Malformed("the caller asked for another device")
    proof = key.sign(Purpose.LISTENER, transcript)
    if called is not key:
        proof = called.sign(Purpose.LISTENER, transcript + key.public) + key.public + proof
    await connection.send(proof)
    proof = await connection.receive(_MAX_PROOF)
    verify(proof[:32], Purpose.DIALLER, transcript, proof[32:])
    connection.device = proof[:32]
    return connection
