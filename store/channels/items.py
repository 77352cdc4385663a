"""What can be written."""

from collections.abc import Sequence
from typing import NamedTuple

from .attachments import Attachment
from .envelope import Event
from .ids import Channel
from .payloads import Form
from .roster import Roster


class Post(NamedTuple):
    """An event to write."""

    channel: Channel
    stream: str
    type: str
    body: object
    reply_to: bytes | None = None
    erasable: bool = False
    idempotency_key: str | None = None
    attachments: Sequence[Attachment] = ()
    agent: str | None = None


class Erasure(NamedTuple):
    """An event of this owner's to take back."""

    channel: Channel
    event: Event


class Edit(NamedTuple):
    """Automerge changes that stand or fall together, the last depending on the others."""

    room: bytes
    changes: Sequence[bytes]
    maker: bytes | None = None  # the device whose actors they have, if that may be another
    sent_at: int | None = None


class Clear(NamedTuple):
    """A payload that is not encrypted, such as a change to a room's members."""

    channel: bytes
    payload: bytes


class Founding(NamedTuple):
    """The first act of a room. What follows it in the same write may use that room already."""

    channel: bytes
    payload: bytes
    roster: Roster


class Audience(NamedTuple):
    """Whom a channel key is for: its membership, and the devices that it was sealed to."""

    membership: bytes
    boxes: frozenset[bytes]


class Repost(NamedTuple):
    """An envelope or a tombstone of this owner's, as it was in a log that has forked."""

    channel: Channel
    form: Form
    erasable: bool
    audience: Audience | None
    plaintext: bytes


Item = Post | Erasure | Edit | Clear | Founding | Repost


def count_events(items: Sequence[Item]) -> int:
    """How many events a write of them returns."""
    return sum([type(item) in (Post, Erasure) for item in items])
