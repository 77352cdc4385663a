"""Turns what features want to say into payloads for the own log."""

import json
from collections.abc import Sequence
from dataclasses import replace
from itertools import groupby
from typing import Any, cast

from ... import ext
from ...base import cbor
from ...base.errors import Conflict, Forbidden, KithError
from ...crypto import Device, derive
from ...ext import MAX_SENT_AT
from ..database import Txn
from ..log import Draft, LogReader, Run
from . import payloads
from .clocks import Clocks, clock_name
from .cursors import Cursor
from .directory import Directory
from .envelope import KEYED, Envelope, Event, read_events
from .ids import FOR_FRIENDS, UNENCRYPTED, Channel, Kind, Topic, is_room, room_of
from .items import Audience, Edit, Erasure, Founding, Item, Post, Repost
from .keyring import INHERITED, Basis, ChannelKey, Keyring, veiled
from .payloads import Form
from .posting import write_posts
from .roster import Roster, roster_in
from .timeline import Timeline
from .validity import cited_in

# The tables that say which key a device writes a channel with.
_DECIDING_KEYS = ("devices", "revoked", "rosters", "citations", "keys", "current")


class Revoked(Forbidden):
    """Raised when a revoked device tries to write."""

    def __init__(
        self, text: str = "this device was revoked: link a new home with `kith device link`"
    ) -> None:
        super().__init__(text)


