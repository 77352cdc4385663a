"""Two nodes that do not know who the other is, finding out whether they share a secret.

Each runs on a Noise connection with no identities. All that is sent is bound to its handshake hash
and to the sender's side, so it cannot be replayed, reflected or passed on by someone in between.
"""

import hmac
import secrets
from collections.abc import Callable, Collection
from importlib import import_module
from typing import Any, Self

import trio

from ..base import cbor
from ..base.errors import Forbidden, Invalid, Malformed
from ..crypto import Link, Purpose, SigningKey, derive, verify
from .noise import NoiseStream

MAX_SECRETS = 8192
_TAG_BYTES = 12
_FEWEST_TAGS = 64
_MAX_CARD = 16 << 10


class WrongCode(Forbidden):
    """Raised when the two sides of a meeting have different codes."""


class Meeting:
    """An encrypted exchange in which two strangers find out whether they share a secret."""

    def __init__(self, connection: NoiseStream, transcript: bytes, dialled: bool) -> None:
        self._connection, self._transcript, self._dialled = connection, transcript, dialled
        self._ours, self._theirs = (transcript + bytes([side]) for side in (dialled, not dialled))

    @classmethod
    async def over(cls, stream: trio.abc.Stream, *, dialled: bool) -> Self:
        connection = NoiseStream(stream, dialler=dialled)
        return cls(connection, await connection.handshake(dialler=dialled), dialled)

    async def _swap(self, ours: bytes, most: int) -> bytes:
        """The caller goes first."""
        if self._dialled:
            await self._connection.send(ours)
        theirs = await self._connection.receive(most)
        if not self._dialled:
            await self._connection.send(ours)
        return theirs

    async def compare(self, held: Collection[bytes]) -> list[bytes]:
        """Those that both hold. Random tags hide how many there are, to a power of two."""
        held = list(held)[:MAX_SECRETS]
        tags = [derive(each, "meeting", self._ours)[:_TAG_BYTES] for each in held]
        size = max(_FEWEST_TAGS, 1 << (len(tags) - 1).bit_length())
        tags += [secrets.token_bytes(_TAG_BYTES) for _ in range(size - len(tags))]
        data = await self._swap(b"".join(sorted(tags)), MAX_SECRETS * _TAG_BYTES)
        theirs = {data[at : at + _TAG_BYTES] for at in range(0, len(data), _TAG_BYTES)}
        return [
            each for each in held if derive(each, "meeting", self._theirs)[:_TAG_BYTES] in theirs
        ]

    async def prove(self, password: bytes, spend: Callable[[], None]) -> None:
        """By SPAKE2, so a weak password allows one guess. `spend` is called before that is made."""
        spake2: Any = import_module("spake2")
        side = spake2.SPAKE2_A if self._dialled else spake2.SPAKE2_B
        state = side(password, idA=self._transcript)
        theirs = await self._swap(state.start(), 64)
        spend()
        try:
            key = state.finish(theirs)
        except Exception:  # a bad point raises one of several kinds
            raise WrongCode("the code was wrong") from None
        proof = await self._swap(derive(key, "pairing", self._ours), 32)
        if not hmac.compare_digest(proof, derive(key, "pairing", self._theirs)):
            raise WrongCode("the code was wrong")

    async def swap_cards(self, key: SigningKey, card: Link, port: int = 0) -> tuple[Link, int]:
        """Theirs, whose device they prove to be, and the port that it listens on."""
        ours = [str(card), port, key.sign(Purpose.MEETING, self._ours)]
        text, port, signature = cbor.array(
            cbor.decode(await self._swap(cbor.encode(ours), _MAX_CARD)), 3
        )
        try:
            card = Link.parse(cbor.text(text, _MAX_CARD), "card")
        except Invalid:
            raise Malformed("the other side's card is damaged") from None
        verify(card.certificate.device, Purpose.MEETING, self._theirs, cbor.blob(signature, 64))
        return card, cbor.uint(port, 1 << 16)
