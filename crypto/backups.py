"""The encryption of a backup: libsodium's secretstream, under a key that only the phrase gives.

Any device can write one, since the key is sealed to the owner's public recovery key. Nobody else
can, since it also takes the nonce key, which only the owner's devices have.
"""

import hashlib
import secrets
from collections.abc import Iterator
from typing import IO, Any

import nacl.bindings
import nacl.exceptions

from ..base.errors import Invalid, Malformed, check_version
from .did import from_did
from .identity import Device, Owner
from .keys import DOMAIN, derive, seal

VERSION = 1
MAGIC = b"kithmesh backup\n"
_SEALED, _LABEL, _STREAM_HEADER = 80, 16, 24
START_BYTES = len(MAGIC) + 1 + _SEALED + _LABEL
_MAX_SECTION = 4 << 20
DAMAGED = "this backup is damaged or cut short: use another copy of it"

_sodium: Any = nacl.bindings
_FINAL: int = _sodium.crypto_secretstream_xchacha20poly1305_TAG_FINAL


def _label(sealed: bytes, address: str) -> bytes:
    return hashlib.sha256(DOMAIN + b"backup\0" + sealed + from_did(address)).digest()[:_LABEL]


def is_backup_of(start: bytes, address: str) -> bool:
    """By a file's first bytes, which tell nothing to one who does not know the address."""
    sealed, label = start[len(MAGIC) + 1 : -_LABEL], start[-_LABEL:]
    return start.startswith(MAGIC) and label == _label(sealed, address)


class Sealer:
    """Write `start`, each section as it is sealed, and `end()`."""

    def __init__(self, device: Device) -> None:
        secret, certificate = secrets.token_bytes(32), device.certificate
        sealed = seal(certificate.recovery, secret)
        self._state = _sodium.crypto_secretstream_xchacha20poly1305_state()
        key = derive(device.nonce_key, "backup", secret)
        header: bytes = _sodium.crypto_secretstream_xchacha20poly1305_init_push(self._state, key)
        self.start = (
            MAGIC + bytes([VERSION]) + sealed + _label(sealed, certificate.address) + header
        )

    def seal(self, section: bytes, tag: int = 0) -> bytes:
        sealed: bytes = _sodium.crypto_secretstream_xchacha20poly1305_push(
            self._state, section, None, tag
        )
        return len(sealed).to_bytes(4) + sealed

    def end(self) -> bytes:
        return self.seal(b"", _FINAL)


def check_start(start: bytes) -> None:
    if len(start) < START_BYTES or not start.startswith(MAGIC):
        raise Invalid("that is not a backup: make one with `kith backup`")
    check_version("this backup", start[len(MAGIC)], VERSION)


def unseal(file: IO[bytes], owner: Owner) -> Iterator[bytes]:
    """The sections. Only reaching their end shows that the file is whole."""
    check_start(start := file.read(START_BYTES))
    if not is_backup_of(start, owner.address):
        raise Invalid("this backup is not of the identity that the phrase gives: check both")
    state = _sodium.crypto_secretstream_xchacha20poly1305_state()
    try:
        secret = owner.recovery.unseal(start[len(MAGIC) + 1 : -_LABEL])
        _sodium.crypto_secretstream_xchacha20poly1305_init_pull(
            state, file.read(_STREAM_HEADER), derive(owner.nonce_key, "backup", secret)
        )
        while True:
            sealed = file.read(min(int.from_bytes(file.read(4)), _MAX_SECTION))
            section, tag = _sodium.crypto_secretstream_xchacha20poly1305_pull(state, sealed)
            if tag == _FINAL:
                return
            yield section
    except (Malformed, nacl.exceptions.CryptoError):
        raise Invalid(DAMAGED) from None
