"""CBOR as Kithmesh accepts it: one definite-length item, no repeated keys, no tags but bignums."""

from io import BytesIO
from typing import Any, cast

import cbor2

from .errors import Malformed

MAX_DEPTH = 80
_BIGNUM_TAGS = (2, 3)


class _NoTags(dict[int, Any]):
    # cbor2 falls back on its own decoders, which build regexes and cycles, after a KeyError.
    def __getitem__(self, tag: int) -> Any:
        raise KeyError(tag) if tag in _BIGNUM_TAGS else Malformed(f"CBOR tag {tag}")


_NO_TAGS = _NoTags()

encode = cbor2.dumps
# For bytes that this node wrote or has already checked.
decode_trusted = cbor2.loads


def decode(data: bytes) -> Any:
    source = BytesIO(data)
    try:
        value = cbor2.CBORDecoder(
            source,
            semantic_decoders=_NO_TAGS,
            max_depth=MAX_DEPTH,
            allow_indefinite=False,
            allow_duplicate_keys=False,
            strict_hashable_types=True,
        ).decode()
    except cbor2.CBORError as error:
        raise Malformed(f"bad CBOR: {error}") from None
    if source.tell() != len(data):
        raise Malformed("bad CBOR: bytes follow the item")
    return value


def uint(value: object, below: int = 1 << 63) -> int:
    if type(value) is not int or not 0 <= value < below:
        raise Malformed(f"expected a whole number below {below}")
    return value


def blob(value: object, length: int | None = None) -> bytes:
    if type(value) is not bytes or length not in (None, len(value)):
        raise Malformed(f"expected {length or 'some'} bytes")
    return value


def text(value: object, longest: int) -> str:
    if type(value) is not str or len(value) > longest:
        raise Malformed(f"expected text of at most {longest} characters")
    return value


def array(value: object, least: int = 0, most: int | None = None) -> list[Any]:
    """A list of `least` to `most` items; of exactly `least` if no `most` is given."""
    most = least if most is None else most
    if not isinstance(value, list) or not least <= len(cast("list[Any]", value)) <= most:
        raise Malformed(f"expected a list of {least} to {most} items")
    return cast("list[Any]", value)
