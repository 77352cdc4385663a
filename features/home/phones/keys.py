"""A member's key, which is stored only sealed under secrets that the member alone holds."""

import secrets
from base64 import b32encode
from textwrap import wrap

from nacl.exceptions import CryptoError
from nacl.secret import SecretBox

from ....crypto import derive

_CODE_BYTES = 15
# Base32 has no such digits, so they are misread letters.
_MISREAD = str.maketrans("018", "OIB")


def _box_of(secret: str) -> SecretBox:
    return SecretBox(derive(secret.encode(errors="replace"), "phone key"))


def seal(key: bytes, secret: str) -> str:
    return _box_of(secret).encrypt(key).hex()


def unseal(sealed: str, secret: str) -> bytes | None:
    try:
        return _box_of(secret).decrypt(bytes.fromhex(sealed))
    except CryptoError:
        return None


def new_recovery_code() -> str:
    return "-".join(wrap(b32encode(secrets.token_bytes(_CODE_BYTES)).decode(), 4))


def secret_of(recovery_code: str) -> str:
    """The secret in a recovery code, whatever its case, dashes and misread letters."""
    return "".join(filter(str.isalnum, recovery_code)).upper().translate(_MISREAD)
