"""A device's signed statement of its log's size and root, in the form of a C2SP checkpoint."""

import hashlib
import struct
from base64 import b64encode
from dataclasses import dataclass
from functools import lru_cache
from typing import Self

from ...base.errors import Malformed
from ...crypto import Purpose, SigningKey, to_did, verify
from ...ext import MAX_SIZE

_LAYOUT = struct.Struct(">32sQ32s64s")
_ED25519 = b"\x01"  # the signature type that C2SP's signed notes assign


def _body(log: bytes, size: int, root: bytes) -> bytes:
    return f"{to_did(log)}\n{size}\n{b64encode(root).decode()}\n".encode()


# All batches of a catching up come under one checkpoint. A failure is never remembered.
@lru_cache(maxsize=64)
def _check(log: bytes, size: int, root: bytes, signature: bytes) -> None:
    verify(log, Purpose.CHECKPOINT, _body(log, size, root), signature)


@dataclass(frozen=True, slots=True)
class Checkpoint:
    """A log's size and Merkle root, signed by its device."""

    log: bytes
    size: int
    root: bytes
    signature: bytes

    BYTES = _LAYOUT.size

    @classmethod
    def sign(cls, key: SigningKey, size: int, root: bytes) -> Self:
        signature = key.sign(Purpose.CHECKPOINT, _body(key.public, size, root))
        return cls(key.public, size, root, signature)

    def check(self) -> None:
        _check(self.log, self.size, self.root, self.signature)

    def encode(self) -> bytes:
        return _LAYOUT.pack(self.log, self.size, self.root, self.signature)

    @classmethod
    def unpack(cls, data: bytes) -> Self:
        """Stored bytes as they are, which may be damaged."""
        return cls(*_LAYOUT.unpack(data))

    @classmethod
    def decode(cls, data: bytes) -> Self:
        if len(data) != cls.BYTES:
            raise Malformed("a checkpoint has the wrong length")
        checkpoint = cls.unpack(data)
        if not 0 < checkpoint.size <= MAX_SIZE:
            raise Malformed("a checkpoint's size is out of range")
        return checkpoint

    def note(self) -> str:
        origin, key_id = _signer(self.log)
        text = Purpose.CHECKPOINT.bind(_body(self.log, self.size, self.root)).decode()
        return f"{text}\n\u2014 {origin} {b64encode(key_id + self.signature).decode()}\n"


def _signer(log: bytes) -> tuple[str, bytes]:
    origin = Purpose.CHECKPOINT.bind(to_did(log).encode())
    return origin.decode(), hashlib.sha256(origin + b"\n" + _ED25519 + log).digest()[:4]


def verifier_key(log: bytes) -> str:
    """The log's key in the form that transparency-log tools take."""
    origin, key_id = _signer(log)
    return f"{origin}+{key_id.hex()}+{b64encode(_ED25519 + log).decode()}"
