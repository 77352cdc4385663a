"""Turns what features want to say into payloads for the own log."""

import json
import secrets
from collections.abc import Sequence
from itertools import groupby
from typing import NamedTuple

from ...base import cbor
from ...base.errors import Conflict, Invalid
from ...crypto import Device, derive
from ..database import Txn
from ..log import Draft
from . import payloads
from .admission import CLOCK_CEILING
from .directory import Directory
from .envelope import MAX_LABEL, MAX_SENT_AT, RANDOM_NONCE_BYTES, Envelope, Event, encode_content
from .ids import Channel, Kind
from .keyring import ChannelKey, Keyring, membership_of
from .payloads import Form
from .streams import RESERVED
from .timeline import Timeline


class Post(NamedTuple):
    """An event to write."""

    channel: Channel
    stream: str
    type: str
    body: object
    reply_to: bytes | None = None
    erasable: bool = False
    idempotency_key: str | None = None


class Erasure(NamedTuple):
    """An event of this owner's to take back."""

    channel: Channel
    event: Event


def check_type(type: str) -> None:
    if not 0 < len(type) <= MAX_LABEL or not type.isprintable():
        raise Invalid(f"a type is 1 to {MAX_LABEL} printable characters, such as chat")
    if type.startswith(RESERVED):
        raise Invalid(f"types that begin with {RESERVED} are the node's own: choose another")


class Composition:
    """The entries of one write. `under_way` are the writes before it that are not yet admitted."""

    def __init__(
        self, txn: Txn, device: Device, now_ns: int, under_way: Sequence["Composition"]
    ) -> None:
        self._txn, self._device, self._now_ns = txn, device, now_ns
        self._me, self._log = device.certificate.address, device.key.public
        self._timeline, self._under_way = Timeline(txn), under_way
        self._keys: dict[bytes, ChannelKey] = {}
        self._clocks: dict[bytes, int] = {}
        self._keyed: dict[bytes, Event] = {}  # by nonce
        self._entries: list[tuple[bytes, bool, bytes]] = []
        self.makes_keys = False

    @property
    def drafts(self) -> list[Draft]:
        return [
            Draft(channel, [payload for _, _, payload in group], erasable)
            for (channel, erasable), group in groupby(self._entries, lambda entry: entry[:2])
        ]

    def add(self, item: Post | Erasure) -> bytes:
        """Returns the event's id."""
        return self._erase(*item) if isinstance(item, Erasure) else self._post(item)

    def _post(self, post: Post) -> bytes:
        channel, key = post.channel.id, post.idempotency_key
        check_type(post.type)
        if key is None:
            nonce = secrets.token_bytes(RANDOM_NONCE_BYTES)
        else:
            scoped = channel + cbor.encode(post.stream) + key.encode(errors="surrogatepass")
            nonce = derive(self._device.nonce_key, "idempotency", scoped)
        content = encode_content(nonce, post.body)
        sent_at = min(max(0, self._now_ns // 1_000_000), MAX_SENT_AT)
        clock = max(self._clock(channel) + 1, min(self._now_ns // 1000, CLOCK_CEILING))
        envelope = Envelope(clock, sent_at, post.type, post.stream, post.reply_to, None, content)
        id = envelope.id(self._me, channel)
        if key is not None:
            event = Event(id, channel, self._me, self._log, 0, False, *envelope)
            if earlier := self._earlier(nonce, event):
                return earlier.id
            self._keyed[nonce] = event
        self._clocks[channel] = clock
        self._seal(post.channel, Form.ENVELOPE, envelope, erasable=post.erasable)
        return id

    def _clock(self, channel: bytes) -> int:
        if channel in self._clocks:
            return self._clocks[channel]
        pending = (other._clocks.get(channel, 0) for other in self._under_way)
        return max(self._txn["clocks"].number(channel), *pending, 0)

    def _earlier(self, nonce: bytes, event: Event) -> Event | None:
        """What this idempotency key has already written, in this write or for good."""
        if written := self._timeline.get(event.id):
            return written
        first_id = self._txn["nonces"].get(nonce)
        written = self._keyed.get(nonce) or (self._timeline.get(first_id) if first_id else None)
        # One under way may still fail, so this write is made too. The two share an id.
        pending = (other._keyed[nonce] for other in self._under_way if nonce in other._keyed)
        if (first := written or next(pending, None)) and _meaning(first) != _meaning(event):
            raise Conflict("that idempotency key was used for something different: use a new one")
        return written

    def _erase(self, channel: Channel, event: Event) -> bytes:
        copies = [copy for copy in self._timeline.copies(event) if not copy.erased]
        # The tombstone goes first, so that no peer ever sees a hole.
        self._seal(channel, Form.TOMBSTONE, event.tombstone(), erasable=False)
        erasure = payloads.encode_erasure((copy.log, copy.seq) for copy in copies)
        self._entries.append((channel.id, False, erasure))
        return event.id

    def _seal(self, channel: Channel, form: Form, envelope: Envelope, *, erasable: bool) -> None:
        plaintext = cbor.encode(envelope)
        if channel.id[0] == Kind.PUBLIC:
            payload = payloads.header(form) + plaintext
        else:
            payload = (self._keys.get(channel.id) or self._key(channel)).encrypt(form, plaintext)
        self._entries.append((channel.id, erasable, payload))

    def _key(self, channel: Channel) -> ChannelKey:
        boxes = Directory(self._txn).boxes(channel.members)
        membership = membership_of(boxes)
        key = Keyring(self._txn).current(channel.id, self._log, membership)
        if key is None:
            key = ChannelKey.generate(channel.id, self._log, membership)
            self._entries.append((channel.id, False, key.grant(boxes)))
            self.makes_keys = True
        self._keys[channel.id] = key
        return key


def _meaning(event: Event) -> object:
    """Equal for two spellings of one message, such as with its keys in another order."""
    return event.type, event.stream, event.reply_to, json.dumps(event.body, sort_keys=True)
