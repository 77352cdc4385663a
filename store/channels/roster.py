"""Who is in a room: a pure function of its acts, so the same on every peer that holds them.

A member is an owner with an open seat. Adding someone again makes a new seat, and an admin has a
second one. Seats are settled from the highest role down, and an act can only make or close a seat
below the one that it is written under. So no act's standing rests on a lower role's, and there are
no cycles: two admins cannot remove each other.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import NamedTuple

from ...base import cbor
from ..database import Txn
from .acts import FOUNDER, Act, Add, Close, Create, Role, Tips, seat_id
from .ids import room_id

# By the run's key, how many entries count under the longest of these cuts.
Reach = Callable[[Iterable[bytes]], dict[bytes, int]]


class Written(NamedTuple):
    """An act, with its author and where it stands in their log."""

    log: bytes
    seq: int
    author: str
    act: Act
    revoked: bool  # it is past the cut of its device


class Seat(NamedTuple):
    """One grant of membership in a room. A member is in the room while one of theirs is open."""

    id: bytes
    member: str
    role: int
    by: str
    under: bytes
    made: Tips  # each log in which its act stands, and how many entries reach to that
    cut: dict[bytes, int] | None = None  # once it is closed
    removed: bool = False  # as against left

    def covers(self, run_key: bytes, seq: int) -> bool:
        return self.cut is None or seq < self.cut.get(run_key, 0)


@dataclass(frozen=True)
class Roster:
    """A room's members and their roles, as its acts give them."""

    room: bytes
    creator: str
    history: bool
    seats: dict[bytes, Seat]
    tips: Tips  # of the acts that stand
    # Each owner who has been given a seat, even by a void act, and has no open one; with the acts
    # that they must see to learn why.
    outsiders: dict[str, Tips]

    @cached_property
    def members(self) -> dict[str, list[Seat]]:
        """Each one's open seats, the lowest role first."""
        found: dict[str, list[Seat]] = defaultdict(list)
        for seat in sorted(self.seats.values(), key=lambda seat: (seat.role, seat.id)):
            if seat.cut is None:
                found[seat.member].append(seat)
        return dict(sorted(found.items()))

    def role(self, owner: str) -> Role | None:
        return Role(self.members[owner][-1].role) if owner in self.members else None

    def was_seated(self, member: str, tips: Tips) -> bool:
        """Whether one who knew of these acts knew of a seat that the member still has."""
        made = (pair for seat in self.members[member] for pair in seat.made.items())
        return any(count <= tips.get(log, 0) for log, count in made)

    def seats_of(self, owner: str) -> list[Seat]:
        return [seat for seat in self.seats.values() if seat.member == owner]

    def has_left(self, owner: str) -> bool:
        """Whether they are out by their own choice, and nobody has removed them since."""
        seats = [seat for seat in self.seats_of(owner) if seat.role != Role.ADMIN]
        ordinary = [seat for seat in seats if seat.role == Role.MEMBER] or seats
        return owner not in self.members and any(not seat.removed for seat in ordinary)

    def encode(self) -> bytes:
        seats = list(self.seats.values())
        return cbor.encode(
            [self.room, self.creator, self.history, seats, self.tips, self.outsiders]
        )


@lru_cache(maxsize=256)
def _decode(row: bytes) -> Roster:
    room, creator, history, seats, tips, outsiders = cbor.decode_trusted(row)
    return Roster(room, creator, history, {s[0]: Seat(*s) for s in seats}, tips, outsiders)


def roster_in(txn: Txn, room: bytes) -> Roster | None:
    row = txn["rosters"].get(room)
    return _decode(row) if row else None


