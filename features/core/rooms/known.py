"""Every room that this home knows of, at one moment, and what may be shared with whom."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from ....base.errors import Invalid, NotFound
from ....store import Channel, Kind, Run, Snapshot
from ....store.channels import Roster, chat_of, room_of
from ....store.log import UNLIMITED, LogReader
from ..contacts import fold
from . import events
from .events import INVITATIONS, Declined, Invite, JoinAnswer, JoinAsked, Joined, JoinRequest
from .names import id_of, name_of_room
from .values import SCHEME, Outcome, RoomState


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


class KnownRooms:
    """Every known room, read once and kept until a roster or an invitation changes."""

    def __init__(self, snapshot: Snapshot, logs: LogReader, me: str) -> None:
        self.me, self._logs = me, logs
        self.rooms: dict[bytes, KnownRoom] = {}
        self._authors = snapshot.directory.authors()
        self._introduced: dict[str, dict[bytes, str]] = {}
        declined = {each.event for _, each in events.facts(snapshot, Declined, me)}
        for id, joined in events.facts(snapshot, Joined, me):
            if id not in declined:
                held = self._held(joined.room, joined.name)
                held.joinings.append(joined)
                held.event_ids.append(id)
                held.roster = snapshot.roster(held.id)
        for id, asked in events.facts(snapshot, JoinAsked, me):
            if id not in declined:
                held = self._held(asked.room, asked.name)
                held.asking, held.outcome = (id, asked), _outcome(snapshot, me, asked)
        channels = set(snapshot.timeline.channels(INVITATIONS))
        # Those with whom any invitation has been exchanged.
        self.correspondents = sorted(
            peer for peer in {*self._authors.values()} if Channel.between(me, peer).id in channels
        )
        for peer in self.correspondents:
            for id, invite in events.facts(snapshot, Invite, peer, me):
                if id not in declined:
                    held = self._held(invite.room, invite.name)
                    held.event_ids.append(id)
                    if not held.is_member and peer not in held.inviters:
                        held.offers.append(PendingInvitation(id, peer, invite))

    def _held(self, room: str, name: str) -> KnownRoom:
        return self.rooms.setdefault(id := id_of(room), KnownRoom(id, self.me, name))

    @cached_property
    def acquaintances(self) -> set[str]:
        """Those who are here because of a room, and so are not strangers."""
        issuers = {held.asking[1].issuer for held in self.rooms.values() if held.asking}
        return issuers.union(*(held.known for held in self.rooms.values())) - {self.me}

    @cached_property
    def companions(self) -> set[str]:
        """The owners whose devices are dialled for the sake of a room."""
        found: set[str] = set()
        for held in self.rooms.values():
            if held.state in ("joined", "pending"):
                found.update(held.members, held.inviters)
            if held.asking and not held.is_member and held.outcome in (None, "accepted"):
                found.add(held.asking[1].issuer)
        return found - {self.me}

    def terms(self, peer: str, run: Run, author: str) -> SharingTerms | None:
        """How far a run of a room's channel is shared with the peer, if at all."""
        held = self.rooms.get(room_of(run.channel))
        return held.terms(peer, run, author) if held else None

    def introduced(self, peer: str) -> dict[bytes, str]:
        """The others whose certificates the peer may bring or need, by their public channels."""
        if peer not in self._introduced:
            owners: set[str] = set()
            for held in self.rooms.values():
                if peer in held.inviters or (held.roster and peer in held.roster.members):
                    owners |= held.known
                elif held.roster:
                    logs = held.roster.outsiders.get(peer, ())
                    owners.update(filter(None, map(self._authors.get, logs)))
                    if held.has_left_after_inviting(peer):
                        owners |= {*held.members} - {*self._authors.values()}
            self._introduced[peer] = {Channel.public(owner).id: owner for owner in owners}
        return self._introduced[peer]

    @cached_property
    def _present(self) -> dict[bytes, set[str | None]]:
        """By room, those who have written in it or whom this owner added."""
        present: dict[bytes, set[str | None]] = {}
        for id, held in self.rooms.items():
            runs = (*self._logs.runs_in(id), *self._logs.runs_in(chat_of(id)))
            seats = held.roster.seats.values() if held.roster else ()
            present[id] = {self._authors.get(run.log) for run in runs}
            present[id].update(seat.member for seat in seats if seat.by == self.me)
        return present

    def shows(self, peer: str, owner: str) -> bool:
        """Whether a peer may learn of an owner through a room.

        Anyone can give anyone a seat, so a seat alone must not reveal whom this owner knows.
        """
        return any(
            owner in self._present[id] and peer in held.known for id, held in self.rooms.items()
        )

    def named(self, name: str) -> list[KnownRoom]:
        """The rooms with just this name or id; of several, those that one is in."""
        found = [
            held
            for held in self.rooms.values()
            if name.strip() == name_of_room(held.id)
            or fold(held.name) in (fold(name), fold(name.removeprefix("#")))
        ]
        by_id = [held for held in found if name.strip() == name_of_room(held.id)]
        return by_id or [held for held in found if held.is_member] or found

    def resolve(self, name: str) -> KnownRoom:
        """The one room with this name or id, or with a prefix of either."""
        text, rooms = name.strip(), self.rooms.values()
        if text.startswith(SCHEME):
            found = [held for held in rooms if name_of_room(held.id).startswith(text)]
        else:
            found = self.named(name) or [
                h for h in rooms if text and fold(h.name).startswith(fold(text))
            ]
        if len(found) == 1:
            return found[0]
        if found:
            some = ", ".join(f"{held.name} {name_of_room(held.id)[:13]}" for held in found[:4])
            raise Invalid(f"{name[:70]!r} is ambiguous ({some}): give the room's id")
        raise NotFound(f"no room is called {name[:70]!r}: see `kith room list`")


def _outcome(snapshot: Snapshot, me: str, asked: JoinAsked) -> Outcome | None:
    asks = {id for id, _ in events.facts(snapshot, JoinRequest, me, asked.issuer, asked.room)}
    answers = events.facts(snapshot, JoinAnswer, asked.issuer, me, asked.room)
    return next((answer.outcome for _, answer in answers if answer.ask in asks), None)
