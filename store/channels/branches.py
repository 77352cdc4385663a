"""What a forked log's heir writes again, so that every peer gets both branches.

Peers stop a forked log wherever they happen to be, so all of it is written again, and not only
what differs. An event keeps its id, an act its seat and a change its hash: each counts once.
"""

from collections.abc import Callable, Container, Iterable, Iterator
from contextlib import suppress
from functools import cache, partial

from ... import ext
from ...base.errors import Malformed
from ...crypto import Device
from ..database import Txn
from ..log import Entry, Run
from . import payloads
from .basis import knows_basis
from .directory import Directory
from .envelope import read_events
from .ids import UNENCRYPTED, Channel, Kind, is_room, room_of
from .items import Audience, Clear, Edit, Item, Repost
from .keyring import ChannelKey, open_grant
from .payloads import Form
from .roster import roster_in
from .timeline import Timeline
from .validity import bounds_in, within


class Branch:
    """One branch of one run, to be given its entries in order from the first.

    The events of the streams that are `left_out` are not written again.
    """

    def __init__(
        self, run: Run, heir: Device, forked: Container[bytes], left_out: Container[str]
    ) -> None:
        self._forked, self._left_out = forked, left_out
        # Whether something was left for later, since its writer knew of more than is known here.
        self.is_early = False
        self._run, self._boxes, self._me = run, heir.boxes, heir.certificate.address
        self._keys: dict[bytes, tuple[ChannelKey, Audience]] = {}
        self._seat = b""

    def items(self, txn: Txn, entries: Iterable[Entry]) -> Iterator[tuple[Entry, Item]]:
        channel, is_known = (
            self._channel(txn),
            cache(partial(knows_basis, txn, forked=self._forked)),
        )
        for entry in entries:
            item = None
            with suppress(Malformed, ValueError):
                item = self._item(txn, channel, entry, is_known)
            if item:
                yield entry, item

    def _channel(self, txn: Txn) -> Channel:
        """A recipient of whom no device is known yet is given the key when one is."""
        id = self._run.channel
        owners = Directory(txn).owners() if id[0] == Kind.DIRECT else ()
        direct = (Channel.between(self._me, owner) for owner in owners)
        return next((each for each in direct if each.id == id), Channel(id, (self._me,)))

    def _item(
        self, txn: Txn, channel: Channel, entry: Entry, is_known: Callable[[ChannelKey], bool]
    ) -> Item | None:
        form, key_id, rest = payloads.split(payload := entry.payload or b"")
        match form:
            case Form.ACT | Form.REVOCATION:
                return Clear(channel.id, payload)
            case Form.CITATION:
                self._seat = rest
            case Form.GRANT:
                writer, boxes, key = open_grant(channel.id, key_id, rest, self._boxes)
                if key and writer == self._run.log:
                    self._keys.setdefault(key_id, (key, Audience(key.membership, frozenset(boxes))))
            case Form.ENVELOPE | Form.REPOST | Form.TOMBSTONE if channel.id[0] in UNENCRYPTED:
                return self._again(txn, Repost(channel, Form(form), entry.erasable, None, rest))
            case _ if key_id in self._keys and not self._is_void(txn, entry.seq):
                key, audience = self._keys[key_id]
                # Or it could go to someone whose removal has yet to arrive.
                if not is_known(key):
                    self.is_early = True
                elif plaintext := key.decrypt_many(form, [payload])[0]:
                    repost = Repost(channel, Form(form), entry.erasable, audience, plaintext)
                    return self._again(txn, repost)
            case _:
                pass
        return None

    def _is_void(self, txn: Txn, seq: int) -> bool:
        """What a removal has cut off does not come back under a later seat."""
        channel = self._run.channel
        roster = roster_in(txn, room_of(channel)) if is_room(channel) else None
        seat = roster and roster.seats.get(self._seat)
        return bool(seat and seat.cut is not None and not within(bounds_in(txn, self._run), seq))

    def _again(self, txn: Txn, was: Repost) -> Item | None:
        if was.form in (Form.EDIT, Form.REEDIT):
            named = (self._run.log if was.form == Form.EDIT else b"") + was.plaintext
            sent_at, changes = ext.read_edit(named[32:])
            return Edit(was.channel.id, [change.raw for change in changes], named[:32], sent_at)
        if was.form == Form.TOMBSTONE:
            return was
        (event,) = read_events(self._run, self._me, [was.plaintext], [0], erased=False)
        if isinstance(event, str) or event.stream in self._left_out:
            return None
        if (held := Timeline(txn).get(event.id)) and held.erased:
            return None
        return was._replace(form=Form.REPOST)
