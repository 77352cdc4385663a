"""Turns what features want to say into payloads for the own log."""

import json
import secrets
from collections.abc import Sequence
from itertools import groupby
from typing import NamedTuple

from ...base import cbor
from ...base.errors import Conflict, Forbidden, Invalid
from ...crypto import Device, derive
from ..database import Txn
from ..log import Draft, Run
from . import payloads
from .admission import CLOCK_CEILING
from .attachments import Attachment
from .directory import Directory
from .envelope import MAX_LABEL, MAX_SENT_AT, RANDOM_NONCE_BYTES, Envelope, Event, encode_content
from .ids import Channel, Kind, is_room, room_of
from .keyring import Basis, ChannelKey, Keyring
from .payloads import Form
from .roster import Roster, roster_in
from .streams import RESERVED
from .timeline import Timeline
from .validity import cited_in


class Revoked(Forbidden):
    def __init__(
        self, text: str = "this device was revoked: link a new home with `kith device link`"
    ) -> None:
        super().__init__(text)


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


class Erasure(NamedTuple):
    """An event of this owner's to take back."""

    channel: Channel
    event: Event


class Edit(NamedTuple):
    """Automerge changes that stand or fall together, the last depending on the others."""

    room: bytes
    changes: Sequence[bytes]


class Clear(NamedTuple):
    """A payload that is not encrypted, as `Seating` makes them."""

    channel: bytes
    payload: bytes


Item = Post | Erasure | Edit | Clear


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
        self._sent_at = min(max(0, now_ns // 1_000_000), MAX_SENT_AT)
        self.makes_keys = False
        if Directory(txn).is_revoked(self._me, self._log):
            raise Revoked

    @property
    def drafts(self) -> list[Draft]:
        return [
            Draft(channel, [payload for _, _, payload in group], erasable)
            for (channel, erasable), group in groupby(self._entries, lambda entry: entry[:2])
        ]

    def add(self, item: Item) -> bytes | None:
        """Returns the id, if it is an event."""
        match item:
            case Post():
                return self._post(item)
            case Erasure():
                return self._erase(*item)
            case Edit(room, changes):
                plaintext = cbor.encode([self._sent_at, changes])
                self._entries.append(
                    (room, False, self._key(Channel(room)).encrypt(Form.EDIT, plaintext))
                )
            case Clear(channel, payload):
                self._entries.append((channel, False, payload))
        return None

    def _post(self, post: Post) -> bytes:
        channel, key = post.channel.id, post.idempotency_key
        check_type(post.type)
        if key is None:
            nonce = secrets.token_bytes(RANDOM_NONCE_BYTES)
        else:
            scoped = channel + cbor.encode(post.stream) + key.encode(errors="surrogatepass")
            nonce = derive(self._device.nonce_key, "idempotency", scoped)
        content = encode_content(nonce, post.body, post.attachments)
        clock = max(self._clock(channel) + 1, min(self._now_ns // 1000, CLOCK_CEILING))
        envelope = Envelope(
            clock, self._sent_at, post.type, post.stream, post.reply_to, None, content
        )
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
            payload = self._key(channel).encrypt(form, plaintext)
        self._entries.append((channel.id, erasable, payload))

    def _key(self, channel: Channel) -> ChannelKey:
        if key := self._keys.get(channel.id):
            return key
        members, tips = channel.members, dict[bytes, int]()
        if is_room(channel.id):
            roster = self._take_seat(channel.id)
            members, tips = roster.members, roster.tips
        directory = Directory(self._txn)
        boxes = directory.boxes(members)
        membership = Basis.of(boxes, tips, directory.revoked(members)).encode()
        key = Keyring(self._txn).current(channel.id, self._log, membership)
        if key is None:
            key = ChannelKey.generate(channel.id, self._log, membership)
            self._entries += [(channel.id, False, grant) for grant in key.grants(boxes)]
            self.makes_keys = True
        self._keys[channel.id] = key
        return key

    def _take_seat(self, channel: bytes) -> Roster:
        roster = roster_in(self._txn, room_of(channel))
        if roster is None or self._me not in roster.members:
            raise Forbidden("you are not a member of that room: ask an admin to invite you")
        # The lowest role, so that ceasing to be an admin voids no message.
        seats = roster.members[self._me]
        usable = [seat.id for seat in seats if seat.role == seats[0].role]
        if cited_in(self._txn, Run(self._log, channel)) not in usable:
            self._entries.append((channel, False, payloads.header(Form.CITATION) + usable[0]))
        return roster


def _meaning(event: Event) -> object:
    """Equal for two spellings of one message, such as with its keys in another order."""
    body = json.dumps(event.body, sort_keys=True)
    return event.type, event.stream, event.reply_to, body, event.attachments
