"""One room as this home knows it, and what of it may be shared with whom."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple, TypeVar

from ....store import Kind, Run, Snapshot
from ....store.channels import Roster, chat_of
from ....store.log import UNLIMITED, LogReader
from . import events
from .events import Declined, Fact, Invite, JoinAnswer, JoinAsked, Joined, JoinRequest
from .names import name_of_room
from .values import Outcome, RoomState

F = TypeVar("F", bound=Fact)


class SharingTerms(NamedTuple):
    """How far a run is shared with a peer."""

    ceiling: int  # how many entries they are served
    takes: bool  # whether any are taken from them
    is_void: bool = False  # whether those are past the cut of a removal


OPEN = SharingTerms(UNLIMITED, True)


class PendingInvitation(NamedTuple):
    """An invitation that is not yet accepted."""

    id: str
    by: str
    invite: Invite


@dataclass
class KnownRoom:
    """One room: its roster, if that has arrived, and the owner's ways into it."""

    id: bytes
    me: str
    name: str
    roster: Roster | None = None
    joinings: list[Joined] = field(default_factory=list[Joined])
    offers: list[PendingInvitation] = field(default_factory=list[PendingInvitation])
    event_ids: list[str] = field(default_factory=list[str])  # of its invitations and joinings
    asking: tuple[str, JoinAsked] | None = None
    outcome: Outcome | None = None
    present: set[str] = field(default_factory=set[str])  # who wrote in it, or this owner added

    @property
    def members(self) -> list[str]:
        return list(self.roster.members) if self.roster else []

    @cached_property
    def is_member(self) -> bool:
        return self.roster is not None and self.me in self.roster.members

    @cached_property
    def inviters(self) -> set[str]:
        """Those who say that this owner has a seat, while the roster here shows none."""
        return set() if self.is_member else {each.by for each in self.joinings} - {self.me}

    @cached_property
    def known(self) -> set[str]:
        """The owners whose logs belong in the room."""
        seated = [*self.roster.members, *self.roster.outsiders] if self.roster else []
        first = [] if self.roster else [each.creator for each in self.joinings]
        return {*seated, *first, *self.inviters}

    @property
    def state(self) -> RoomState:
        if self.is_member:
            return "joined"
        if self.offers:
            return "invited"
        if self.asking and self.outcome != "accepted":
            return "refused" if self.outcome else "pending"
        if self.roster and self.me in self.roster.outsiders:
            return "left" if self.roster.has_left(self.me) else "removed"
        return "pending"

    @property
    def is_out(self) -> bool:
        return self.state in ("left", "removed")

    @property
    def acquaintances(self) -> set[str]:
        """Those who are here because of it."""
        return {*self.known, *([self.asking[1].issuer] if self.asking else ())} - {self.me}

    @property
    def companions(self) -> set[str]:
        """The owners whose devices are dialled for its sake."""
        found = (
            {*self.members, *self.inviters} if self.state in ("joined", "pending") else set[str]()
        )
        if self.asking and not self.is_member and self.outcome in (None, "accepted"):
            found.add(self.asking[1].issuer)
        return found - {self.me}

    def introduced(self, peer: str, authors: Mapping[bytes, str]) -> set[str]:
        """The owners whose certificates the peer may bring or need for it."""
        if peer in self.inviters or (self.roster and peer in self.roster.members):
            return self.known
        logs = self.roster.outsiders.get(peer, ()) if self.roster else ()
        owners = {*filter(None, map(authors.get, logs))}
        if self.has_left_after_inviting(peer):
            owners |= {*self.members} - {*authors.values()}
        return owners

    def has_left_after_inviting(self, peer: str) -> bool:
        """Whether they added this owner and left. They alone may know where the others are."""
        has_left = self.is_member and self.roster and self.roster.has_left(peer)
        return bool(has_left) and any(each.by == peer for each in self.joinings)

    def terms(self, peer: str, run: Run, author: str) -> SharingTerms | None:
        roster = self.roster
        if author not in self.known:
            return None
        if roster and peer in roster.members:
            return OPEN
        if peer in self.inviters:
            return SharingTerms(0, True)
        if roster is None or peer not in roster.outsiders:
            return None
        if author == peer:
            # One who left may have last words on the way, and an admin may accept a removed one's.
            return SharingTerms(UNLIMITED, True, not roster.has_left(peer))
        # One who is out is shown the acts that tell them so, and nothing after.
        ceiling = roster.outsiders[peer].get(run.log) if run.channel[0] == Kind.ROOM else None
        takes = self.has_left_after_inviting(peer)
        return SharingTerms(ceiling or 0, takes) if ceiling or takes else None


def read_room(
    snapshot: Snapshot, logs: LogReader, me: str, id: bytes, correspondents: Iterable[str]
) -> KnownRoom | None:
    """None if no way into it stands. `correspondents` are those who may have sent an invitation."""
    room = name_of_room(id)

    def standing(kind: type[F], author: str, to: str | None = None) -> list[tuple[str, F]]:
        said = events.facts(snapshot, kind, author, to, room)
        return [f for f in said if not any(events.facts(snapshot, Declined, me, None, f[0]))]

    joinings, askings = standing(Joined, me), standing(JoinAsked, me)
    invitations = [
        PendingInvitation(event, peer, invite)
        for peer in sorted(correspondents)
        for event, invite in standing(Invite, peer, me)
    ]
    names = [way.name for _, way in (*joinings, *askings)] + [i.invite.name for i in invitations]
    if not names:
        return None
    held = KnownRoom(id, me, names[0], snapshot.roster(id) if joinings else None)
    held.joinings = [joined for _, joined in joinings]
    held.event_ids = [event for event, _ in joinings] + [each.id for each in invitations]
    held.offers = [i for i in invitations if not held.is_member and i.by not in held.inviters]
    for event, asked in askings:
        held.asking, held.outcome = (event, asked), _outcome(snapshot, me, asked)
    runs = (*logs.runs_in(id), *logs.runs_in(chat_of(id)))
    seats = held.roster.seats.values() if held.roster else ()
    held.present = {*filter(None, (snapshot.directory.author(run.log) for run in runs))}
    held.present.update(seat.member for seat in seats if seat.by == me)
    return held


def _outcome(snapshot: Snapshot, me: str, asked: JoinAsked) -> Outcome | None:
    asks = {id for id, _ in events.facts(snapshot, JoinRequest, me, asked.issuer, asked.room)}
    answers = events.facts(snapshot, JoinAnswer, asked.issuer, me, asked.room)
    return next((answer.outcome for _, answer in answers if answer.ask in asks), None)
