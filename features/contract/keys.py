"""Values as bytes that sort as they do, for the keys and indexes of tables.

False sorts before true, then come numbers by size, text by code point, and last bytes.
"""

import hashlib
from decimal import Decimal

# Longer text is indexed by this much of it and its hash, so equality stays exact.
INDEXED_BYTES = 4096
_FALSE, _TRUE, _NEGATIVE, _ZERO, _POSITIVE, _TEXT, _BYTES = (bytes([n]) for n in range(1, 8))
_COMPLEMENT = bytes(range(255, -1, -1))

Scalar = bool | int | float | str


def text_start(text: str) -> bytes:
    """What the index entries of all text with this beginning start with."""
    return _TEXT + text.encode()[:INDEXED_BYTES].replace(b"\0", b"\0\xff")


def sortable(value: Scalar | bytes) -> bytes:
    """No result is the beginning of another, so a key can follow it."""
    if isinstance(value, bytes):
        return _BYTES + value.replace(b"\0", b"\0\xff") + b"\0\0"
    if isinstance(value, str):
        whole = value.encode()
        rest = b"\1" + hashlib.sha256(whole).digest() if len(whole) > INDEXED_BYTES else b"\0"
        return text_start(value) + b"\0" + rest
    if isinstance(value, bool):
        return _TRUE if value else _FALSE
    if not value:
        return _ZERO
    if isinstance(value, int):
        digits = str(abs(value))
        magnitude = len(digits) - 1
    else:
        # As the plain type, since a subclass such as an enum has a repr of its own.
        exact = Decimal(repr(float(value)))
        digits, magnitude = "".join(map(str, exact.as_tuple().digits)), exact.adjusted()
    size = (magnitude + (1 << 15)).to_bytes(2) + digits.rstrip("0").encode() + b"\0"
    return _POSITIVE + size if value > 0 else _NEGATIVE + size.translate(_COMPLEMENT)
