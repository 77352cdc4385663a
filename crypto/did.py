"""Ed25519 public keys as `did:key` addresses."""

from functools import lru_cache

import base58

from ..base.errors import Invalid

SCHEME = "did:key:"
_BASE58BTC = "z"
_ED25519_MULTICODEC = b"\xed\x01"
_LENGTH = 56


@lru_cache(maxsize=4096)
def to_did(public: bytes) -> str:
    return SCHEME + _BASE58BTC + base58.b58encode(_ED25519_MULTICODEC + public).decode()


@lru_cache(maxsize=4096)
def from_did(did: str) -> bytes:
    try:
        public = base58.b58decode(did[len(SCHEME) + 1 : _LENGTH])[len(_ED25519_MULTICODEC) :]
    except ValueError:
        public = b""
    if len(public) != 32 or to_did(public) != did:
        raise Invalid(f"{did[:70]!r} is not an address: copy all of it, from did:key:z6Mk on")
    return public


def is_did(text: str) -> bool:
    try:
        return bool(from_did(text))
    except Invalid:
        return False
