"""XChaCha20-Poly1305 with a random nonce in front of the ciphertext."""

import secrets

import nacl.bindings
import nacl.exceptions

from ..base.errors import Malformed

_NONCE = 24
_TAG = 16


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
