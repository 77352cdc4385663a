"""Giving each key held here to the devices that are entitled to it and lack it.

A key names the revocations and acts that its writer knew of, and is passed on only by a device that
knows them too. Otherwise one who had not heard of a removal would hand the new key to the removed.
"""

from collections.abc import Callable, Collection, Iterator, Mapping

from .channels import FOR_FRIENDS, Channel, ChannelKey, Keyring, Kind, Roster, chat_of, knows_basis
from .channels.keyring import INHERITED
from .log import Draft, Logs
from .projections import Snapshot


class Resealing:
    """`nearby` are the owners who are connected, or for whom a bundle is being made."""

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
        for owner in sorted(self._directory.owners()):
            channel = Channel.between(self._me, owner)
            if channels is None or channel.id in channels:
                yield from self._draft(channel.id, channel.members, None)
        for room in self._snapshot.rooms():
            for id in (room, chat_of(room)):
                if (channels is None or {id, room} & {*channels}) and (
                    roster := self._snapshot.roster(room)
                ):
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
                    lacking -= self._left_out(key, boxes)
                grants += key.grants(sorted(lacking - holders))
        if grants:
            yield Draft(channel, grants, erasable=False)

    def _left_out(self, key: ChannelKey, boxes: Mapping[str, Collection[bytes]]) -> set[bytes]:
        """The boxes of friends whom other devices gave some key, but not this one.

        They stopped being friends in a part of `self` that this home has lost.
        """
        others = self._logs.latest.keys() - {self._logs.own}
        granted, held = self._keyring.holders(key, others), self._keyring.held(key.channel)
        ever = set[bytes]().union(*(self._keyring.holders(each, others) for each in held))
        theirs = (listed for member, listed in boxes.items() if member != self._me)
        dropped = (
            each for each in theirs if granted.isdisjoint(each) and not ever.isdisjoint(each)
        )
        return set[bytes]().union(*dropped)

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
