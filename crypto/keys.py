"""Signing keys and sealed boxes. One key serves one purpose, and a signature names its own."""

import hashlib
import hmac
from enum import Enum

import nacl.bindings
import nacl.exceptions
import nacl.public
import nacl.signing

from ..base.errors import Malformed

# Begins everything that is signed, derived or hashed into an id. The digit is a format version.
DOMAIN = b"kithmesh/1/"
_SIGNATURE_BYTES = 64


class Purpose(Enum):
    """What a signature is for. It is signed too, so that it passes for nothing else."""

    # A checkpoint's purpose is the start of its origin line, so that it is a C2SP note as signed.
    CHECKPOINT = b"log/"
    CERTIFICATE = b"certificate\0"
    REVOCATION = b"revocation\0"
    DIALLER = b"dialler\0"
    LISTENER = b"listener\0"
    BUNDLE = b"bundle\0"
    MEETING = b"meeting\0"
    TEAM = b"team\0"

    def bind(self, message: bytes) -> bytes:
        return DOMAIN + self.value + message


def derive(secret: bytes, label: str, context: bytes = b"") -> bytes:
    """32 bytes for one use of a secret, by HMAC-SHA-256."""
    return hmac.digest(secret, DOMAIN + label.encode() + b"\0" + context, "sha256")


class SigningKey:
    """An Ed25519 private key."""

    def __init__(self, seed: bytes) -> None:
        self._key = nacl.signing.SigningKey(seed)
        self.public, self._secret = nacl.bindings.crypto_sign_seed_keypair(seed)

    def sign(self, purpose: Purpose, message: bytes) -> bytes:
        return nacl.bindings.crypto_sign(purpose.bind(message), self._secret)[:_SIGNATURE_BYTES]

    def shared_with(self, public: bytes) -> bytes:
        """By X25519, with both keys converted as libsodium does it."""
        try:
            theirs = nacl.signing.VerifyKey(public).to_curve25519_public_key()
            return nacl.public.Box(self._key.to_curve25519_private_key(), theirs).shared_key()
        except nacl.exceptions.CryptoError:
            raise Malformed("that is no key") from None

    @property
    def expanded(self) -> bytes:
        """The form of RFC 8032, section 5.1.5, which libtorrent signs with."""
        digest = hashlib.sha512(bytes(self._key)).digest()
        return bytes([digest[0] & 248, *digest[1:31], digest[31] & 63 | 64]) + digest[32:]


def verify(public: bytes, purpose: Purpose, message: bytes, signature: bytes) -> None:
    try:
        nacl.signing.VerifyKey(public).verify(purpose.bind(message), signature)
    except nacl.exceptions.CryptoError:
        raise Malformed(f"bad {purpose.name.lower()} signature") from None


class BoxKey:
    """An X25519 private key that opens sealed boxes."""

    def __init__(self, secret: bytes) -> None:
        self._key = nacl.public.PrivateKey(secret)
        self.public = bytes(self._key.public_key)

    def shared_with(self, public: bytes) -> bytes:
        return nacl.public.Box(self._key, nacl.public.PublicKey(public)).shared_key()

    def unseal(self, box: bytes) -> bytes:
        try:
            return nacl.public.SealedBox(self._key).decrypt(box)
        except nacl.exceptions.CryptoError:
            raise Malformed("a sealed box does not open") from None


def seal(public: bytes, message: bytes) -> bytes:
    try:
        return nacl.public.SealedBox(nacl.public.PublicKey(public)).encrypt(message)
    except nacl.exceptions.CryptoError:
        raise Malformed("a box key is a point of small order") from None
