"""A new invitation accepts what the member's earlier removal, or their leaving, had cut off.

Some of that may arrive only after the invitation, so the inviting device goes on looking.
"""

from collections.abc import Iterator, Sequence

from ...crypto import to_did
from ...store import Post, Snapshot, Store
from ...store.channels import Item, Role, Roster, Seat, chat_of
from ...store.channels.validity import revoked_from, seat_at
from ...store.void import VoidEntry
from ..pages import Value
from ..register import Register
from . import events
from .names import RoomId, id_of, name_of_room

STREAM = "kith.readmissions"
# Each takes one of the device's changes of members, which nobody else may use up (rule 19).
_ACCEPTANCES = 32


class Readmission(Value):
    """An invitation of one who has been a member before."""

    room: RoomId
    member: str
    device: str
    acceptances: int = _ACCEPTANCES  # that are left


def closed_seats(roster: Roster, member: str) -> list[Seat]:
    """Only ordinary ones: the changes of members that an admin made past a cut stay void."""
    return [s for s in roster.seats_of(member) if s.role == Role.MEMBER and s.cut is not None]


def cut_off(store: Store, snapshot: Snapshot, room: bytes) -> Iterator[VoidEntry]:
    """What is void in the room for lack of a seat, and not because its device was revoked."""
    limits: dict[bytes, int] = {}
    for channel in (room, chat_of(room)):
        for each in store.void.held(snapshot, channel):
            if (key := each.run.key) not in limits:
                limits[key] = revoked_from(snapshot.txn, store.logs, each.run, each.author)
            if each.seq < limits[key]:
                yield each


class Readmissions:
    """The members whom this device has invited back."""

    def __init__(self, store: Store) -> None:
        self._store, self._register = store, Register(store, STREAM, Readmission)

    def noting(self, roster: Roster, members: Sequence[str]) -> list[Post]:
        """To be written with their invitations."""
        room, here = name_of_room(roster.room), to_did(self._store.logs.own)
        return [
            self._register.post(room + member, Readmission(room=room, member=member, device=here))
            for member in members
            if closed_seats(roster, member)
        ]

    def accepting(self) -> list[Item]:
        """The cuts that are to be moved now."""
        store, items = self._store, list[Item]()
        with store.read() as snapshot:
            for name, each in self._register.all.items():
                is_ours = each.acceptances > 0 and each.device == to_did(store.logs.own)
                roster = snapshot.roster(id_of(each.room)) if is_ours else None
                if roster and (seats := self._due(snapshot, roster, each.member)):
                    rest = each.model_copy(update={"acceptances": each.acceptances - 1})
                    act = store.seating(snapshot).close(roster, seats)
                    items += [events.notice(roster.room), act, self._register.post(name, rest)]
        return items

    def _due(self, snapshot: Snapshot, roster: Roster, member: str) -> list[Seat]:
        if not Role.MEMBER <= (roster.role(member) or 0) < (roster.role(self._store.me) or 0):
            return []
        theirs = (e for e in cut_off(self._store, snapshot, roster.room) if e.author == member)
        cited = {seat_at(snapshot.txn, each.run, each.seq) for each in theirs}
        return [seat for seat in closed_seats(roster, member) if seat.id in cited]
