"""Giving each key held here to the devices that are entitled to it and lack it.

A key names the revocations and acts that its writer knew of, and is passed on only by a device that
knows them too. Otherwise one who had not heard of a removal would hand the new key to the removed.
"""

from collections.abc import Callable, Collection, Iterable, Iterator

from ..crypto import Certificate
from .channels import (
    FOR_FRIENDS,
    Channel,
    ChannelKey,
    Keyring,
    Kind,
    Roster,
    chat_of,
    is_room,
    knows_basis,
    room_of,
)
from .channels.keyring import INHERITED
from .log import Draft, Logs
from .projections import Snapshot


class Resealing:
    """Drafts the grants that give channel keys to devices which may read them and lack them.

    `nearby` are the owners who are connected, or for whom a bundle is being made.
    """

    def __init__(self, snapshot: Snapshot, logs: Logs, me: str, nearby: Collection[str]) -> None:
        self._snapshot, self._logs, self._me, self._nearby = snapshot, logs, me, nearby
        self._directory, self._keyring = snapshot.directory, Keyring(snapshot.txn)

    def drafts(
        self, channels: Collection[bytes] | None, friends: Callable[[Snapshot], Collection[str]]
    ) -> Iterator[Draft]:
        """For these channels, or for all."""
        for id in (Channel.published(kind, self._me).id for kind in FOR_FRIENDS):
            if (channels is None or id in channels) and self._logs.runs_in(id):
                yield from self._draft(id, {self._me, *friends(self._snapshot)}, None)
        is_direct = channels is None or any(id[0] in (Kind.SELF, Kind.DIRECT) for id in channels)
        for owner in sorted(self._directory.owners()) if is_direct else ():
            channel = Channel.between(self._me, owner)
            if channels is None or channel.id in channels:
                yield from self._draft(channel.id, channel.members, None)
        rooms = self._snapshot.rooms() if channels is None else filter(is_room, channels)
        for room in sorted({*map(room_of, rooms)}):
            roster = self._snapshot.roster(room)
            for id in (room, chat_of(room)):
                if roster and (channels is None or id in channels or room in channels):
                    yield from self._draft(id, {self._me, *roster.members}, roster)

    def _draft(
        self, channel: bytes, members: Collection[str], roster: Roster | None
    ) -> Iterator[Draft]:
        devices = {member: self._directory.devices(member) for member in members}
        # A grant cannot be checked by others, so one from a device that is out is not relied on.
        trusted = {each.device for listed in devices.values() for each in listed}
        trusted -= self._logs.forked - {self._logs.own}
        boxes = {
            member: self._directory.boxes((member,))
            for member in members
            if roster is None or self._is_our_charge(roster, member)
        }
        grants: list[bytes] = []
        # What a retired key wrote in `self` is held by no friend, and may never come back.
        ended = self._logs.stops if channel[0] in FOR_FRIENDS else self._logs.forked
        for key in self._keyring.held(channel):
            holders = self._keyring.holders(key, trusted)
            lacking = {
                box
                for member, listed in boxes.items()
                if not holders.issuperset(listed)
                and (roster is None or self._may_read(roster, member, key))
                for box in listed
            }
            if lacking and knows_basis(self._snapshot.txn, key, ended):
                if channel[0] in FOR_FRIENDS and not knows_basis(self._snapshot.txn, key, ()):
                    lacking -= {*self._directory.boxes(self._left_out(key, members))}
                grants += key.grants(sorted(lacking - holders))
        if grants:
            yield Draft(channel, grants, erasable=False)

    def granting(
        self, channel: bytes, names: Iterable[tuple[bytes, bytes]], to: Certificate
    ) -> Iterator[bytes]:
        """Grants to one device, of the keys with these writers and ids that it may read."""
        member, roster = to.address, None
        if is_room(channel):
            roster = self._snapshot.roster(room_of(channel))
            is_in = roster and {self._me, member} <= roster.members.keys()
        else:
            is_in = channel == Channel.between(self._me, member).id or (
                member == self._me and channel[0] == Kind.DIRECT
            )
        for name in names if is_in and to in self._directory.devices(member) else ():
            key = self._keyring.key(channel, *name)
            may_read = key and (roster is None or self._may_read(roster, member, key))
            if key and may_read and knows_basis(self._snapshot.txn, key, self._logs.forked):
                yield from key.grants([to.box])

    def dropped_by(self, devices: Collection[bytes], friends: Collection[str]) -> set[str]:
        """Those whom these stopped counting as friends, in a part of `self` not held here."""
        if not devices:
            return set()
        channels = (Channel.published(kind, self._me).id for kind in FOR_FRIENDS)
        keys = (key for id in channels for key in self._keyring.held(id) if key.writer in devices)
        unexplained = (key for key in keys if not knows_basis(self._snapshot.txn, key, ()))
        return {friend for key in unexplained for friend in self._left_out(key, friends)}

    def _left_out(self, key: ChannelKey, friends: Collection[str]) -> list[str]:
        """Those whom other devices gave some key for friends, but not this one."""
        others = self._logs.latest.keys() - {self._logs.own}
        granted, held = self._keyring.holders(key, others), self._keyring.held(key.channel)
        ever = set[bytes]().union(*(self._keyring.holders(each, others) for each in held))
        boxes = {each: self._directory.boxes((each,)) for each in friends if each != self._me}
        return [
            friend
            for friend, theirs in boxes.items()
            if granted.isdisjoint(theirs) and not ever.isdisjoint(theirs)
        ]

    def _is_our_charge(self, roster: Roster, member: str) -> bool:
        """If everyone resealed for everyone, each newcomer would cost the square of the room."""
        if member == self._me:
            return True
        added = any(seat.by == self._me for seat in roster.members[member])
        return self._me in roster.members and (added or member in self._nearby)

    def _may_read(self, roster: Roster, member: str, key: ChannelKey) -> bool:
        if member == self._me:
            return True
        tips, forked = key.basis.tips, self._logs.forked
        if not roster.was_seated(member, tips):
            return roster.history or key.channel[0] == Kind.ROOM
        if forked.isdisjoint(tips) or (
            key.writer == self._logs.own and key.basis.boxes != INHERITED
        ):
            return True
        # They may have been removed on a branch that is not held here. Then they got no grant.
        granted = self._keyring.holders(key, self._logs.latest)
        return not granted.isdisjoint(self._directory.boxes((member,)))
