"""Envelopes, and the events that valid ones become. The kernel reads and writes their bytes.

An id hashes the content's hash, so a tombstone that has only that hash in the content's place
has the same id. It can forge neither another author's id nor another type or reply link.
"""

import hashlib
from collections.abc import Iterable, Sequence
from datetime import UTC, datetime, timedelta
from typing import Any, NamedTuple

from ... import ext
from ...base import cbor
from ...base.errors import Malformed
from ...crypto import DOMAIN, from_did
from ..log import Run
from .attachments import ATTACHMENT_BYTES, MAX_ATTACHMENTS, Attachment
from .ids import Topic

# How a content begins whose nonce comes from an idempotency key. A random nonce is shorter.
KEYED = b"\x83\x58\x20"
_NO_FILES = b"\x80"
_EPOCH = datetime.fromtimestamp(0, UTC)
_ID_TAG = DOMAIN + b"event\0"


class Envelope(NamedTuple):
    """What an author writes into one entry, before it is encrypted."""

    clock: int
    sent_at: int  # Unix milliseconds by the author's clock: shown, never trusted
    type: str
    stream: str
    reply_to: bytes | None
    agent: str | None
    content: bytes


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
        return None if self.erased else ext.body_in(self.content)

    @property
    def attachments(self) -> list[Attachment]:
        # No attachment ends in the byte of an empty list, so most contents need no decoding.
        if self.erased or self.content.endswith(_NO_FILES):
            return []
        return [*map(Attachment._make, cbor.decode_trusted(self.content)[2])]

    @property
    def time(self) -> datetime:
        return time_of(self.sent_at)

    @property
    def topic(self) -> Topic:
        return Topic(self.channel, self.stream)

    @property
    def place(self) -> bytes:
        """Sorts a topic's events into the order that every peer sees."""
        return self.clock.to_bytes(8) + self.id

    def tombstone(self) -> Envelope:
        return Envelope._make((*self[6:-1], hashlib.sha256(self.content).digest()))


def time_of(sent_at: int) -> datetime:
    return _EPOCH + timedelta(milliseconds=sent_at)


def with_files(events: Iterable[Event]) -> list[Event]:
    return [event for event in events if event.content[-1] != 0x80 and not event.erased]


def read_events(
    run: Run, author: str, plaintexts: Iterable[bytes | None], seqs: Sequence[int], *, erased: bool
) -> list[Event | str]:
    """Each as an event, or as the reason why it is none."""
    named = _ID_TAG + from_did(author) + run.channel
    return ext.read_events(
        Event, plaintexts, seqs, named, run.channel, author, run.log, erased, _check_attachments
    )


def _check_attachments(encoded: bytes) -> None:
    try:
        if len(encoded) > MAX_ATTACHMENTS * ATTACHMENT_BYTES:
            raise Malformed("the attachments are too large")
        for fields in cbor.array(cbor.decode(encoded), 1, MAX_ATTACHMENTS):
            Attachment.parse(fields)
    except Malformed as error:
        raise ValueError(str(error)) from None
