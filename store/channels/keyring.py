"""Channel keys, and the grants that carry them.

A key belongs to one writer in one channel. Its id commits to the key, the writer, the channel and
the membership it was made under, so a member who passes it on cannot pass on another.
"""

import hashlib
import secrets
from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from ... import ext
from ...base import cbor
from ...base.errors import Malformed
from ...crypto import BoxKey, derive, seal
from ...crypto.cipher import decrypt_by_subkey, subkey
from ..database import Txn
from .acts import Tips, parse_tips
from .payloads import HEADER_BYTES, KEY_ID_BYTES, Form, header

# Not a stream of events: the name under which a change of keys is announced.
KEYS = "kith.keys"
MAX_BOXES = 4096
# In the place of the boxes' hash: the basis is another key's, and its acts may not all be known.
INHERITED = bytes(32)
_MAX_MEMBERSHIP = 1 << 20
_SEALED_BYTES = 32 + 48


class Basis(NamedTuple):
    """The membership that a key was made under."""

    boxes: bytes  # their hash
    tips: Tips  # the room's acts, if it is a room's
    revoked: list[bytes]

    @classmethod
    def of(cls, boxes: Iterable[bytes], tips: Tips, revoked: list[bytes]) -> "Basis":
        return cls(hashlib.sha256(b"".join(boxes)).digest(), tips, revoked)

    def encode(self) -> bytes:
        return cbor.encode([self.boxes, sorted(self.tips.items()), self.revoked])

    @classmethod
    def decode(cls, data: bytes) -> "Basis":
        if len(data) > _MAX_MEMBERSHIP:
            raise Malformed("a key's membership is too large")
        boxes, tips, revoked = cbor.array(cbor.decode(data), 3)
        names = [cbor.blob(name, 64) for name in cbor.array(revoked, 0, len(data))]
        return cls(cbor.blob(boxes, 32), parse_tips(tips), names)


def veiled(revoked: bytes) -> bytes:
    """A revoked device's name in a basis that friends read, who need not learn whose it was."""
    return hashlib.sha512(revoked).digest()


@dataclass(frozen=True, repr=False)
class ChannelKey:
    """The secret with which one device encrypts its entries in one channel."""

    channel: bytes
    writer: bytes
    secret: bytes
    membership: bytes

    @classmethod
    def generate(cls, channel: bytes, writer: bytes, membership: bytes) -> "ChannelKey":
        return cls(channel, writer, secrets.token_bytes(32), membership)

    @cached_property
    def id(self) -> bytes:
        context = self.writer + self.channel + self.membership
        return derive(self.secret, "key id", context)[:KEY_ID_BYTES]

    @cached_property
    def _cipher_key(self) -> bytes:
        return derive(self.secret, "envelope")

    @cached_property
    def basis(self) -> Basis:
        return Basis.decode(self.membership)

    def grants(self, boxes: Sequence[bytes]) -> Iterator[bytes]:
        for start in range(0, len(boxes), MAX_BOXES):
            sealed = [[box, seal(box, self.secret)] for box in boxes[start : start + MAX_BOXES]]
            yield header(Form.GRANT, self.id) + cbor.encode([self.writer, self.membership, sealed])

    def encrypt_many(self, form: Form, plaintexts: Iterable[bytes]) -> list[bytes]:
        clear, context = header(form, self.id), self.writer + self.channel
        return ext.encrypt_many(self._cipher_key, clear, context, plaintexts)

    def key_of_only(self, payload: bytes) -> bytes:
        """With which `open_only` opens this payload, and no other."""
        return subkey(self._cipher_key, payload[HEADER_BYTES:])

    def decrypt_many(self, form: int, payloads: Iterable[bytes | None]) -> list[bytes | None]:
        """None for each that does not authenticate."""
        clear, context = header(form, self.id), self.writer + self.channel
        return ext.decrypt_many(self._cipher_key, clear, context, payloads)


def open_only(key: bytes, payload: bytes, writer: bytes, channel: bytes) -> bytes:
    return decrypt_by_subkey(key, payload[HEADER_BYTES:], payload[:HEADER_BYTES] + writer + channel)


def open_grant(
    channel: bytes, key_id: bytes, rest: bytes, mine: Mapping[bytes, BoxKey]
) -> tuple[bytes, list[bytes], ChannelKey | None]:
    """The key's writer, the boxes that it is sealed to, and the key if one of them is mine."""
    writer, membership, pairs = cbor.array(cbor.decode(rest), 3)
    sealed = {
        cbor.blob(box, 32): cbor.blob(secret, _SEALED_BYTES)
        for box, secret in (cbor.array(pair, 2) for pair in cbor.array(pairs, 1, MAX_BOXES))
    }
    writer, key = cbor.blob(writer, 32), None
    Basis.decode(cbor.blob(membership))
    if box := next((box for box in mine if box in sealed), None):
        key = ChannelKey(channel, writer, mine[box].unseal(sealed[box]), membership)
        if key.id != key_id:
            raise Malformed("a grant holds another key than it names")
    return writer, list(sealed), key


class Keyring:
    """The channel keys that this device has, and who else has been given them."""

    def __init__(self, txn: Txn) -> None:
        self._keys, self._holders, self._current = txn["keys"], txn["holders"], txn["current"]
        self._found: dict[bytes, ChannelKey] = txn.memo(("keys",))

    def key(self, channel: bytes, writer: bytes, key_id: bytes) -> ChannelKey | None:
        name = channel + writer + key_id
        if name not in self._found:
            if (row := self._keys.get(name)) is None:
                return None
            self._found[name] = ChannelKey(channel, writer, row[:32], row[32:])
        return self._found[name]

    def newest(self, channel: bytes, writer: bytes) -> ChannelKey | None:
        return self.key(channel, writer, self._current.get(channel + writer) or b"")

    def current(self, channel: bytes, writer: bytes, membership: bytes) -> ChannelKey | None:
        """The writer's newest key, unless members or devices have changed since it was made."""
        key = self.newest(channel, writer)
        return key if key and key.membership == membership else None

    def take_grant(
        self, channel: bytes, log: bytes, key_id: bytes, rest: bytes, mine: Mapping[bytes, BoxKey]
    ) -> ChannelKey | None:
        """Note who was given the key. Returns it if it is new here."""
        writer, boxes, key = open_grant(channel, key_id, rest, mine)
        name = channel + writer + key_id
        self._holders.put(name + log + hashlib.sha256(rest).digest(), b"".join(boxes))
        if key is None or self._keys.get(name):
            return None
        self._keys.put(name, key.secret + key.membership)
        if writer == log:
            self._current.put(channel + writer, key_id)
        return key

    def held(self, channel: bytes) -> Iterator[ChannelKey]:
        for name, row in self._keys.under(channel).scan():
            yield ChannelKey(channel, name[:32], row[:32], row[32:])

    def holders(self, key: ChannelKey, granters: Container[bytes]) -> set[bytes]:
        """The boxes to which any of these devices has granted the key."""
        rows = self._holders.under(key.channel + key.writer + key.id).scan()
        return {
            boxes[start : start + 32]
            for name, boxes in rows
            if name[:32] in granters
            for start in range(0, len(boxes), 32)
        }
