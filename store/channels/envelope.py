"""Envelopes, and the events that valid ones become.

    envelope = [clock, sent_at, type, stream, reply_to, agent, content]
    content  = the bytes of [nonce, body, attachments]

An id hashes the content's hash, so a tombstone that has only that hash in the content's place
has the same id. It can forge neither another author's id nor another type or reply link.
"""

import hashlib
import math
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from typing import Any, NamedTuple

from ...base import cbor
from ...base.errors import Invalid, Malformed, TooLarge
from ...crypto import DOMAIN, from_did
from .attachments import ATTACHMENT_BYTES, MAX_ATTACHMENTS, Attachment
from .ids import Topic

MAX_BODY = 1 << 20
MAX_NESTING = 64
MAX_LABEL = 128
# The last millisecond of the year 9999, past which a time cannot be written in RFC 3339.
MAX_SENT_AT = 253_402_300_799_999
RANDOM_NONCE_BYTES = 16
KEYED_NONCE_BYTES = 32
# What a content adds to its body.
_CONTENT_ROOM = 64
_MAX_INTEGER_BITS = 4096
_EPOCH = datetime.fromtimestamp(0, UTC)
_ID_TAG = DOMAIN + b"event\0"


class Envelope(NamedTuple):
    clock: int
    sent_at: int  # Unix milliseconds by the author's clock: shown, never trusted
    type: str
    stream: str
    reply_to: bytes | None
    agent: str | None
    content: bytes

    def id(self, author: str, channel: bytes, *, erased: bool = False) -> bytes:
        digest = self.content if erased else hashlib.sha256(self.content).digest()
        labels = cbor.encode(self[2:6])
        return hashlib.sha256(_ID_TAG + from_did(author) + channel + digest + labels).digest()

    @classmethod
    def decode(cls, data: bytes) -> "Envelope":
        clock, sent_at, type_, stream, reply_to, agent, content = cbor.array(cbor.decode(data), 7)
        return cls(
            cbor.uint(clock),
            cbor.uint(sent_at, MAX_SENT_AT + 1),
            cbor.text(type_, MAX_LABEL),
            cbor.text(stream, MAX_LABEL),
            None if reply_to is None else cbor.blob(reply_to, 32),
            None if agent is None else cbor.text(agent, MAX_LABEL),
            cbor.blob(content),
        )


class Event(NamedTuple):
    """A valid envelope with its origin. All that a feature ever sees of a log."""

    id: bytes
    channel: bytes
    author: str
    log: bytes
    seq: int
    erased: bool
    clock: int
    sent_at: int
    type: str
    stream: str
    reply_to: bytes | None
    agent: str | None
    content: bytes

    @property
    def body(self) -> Any:
        """A fresh copy each time, so that no reader can change it for another."""
        return None if self.erased else cbor.decode_trusted(self.content)[1]

    @property
    def attachments(self) -> list[Attachment]:
        # No attachment ends in the byte of an empty list, so most contents need no decoding.
        if self.erased or self.content.endswith(b"\x80"):
            return []
        return [*map(Attachment._make, cbor.decode_trusted(self.content)[2])]

    @property
    def time(self) -> datetime:
        return _EPOCH + timedelta(milliseconds=self.sent_at)

    @property
    def topic(self) -> Topic:
        return Topic(self.channel, self.stream)

    @property
    def place(self) -> bytes:
        """Sorts a topic's events into the order that every peer sees."""
        return self.clock.to_bytes(8) + self.id

    @property
    def envelope(self) -> Envelope:
        return Envelope._make(self[6:])

    def tombstone(self) -> Envelope:
        return self.envelope._replace(content=hashlib.sha256(self.content).digest())


def check_body(body: object, what: str = "the body") -> None:
    if problem := _not_json(body, MAX_NESTING):
        raise Invalid(f"{what} is not JSON that can be stored: it holds {problem}")


def encode_content(nonce: bytes, body: object, attachments: Sequence[Attachment] = ()) -> bytes:
    check_body(body)
    try:
        encoded = cbor.encode(body)
    except UnicodeEncodeError:
        raise Invalid("the body is not valid Unicode: it holds half a surrogate pair") from None
    if len(encoded) > MAX_BODY:
        raise TooLarge(
            f"the body is {len(encoded):,} bytes, past the limit of {MAX_BODY:,}: split it"
        )
    if len(attachments) > MAX_ATTACHMENTS:
        raise TooLarge(f"a message has at most {MAX_ATTACHMENTS} files: send several messages")
    return b"\x83" + cbor.encode(nonce) + encoded + cbor.encode(attachments)


def check_content(content: bytes) -> bytes:
    """Returns the nonce."""
    nonce, body, attachments = cbor.array(cbor.decode(content), 3)
    for fields in cbor.array(attachments, 0, MAX_ATTACHMENTS):
        Attachment.parse(fields)
    if len(content) > MAX_BODY + _CONTENT_ROOM + len(attachments) * ATTACHMENT_BYTES:
        raise Malformed("a body is too large")
    if problem := _not_json(body, MAX_NESTING):
        raise Malformed(f"a body holds {problem}")
    return cbor.blob(nonce)


def _not_json(value: Any, depth: int) -> str | None:
    """What keeps the value from being JSON, if anything."""
    kind: Any = value.__class__
    if kind is str or kind is bool or value is None:
        return None
    if kind is int:
        return "a number too long" if value.bit_length() > _MAX_INTEGER_BITS else None
    if kind is float:
        return None if math.isfinite(value) else "a number that is not finite"
    if kind is dict:
        if any(type(key) is not str for key in value):
            return "a key that is not text"
        value = value.values()
    elif kind is not list and kind is not tuple:
        return f"a value of type {kind.__name__}"
    if not depth:
        return f"more than {MAX_NESTING} levels of nesting"
    for item in value:
        if problem := _not_json(item, depth - 1):
            return problem
    return None
