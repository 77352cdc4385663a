"""Whether this node knows all that a key's writer knew, and so may pass that key on."""

from collections.abc import Container

from ...crypto import from_did, to_did
from ..database import Txn, u64
from ..log import Run
from .cursors import Cursor
from .directory import Directory
from .ids import FOR_FRIENDS, Channel, is_room, room_of
from .keyring import ChannelKey, veiled
from .roster import roster_in


def knows_basis(txn: Txn, key: ChannelKey, forked: Container[bytes]) -> bool:
    """Whether every revocation and act that the key's writer knew of has been admitted here.

    No more will ever come of a forked log, so that is not waited for.
    """
    if key.channel[0] in FOR_FRIENDS:
        return _knows_book(txn, key, forked)
    (_, tips, revoked), room = key.basis, room_of(key.channel)
    roster = roster_in(txn, room) if is_room(key.channel) else None
    # Only those that every member is sure to be sent.
    if roster and {to_did(name[:32]) for name in revoked} - {*roster.members, *roster.outsiders}:
        return False
    return all(map(Directory(txn).knows_revoked, revoked)) and all(
        roster and (log in forked or Cursor.stored(txn, Run(log, room)).next >= count)
        for log, count in tips.items()
    )


def _knows_book(txn: Txn, key: ChannelKey, forked: Container[bytes]) -> bool:
    """For an own key for friends, whose tips are in `self`, where it says who they are."""
    directory, (_, tips, revoked) = Directory(txn), key.basis
    if (owner := directory.author(key.writer)) is None:
        return False

    def has_read(run: Run, count: int) -> bool:
        is_waiting = count and txn["waiting"].under(run.key).last(u64(count - 1))
        return Cursor.stored(txn, run).next >= count and not is_waiting

    known = {veiled(from_did(whose) + device) for whose, device in directory.revocations()}
    return known.issuperset(revoked) and all(
        log in forked
        or directory.is_revoked(owner, log)
        or has_read(Run(log, Channel.own(owner).id), count)
        for log, count in tips.items()
    )
