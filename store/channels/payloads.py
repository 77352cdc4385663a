"""The clear bytes that begin every payload, and the payloads that need no key to obey."""

from collections.abc import Iterable
from enum import IntEnum
from typing import NamedTuple

from ...base import cbor
from ...base.errors import Malformed, check_version

VERSION = 1
KEY_ID_BYTES = 16
NO_KEY = bytes(KEY_ID_BYTES)
HEADER_BYTES = 2 + KEY_ID_BYTES
MAX_TARGETS = 1024


class Form(IntEnum):
    """What kind of payload an entry holds."""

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


class Target(NamedTuple):
    """An entry of the erasure's own channel."""

    log: bytes
    seq: int
    # Of its payload. After a fork the number alone could be another entry's, and two branches
    # that ended in erasures of one number would pass for the same.
    digest: bytes = b""

    def is_of(self, digest: bytes) -> bool:
        return self.digest in (b"", digest)


def encode_erasure(targets: Iterable[Target]) -> bytes:
    return header(Form.ERASURE) + cbor.encode([t if any(t[2:]) else t[:2] for t in targets])


def decode_erasure(rest: bytes) -> list[Target]:
    listed = [cbor.array(each, 2, 3) for each in cbor.array(cbor.decode(rest), 1, MAX_TARGETS)]
    return [
        Target(cbor.blob(log, 32), cbor.uint(seq), *(cbor.blob(each, 32) for each in digest))
        for log, seq, *digest in listed
    ]
