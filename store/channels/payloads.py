"""The clear bytes that begin every payload, and the payloads that need no key to obey."""

from collections.abc import Iterable
from enum import IntEnum

from ...base import cbor
from ...base.errors import Malformed, check_version

VERSION = 1
KEY_ID_BYTES = 16
NO_KEY = bytes(KEY_ID_BYTES)
HEADER_BYTES = 2 + KEY_ID_BYTES
MAX_TARGETS = 1024


class Form(IntEnum):
    ENVELOPE = 1
    TOMBSTONE = 2
    GRANT = 3
    ERASURE = 4
    CERTIFICATE = 5
    REVOCATION = 6
    ACT = 7
    CITATION = 8
    EDIT = 9
    CARRIED = 10
    REPOST = 11  # an envelope that a forked log of the same owner had
    REEDIT = 12  # an edit that another device of the same owner made


def header(form: int, key_id: bytes = NO_KEY) -> bytes:
    return bytes([VERSION, form]) + key_id


def split(payload: bytes) -> tuple[int, bytes, bytes]:
    """The form, the key id and the rest."""
    if len(payload) < HEADER_BYTES:
        raise Malformed("a payload is cut short")
    if payload[0] != VERSION:
        check_version("a payload", payload[0], VERSION)
    return payload[1], payload[2:HEADER_BYTES], payload[HEADER_BYTES:]


def encode_erasure(targets: Iterable[tuple[bytes, int]]) -> bytes:
    """Targets are (log, sequence number) in the erasure's own channel."""
    return header(Form.ERASURE) + cbor.encode(list(targets))


def decode_erasure(rest: bytes) -> list[tuple[bytes, int]]:
    pairs = [cbor.array(pair, 2) for pair in cbor.array(cbor.decode(rest), 1, MAX_TARGETS)]
    return [(cbor.blob(log, 32), cbor.uint(seq)) for log, seq in pairs]