class Composition:
    """The entries of one commit. The views must hold all that this device wrote before it."""

    def __init__(self, txn: Txn, device: Device, now_ns: int, logs: LogReader) -> None:
        self._logs, self._forked = logs, logs.forked
        self._txn, self._device, self._now_ns = txn, device, now_ns
        self._me, self._log = device.certificate.address, device.key.public
        self._timeline = Timeline(txn)
        self._keys: dict[Channel, ChannelKey] = {}
        self._cited: set[bytes] = set()
        self._founded: dict[bytes, Roster] = {}
        self._clocks: dict[bytes, int] = {}  # the last given out, by the clock's name
        self._keyed: dict[bytes, Event] = {}  # by nonce
        self.drafts: list[Draft] = []
        self.events: dict[bytes, Event] = {}  # by payload, of most that are encrypted
        self._sealed: dict[bytes, int] = {}  # how many entries, by channel
        self._done = 0
        self._sent_at = min(max(0, now_ns // 1_000_000), MAX_SENT_AT)
        self.check_allowed(txn)

    def check_allowed(self, txn: Txn) -> None:
        """Raise if this device may not write, or no longer where it has just done so."""
        if Directory(txn).is_revoked(self._me, self._log):
            raise Revoked
        for channel in self._keys:
            if is_room(channel.id):
                self._seated(roster_in(txn, room_of(channel.id)))

    def add(self, items: Sequence[Item]) -> list[bytes]:
        """Returns the ids of those that are events. An error says which item it is about."""
        ids: list[bytes] = []
        for _, group in groupby(items, _kind_of):
            alike = list(group)
            try:
                ids += self._add(alike)
            except KithError as error:
                raise error.bare().in_item(self._done + (error.item or 0)) from None
            self._done += len(alike)
        return ids

    def _add(self, alike: list[Any]) -> list[bytes]:
        match alike[0]:
            case Post():
                return self._post(alike)
            case Erasure():
                return [self._erase(*erasure) for erasure in alike]
            case Edit(room, _, maker):
                plaintexts = [cbor.encode([e.sent_at or self._sent_at, e.changes]) for e in alike]
                if maker in (None, self._log):
                    self._seal(Channel(room), Form.EDIT, plaintexts, erasable=False)
                else:
                    named = [maker + plaintext for plaintext in plaintexts]
                    self._seal(Channel(room), Form.REEDIT, named, erasable=False)
            case Repost(channel, form, erasable, audience):
                key = audience and self._key_for(channel.id, audience)
                plaintexts = [each.plaintext for each in alike]
                self._seal(channel, form, plaintexts, erasable=erasable, key=key)
            case Founding(room, payload, roster):
                # The log may have got a new key since the act was made.
                self._founded[room] = replace(roster, tips={self._log: 1})
                self.drafts.append(Draft(room, [payload], False))
            case _:
                self.drafts.append(Draft(alike[0].channel, [each.payload for each in alike], False))
        return []

    def _post(self, posts: list[Post]) -> list[bytes]:
        """They are for one stream of one channel."""
        channel = posts[0].channel
        first = self._next_clock(clock := clock_name(Topic(channel.id, posts[0].stream)))
        plaintexts = write_posts(posts, first, self._sent_at, self._keyed_nonce)
        run = Run(self._log, channel.id)
        seq = self._logs.head(run).count + self._sealed.get(channel.id, 0)
        seqs = range(seq, seq + len(posts))
        events = cast("list[Event]", read_events(run, self._me, plaintexts, seqs, erased=False))
        ids = [event.id for event in events]
        if any(post.idempotency_key is not None for post in posts):
            found = (self._repeated(event, at) for at, event in enumerate(events))
            repeats = {at: id for at, id in enumerate(found) if id}
            ids = [repeats.get(at, id) for at, id in enumerate(ids)]
            if repeats:
                # Clocks may rise no faster than entries are written (rule 9).
                kept = [event for at, event in enumerate(events) if at not in repeats]
                events = []
                plaintexts = ext.write_envelopes(
                    Envelope(first + at, *each[7:]) for at, each in enumerate(kept)
                )
        if plaintexts:
            self._clocks[clock] = first + len(plaintexts) - 1
            self._seal(channel, Form.ENVELOPE, plaintexts, erasable=posts[0].erasable)
            if events and channel.id[0] not in UNENCRYPTED:
                self.events.update(zip(self.drafts[-1].payloads, events, strict=True))
        return ids

    def _keyed_nonce(self, post: Post) -> bytes:
        key = (post.idempotency_key or "").encode(errors="surrogatepass")
        scoped = post.channel.id + cbor.encode(post.stream) + key
        return derive(self._device.nonce_key, "idempotency", scoped)

    def _repeated(self, event: Event, index: int) -> bytes | None:
        """The id of what its idempotency key has written already."""
        if not event.content.startswith(KEYED):
            return None
        nonce = event.content[len(KEYED) :][:32]
        try:
            earlier = self._earlier(nonce, event)
        except Conflict as error:
            raise error.in_item(index) from None
        if earlier is None:
            self._keyed[nonce] = event
        return earlier and earlier.id

    def _next_clock(self, name: bytes) -> int:
        if name in self._clocks:
            return self._clocks[name] + 1
        return Clocks(self._txn, self._timeline).next(name, self._now_ns, self._me)

    def _earlier(self, nonce: bytes, event: Event) -> Event | None:
        """What this idempotency key has already written, in this write or for good."""
        if written := self._timeline.get(event.id):
            return written
        first_id = self._txn["nonces"].get(nonce)
        written = self._keyed.get(nonce) or (self._timeline.get(first_id) if first_id else None)
        if written and _meaning(written) != _meaning(event):
            raise Conflict("that idempotency key was used for something different: use a new one")
        return written

    def _erase(self, channel: Channel, event: Event) -> bytes:
        copies = [copy for copy in self._timeline.copies(event) if not copy.erased]
        # The tombstone goes first, so that no peer ever sees a hole.
        self._seal(
            channel, Form.TOMBSTONE, ext.write_envelopes([event.tombstone()]), erasable=False
        )
        targets = [
            payloads.Target(copy.log, copy.seq, entry.digest)
            for copy in copies
            for entry in self._logs.read(Run(copy.log, channel.id), copy.seq, 1)
        ]
        if targets:
            self.drafts.append(Draft(channel.id, [payloads.encode_erasure(targets)], False))
        return event.id

    def _seal(
        self,
        channel: Channel,
        form: Form,
        plaintexts: list[bytes],
        *,
        erasable: bool,
        key: ChannelKey | None = None,
    ) -> None:
        if channel.id[0] in UNENCRYPTED:
            sealed = [payloads.header(form) + plaintext for plaintext in plaintexts]
        else:
            sealed = (key or self._key(channel)).encrypt_many(form, plaintexts)
        self.drafts.append(Draft(channel.id, sealed, erasable))
        self._sealed[channel.id] = self._sealed.get(channel.id, 0) + len(sealed)

    def _key(self, channel: Channel) -> ChannelKey:
        if channel not in self._keys:
            is_for_friends = channel.id[0] in FOR_FRIENDS
            self._keys[channel] = (self._friends_key if is_for_friends else self._known_key)(
                channel
            )
        return self._keys[channel]

    def _known_key(self, channel: Channel) -> ChannelKey:
        """Finding it reads every member's devices, so one that needs no new entry is remembered."""
        known, name = self._txn.memo(_DECIDING_KEYS), (channel, self._log)
        if (key := known.get(name)) is None:
            count, key = len(self.drafts), self._members_key(channel)
            if not self.drafts[count:] and not self._founded and channel.id not in self._cited:
                known[name] = key
        return key

    def _members_key(self, channel: Channel) -> ChannelKey:
        members, tips = channel.members, dict[bytes, int]()
        if is_room(channel.id):
            roster = self._take_seat(channel.id)
            members, tips = roster.members, roster.tips
        directory = Directory(self._txn)
        boxes = directory.boxes(members)
        membership = Basis.of(boxes, tips, directory.revoked(members)).encode()
        key = Keyring(self._txn).current(channel.id, self._log, membership)
        return key or self._make_key(channel.id, membership, boxes)

    def _friends_key(self, channel: Channel) -> ChannelKey:
        """The newest serves while it is with just these friends, whenever each was given it."""
        directory, keyring = Directory(self._txn), Keyring(self._txn)
        boxes = directory.boxes(channel.members)
        revoked = sorted(map(veiled, directory.revoked(channel.members)))
        key = keyring.newest(channel.id, self._log)
        if key and key.basis.revoked == revoked:
            holders = keyring.holders(key, self._logs.latest)
            if holders == {*boxes}:
                return key
        book = self._logs.runs_in(Channel.own(self._me).id)
        tips = {run.log: Cursor.stored(self._txn, run).next for run in book}
        return self._make_key(channel.id, Basis.of(boxes, tips, revoked).encode(), boxes)

    def _key_for(self, channel: bytes, audience: Audience) -> ChannelKey | None:
        """A key of its own for a repost in a chat, if some member could not read the original."""
        if not (roster := channel[0] == Kind.CHAT and self._take_seat(channel)):
            return None
        directory, basis = Directory(self._txn), Basis.decode(audience.membership)

        def could_read(member: str) -> bool:
            if member == self._me or not audience.boxes.isdisjoint(directory.boxes((member,))):
                return True
            if roster.was_seated(member, basis.tips):
                return not any(log in self._forked for log in basis.tips)  # or they were removed
            return roster.history

        if len(readers := [*filter(could_read, roster.members)]) == len(roster.members):
            return None
        membership = basis._replace(boxes=INHERITED).encode()
        return self._make_key(channel, membership, directory.boxes(readers))

    def _make_key(self, channel: bytes, membership: bytes, boxes: Sequence[bytes]) -> ChannelKey:
        key = ChannelKey.generate(channel, self._log, membership)
        self.drafts.append(Draft(channel, [*key.grants(boxes)], False))
        return key

    def _seated(self, roster: Roster | None) -> Roster:
        if roster is None or self._me not in roster.members:
            raise Forbidden("you are not a member of that room: ask an admin to invite you")
        return roster

    def _take_seat(self, channel: bytes) -> Roster:
        room = room_of(channel)
        roster = self._seated(roster_in(self._txn, room) or self._founded.get(room))
        # The lowest role, so that ceasing to be an admin voids no message.
        seats = roster.members[self._me]
        usable = [seat.id for seat in seats if seat.role == seats[0].role]
        if (
            channel not in self._cited
            and cited_in(self._txn, Run(self._log, channel)) not in usable
        ):
            self._cited.add(channel)
            self.drafts.append(Draft(channel, [payloads.header(Form.CITATION) + usable[0]], False))
        return roster


def _kind_of(item: Item) -> object:
    """Equal for items that can be written together."""
    if type(item) is Post:
        return item[0].id, item[1], item[5]
    return item[:4] if type(item) is Repost else (type(item), item[0], getattr(item, "maker", None))


def _meaning(event: Event) -> object:
    """Equal for two spellings of one message, such as with its keys in another order."""
    body = json.dumps(event.body, sort_keys=True)
    return event.type, event.stream, event.reply_to, body, event.attachments
