"""XChaCha20-Poly1305 with a random nonce in front; and for a file's chunks, ChaCha20-Poly1305."""

import secrets

import nacl.bindings
import nacl.exceptions
from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import ChaCha20Poly1305

from ..base.errors import Malformed

_NONCE = 24
_TAG = CHUNK_TAG = 16


def encrypt(key: bytes, plaintext: bytes, bound_to: bytes) -> bytes:
    nonce = secrets.token_bytes(_NONCE)
    return nonce + nacl.bindings.crypto_aead_xchacha20poly1305_ietf_encrypt(
        plaintext, bound_to, nonce, key
    )


def decrypt(key: bytes, sealed: bytes, bound_to: bytes) -> bytes:
    if len(sealed) < _NONCE + _TAG:
        raise Malformed("a ciphertext is cut short")
    try:
        return nacl.bindings.crypto_aead_xchacha20poly1305_ietf_decrypt(
            sealed[_NONCE:], bound_to, sealed[:_NONCE], key
        )
    except nacl.exceptions.CryptoError:
        raise Malformed("a ciphertext does not authenticate") from None


def encrypt_chunk(key: bytes, index: int, plaintext: bytes) -> bytes:
    """A key is for one file's bytes and no others, so the chunk's index is nonce enough."""
    return ChaCha20Poly1305(key).encrypt(index.to_bytes(12), plaintext, None)


def decrypt_chunk(key: bytes, index: int, sealed: bytes) -> bytes:
    try:
        return ChaCha20Poly1305(key).decrypt(index.to_bytes(12), sealed, None)
    except InvalidTag:
        raise Malformed("a chunk does not authenticate") from None