def evaluate(room: bytes, acts: Sequence[Written], reach: Reach) -> Roster | None:
    """`acts` are in order of log and sequence number. None until the founding is among them."""
    for first in acts:
        if isinstance(first.act, Create) and room_id(first.author, *first.act) == room:
            break
    else:
        return None
    founder = Seat(FOUNDER, first.author, Role.CREATOR, first.author, FOUNDER, dict(_ends([first])))
    settling = _Settling(room, founder, [each for each in acts if not each.revoked], reach)
    members = {seat.member for seat in settling.seats.values() if seat.cut is None}
    outsiders: dict[str, Tips] = {}
    given = _Settling(room, founder, [each for each in acts if isinstance(each.act, Add)], reach)
    for seat in given.seats.values():
        if seat.member not in members:
            # A seat that was never valid was made under one that had been closed.
            closings = settling.closings[seat.id if seat.id in settling.seats else seat.under]
            before = [pair for _, act in closings if act.under for pair in act.tips.items()]
            known = outsiders.get(seat.member, {}).items()
            outsiders[seat.member] = _highest([*known, *before, *_ends(e for e, _ in closings)])
    tips = _highest(_ends([first, *settling.standing]))
    return Roster(room, first.author, first.act.history, settling.seats, tips, outsiders)


def _ends(acts: Iterable[Written]) -> list[tuple[bytes, int]]:
    return [(each.log, each.seq + 1) for each in acts]


def _highest(pairs: Iterable[tuple[bytes, int]]) -> dict[bytes, int]:
    return dict(sorted(pairs))


class _Settling:
    def __init__(self, room: bytes, founder: Seat, acts: Sequence[Written], reach: Reach) -> None:
        self._room, self._reach = room, reach
        self.seats = {FOUNDER: founder}
        self.standing: list[Written] = []
        # By seat: the acts that closed it, and before it is settled those that would.
        self.closings: dict[bytes, list[tuple[Written, Close]]] = defaultdict(list)
        for each in acts:
            if isinstance(each.act, Close) and (each.act.under, each.act.member) == (
                None,
                each.author,
            ):
                self._note(each, each.act)
        for role in (Role.CREATOR, Role.ADMIN):
            self._close(role)
            for each in acts:
                self._obey(each, role)
        self._close(Role.MEMBER)

    def _note(self, written: Written, close: Close) -> None:
        for seat in close.seats:
            self.closings[seat].append((written, close))

    def _obey(self, written: Written, role: Role) -> None:
        log, seq, author, act, _ = written
        seat = None if isinstance(act, Create) else self.seats.get(act.under or b"")
        if not seat or (seat.member, seat.role) != (author, role):
            return
        if not seat.covers(log + self._room, seq):
            return
        if isinstance(act, Close):
            self._note(written, act)
        elif isinstance(act, Add) and act.role < role:
            id = seat_id(author, act)
            made = {log: seq + 1, **(self.seats[id].made if id in self.seats else {})}
            self.seats[id] = Seat(id, act.member, act.role, author, act.under, made)
            self.standing.append(written)

    def _close(self, role: Role) -> None:
        """Only the acts of higher roles have been noted so far, and those of leavers."""
        above = {s.member: s.role for s in self.seats.values() if s.role > role and s.cut is None}
        for seat in [seat for seat in self.seats.values() if seat.role == role]:
            found = [pair for pair in self.closings[seat.id] if pair[1].member == seat.member]
            # An admin writes under an ordinary seat too, which is not for other admins to close.
            removals = [
                (written, act)
                for written, act in found
                if act.under and self.seats[act.under].role > above.get(seat.member, 0)
            ]
            leavings = {each.log: (each, act) for each, act in reversed(found) if not act.under}
            closings = self.closings[seat.id] = removals or [*leavings.values()]
            if closings:
                cut = self._cut([act.cut for _, act in closings], longest=bool(removals))
                self.seats[seat.id] = seat._replace(cut=cut, removed=bool(removals))
                self.standing += [written for written, _ in closings]

    def _cut(self, cuts: list[bytes], *, longest: bool) -> dict[bytes, int]:
        """Of removals the longest wins. Of leavings the shortest, or a leaver could write on."""
        if longest:
            return self._reach(cuts)
        first, *others = (self._reach([cut]) for cut in cuts)
        return {run: min([count, *(o.get(run, 0) for o in others)]) for run, count in first.items()}
