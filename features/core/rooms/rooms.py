"""The commands of rooms, and the decisions that a node makes by itself."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Annotated

import trio
from pydantic import Field

from ....base.errors import Conflict, Forbidden, Invalid, NotFound, TooLarge
from ....crypto import Link, to_did
from ....store import Snapshot, Store, Topic
from ....store.channels import MEMBERS, Item, Role, Roster, Seat
from ...contract import OWNER, Feature, operation, provides, reacts_to
from .. import tickets
from ..contacts import CONTACTS, Card, Contacts, PeerName, Trust
from ..cuts import Cut, CutWatcher
from ..identity import Identity, check_name
from ..tickets import WEEK_SECONDS, Advertise, ExpiresIn, Invitation
from . import events
from .delivered import DeliveredCounts
from .events import (
    OWN_EVENTS,
    PEER_EVENTS,
    ROOM_EVENTS,
    Declined,
    Invitations,
    Invite,
    IssuedLink,
    JoinAnswer,
    JoinAsked,
    Joined,
    JoinRequest,
    OwnRooms,
)
from .known import RoomsChange
from .names import id_of, name_of_room
from .reads import RoomReads
from .room import KnownRoom, PendingInvitation
from .values import SCHEME, Outcome, Room, RoomName

MAX_MEMBERS = 256
# Past this many rooms, even a direct contact's invitation waits to be accepted.
MAX_ROOMS = 1000
_CUTS = "kith.cuts.rooms"


class Rooms(RoomReads):
    """Groups with a shared chat, document and streams, and who is in them."""

    part = "rooms"

    def __init__(self, store: Store, identity: Identity, contacts: Contacts) -> None:
        super().__init__(store, contacts)
        self._identity = identity
        self.holders = DeliveredCounts(store)
        # Commands read the roster before they write to it.
        self._editing = trio.Lock()
        self._cuts = CutWatcher(store, _CUTS, self._count)

    @operation("POST /rooms", OWNER, id="create_room", body="NewRoom")
    async def create(
        self,
        name: str,
        members: Annotated[Sequence[PeerName], Field(description="Peers to invite")] = (),
        *,
        shared_history: Annotated[
            bool, Field(description="Whether newcomers read earlier chat")
        ] = True,
    ) -> Room:
        """Make a room. This works offline."""
        name, invited = check_name(name, "a room's name"), self._invitees(members, ())
        if "/" in name or name.startswith(SCHEME):
            raise Invalid(f"a room's name holds no slash, and does not begin with {SCHEME}")
        with self._store.read() as snapshot:
            found = self._store.membership_writer(snapshot).found(history=shared_history)
            adding = self._adding(snapshot, found.roster, name, invited)
        room = name_of_room(found.channel)
        joined = Joined(room=room, name=name, creator=self._me, by=self._me)
        await self._store.write(found, events.post(self._me, joined), *adding)
        return self.get(room)

    def _invitees(self, peers: Sequence[PeerName], present: Sequence[str]) -> list[str]:
        if isinstance(peers, str):
            raise Invalid("give the members as a list")
        addresses = dict.fromkeys(self._contacts.resolve(peer, writing=True) for peer in peers)
        new = [address for address in addresses if address not in (self._me, *present)]
        if len(new) + max(1, len(present)) > MAX_MEMBERS:
            raise TooLarge(f"a room has at most {MAX_MEMBERS} members: start another")
        return new

    def _adding(
        self, snapshot: Snapshot, roster: Roster, name: str, members: Sequence[str]
    ) -> list[Item]:
        invite = Invite(room=name_of_room(roster.room), name=name, creator=roster.creator)
        acts = self._store.membership_writer(snapshot).add(roster, members, Role.MEMBER)
        invites = [events.post(self._me, invite, member) for member in members]
        return [*acts, events.notice(roster.room), *invites] if members else []

    @operation("POST /rooms/{room}/members", OWNER, id="add_member", body="NewMember")
    async def invite(
        self, room: RoomName, peer: Annotated[PeerName, Field(alias="address")]
    ) -> Room:
        """Invite a peer to a room. Only an admin can. If you are their direct contact, they join.

        If they were a member before, what they wrote after their removal stays void: see `remove`.
        """
        async with self._editing:
            held, roster = self._resolve(room), self.roster(room, Role.ADMIN)
            invited = self._invitees([peer], held.members)
            with self._store.read() as snapshot:
                items = self._adding(snapshot, roster, held.name, invited)
            await self._store.write(*items)
        return self.get(name_of_room(held.id))

    @operation("POST /rooms/{room}/links", OWNER, id="link_room", body="NewRoomLink")
    async def link(
        self,
        room: RoomName,
        *,
        uses: int = 1,
        expires_in: ExpiresIn = WEEK_SECONDS,
        advertise: Advertise = (),
    ) -> Invitation:
        """Make a link with which this device lets others into a room, without becoming contacts."""
        held, _ = self._resolve(room), self.roster(room, Role.ADMIN)
        if not 0 < uses <= MAX_MEMBERS:
            raise Invalid(f"a link is for 1 to {MAX_MEMBERS} people")
        of_room = partial(replace, name=held.name, kind="room", room=held.id)
        invitation, ticket = tickets.issue_link(
            self._store, expires_in, lambda invite: of_room(self._identity.link(invite, advertise))
        )
        issued = IssuedLink(**dict(ticket), room=name_of_room(held.id), uses=uses)
        await self._store.write(events.post(self._me, issued))
        return invitation

    @operation("POST /rooms/join", OWNER, id="join_room", body="RoomLink")
    async def join(self, link: str) -> Room:
        """Use a room's link, even offline. The room is `pending` until the link's maker answers."""
        parsed = Link.parse(link, "room")
        assert parsed.invite and parsed.room
        room, issuer = name_of_room(parsed.room), parsed.certificate.address
        if (held := self.known.rooms.get(parsed.room)) and held.is_member:
            return self.get(room)
        ticket = tickets.check_fresh(parsed.invite, tickets.now_of(self._store)).ticket.hex()
        if issuer == self._me or self._contacts.people.trust(issuer) is Trust.BLOCKED:
            raise Forbidden("that link is your own, or a blocked peer's: ask another admin for one")
        device = to_did(parsed.certificate.device)
        card = Card(device=device, name="", endpoints=parsed.endpoints, ticket=None)
        asked = JoinAsked(room=room, name=check_name(parsed.name), issuer=issuer, card=card)
        # In a commit of its own, so that the request is sealed to it. Alone it changes nothing.
        await self._store.introduce(parsed.certificate)
        await self._store.write(
            *self._identity.noting_leads(parsed),
            events.post(self._me, asked),
            events.post(self._me, JoinRequest(room=room, ticket=ticket, device=device), issuer),
        )
        return self.get(room)

    @operation("POST /rooms/{room}/accept", OWNER, id="accept_room")
    async def accept(self, room: RoomName) -> Room:
        """Take up an invitation to a room from someone who is not a direct contact."""
        held = self._resolve(room)
        if held.state not in ("invited", "pending", "joined"):
            raise Conflict("there is no invitation to that room: ask an admin to invite you")
        await self._store.write(*map(self._joining, held.offers))
        return self.get(name_of_room(held.id))

    def _joining(self, offer: PendingInvitation) -> Item:
        return events.post(self._me, Joined(**dict(offer.invite), by=offer.by))

    @operation("POST /rooms/{room}/leave", OWNER, id="leave_room")
    async def leave(self, room: RoomName) -> Room:
        """Leave a room, or decline an invitation. What has been read so far stays readable."""
        async with self._editing:
            before = self.get(room)
            held = self._resolve(before)
            waiting = [offer.id for offer in held.offers] + [*(held.asking or ())][:1]
            if held.state == "pending":
                waiting += held.event_ids
            items: list[Item] = [
                events.post(self._me, Declined(room=before.id, event=str(id)))
                for id in dict.fromkeys(waiting)
            ]
            if held.is_member or not waiting:
                roster = self.roster(before)
                # In a commit of its own, so that the cut covers it. Alone it changes nothing.
                await self._store.write(events.notice(held.id))
                items.insert(0, self._closing(roster, roster.members[self._me]))
            await self._store.write(*items)
        if held.id in self.known.rooms:
            return self.get(before)
        return before.model_copy(update={"state": "left"})

    @operation("DELETE /rooms/{room}/members/{address}", OWNER, id="remove_member")
    async def remove(self, room: RoomName, peer: PeerName, *, keep_later: bool = False) -> Room:
        """Remove a member. What they wrote stays as far as it is held here, and the rest is void.

        `keep_later` is for one who was removed already: what has come from them since then counts.
        If they have been invited again, they stay.
        """
        address, found = self._contacts.resolve(peer), self.get(room)
        if address == self._me:
            return await self.leave(found)
        async with self._editing:
            role = self.roster(found, Role.ADMIN).role(address)
            if role == Role.CREATOR:
                raise Forbidden("nobody can remove a room's creator: you can leave instead")
            least = Role.CREATOR if role == Role.ADMIN else Role.ADMIN
            roster = self.roster(found, least)
            # Also those that they left, so that they do not pass for one who may come back.
            own = roster.role(self._me) or Role.ADMIN
            seats = [s for s in roster.seats_of(address) if s.role < own]
            # Not an admin's seat: the changes of members that they made past its cut stay void.
            earlier = [s for s in seats if s.role == Role.MEMBER and s.cut is not None]
            if keep_later and role and earlier:
                seats = earlier
            elif keep_later and role and address in found.void:
                raise Conflict("they had no seat when they wrote that: ask them to send it again")
            elif role or not keep_later:
                seats = [seat for seat in seats if not seat.removed]
            watch = self._cuts.watching(found.id, address)
            await self._store.write(events.notice(roster.room), self._closing(roster, seats), watch)
        return self.get(found)

    @operation(
        "PUT /rooms/{room}/admins/{address}",
        OWNER,
        id="appoint_admin",
        undo=("dismiss_admin", "Make an admin an ordinary member again."),
    )
    async def appoint(self, room: RoomName, peer: PeerName, *, admin: bool = True) -> Room:
        """Make a member an admin. Only the creator can. In Python, `admin=False` undoes it."""
        address, found = self._contacts.resolve(peer), self.get(room)
        async with self._editing:
            roster = self.roster(found, Role.CREATOR)
            if (role := roster.role(address)) is None:
                raise NotFound("they are not a member of that room: invite them first")
            if role == Role.CREATOR:
                raise Invalid("a room's creator is always an admin: name another member")
            if admin and role == Role.MEMBER:
                with self._store.read() as snapshot:
                    acts = self._store.membership_writer(snapshot).add(
                        roster, [address], Role.ADMIN
                    )
                await self._store.write(events.notice(roster.room), *acts)
            elif not admin and role == Role.ADMIN:
                seats = [seat for seat in roster.members[address] if seat.role == role]
                await self._store.write(events.notice(roster.room), self._closing(roster, seats))
        return self.get(found)

    def _closing(self, roster: Roster, seats: Sequence[Seat]) -> Item:
        if not seats:
            raise NotFound("they are not a member of that room: see `kith room members`")
        with self._store.read() as snapshot:
            return self._store.membership_writer(snapshot).close(roster, seats)

    def _count(self, cut: Cut) -> int:
        held = self.known.named(cut.room) if cut.room else []
        return self._void_in(held[0].id)[cut.writer] if held else 0

    @provides(RoomReads.rooms_changed)
    def _look_at(self, change: RoomsChange) -> None:
        self._decide.notify({Topic(room, MEMBERS) for room in change.rooms})

    @reacts_to(MEMBERS, CONTACTS)
    async def _decide(self, topics: set[Topic] | None) -> None:
        await self._accept_from_friends()
        correspondents, due = self.known.correspondents, defaultdict[str, list[str]](list)
        everywhere = topics is None or any(topic.stream == CONTACTS for topic in topics)
        for room in sorted(correspondents if everywhere else (t.channel for t in topics or ())):
            for peer in correspondents.get(room, ()):
                due[peer].append(name_of_room(room))
        for peer, rooms in sorted(due.items()):
            await self._store.write(*self._forgotten(peer, rooms))
            async with self._editing:
                for room in rooms:
                    while items := self._answering(peer, room):
                        await self._store.write(*items)

    async def _accept_from_friends(self) -> None:
        def is_wanted(held: KnownRoom, offer: PendingInvitation) -> bool:
            is_asked = held.asking is not None and held.asking[1].issuer == offer.by
            is_friend = self._contacts.people.trust(offer.by) is Trust.DIRECT
            # A backup that is only being tried may not know who has been blocked since.
            return is_asked or (is_friend and not self._store.takeovers.standing_by)

        rooms = self.known.offered.values()
        offers = [offer for held in rooms for offer in held.offers if is_wanted(held, offer)]
        space = max(0, MAX_ROOMS - self.known.joined_count)
        await self._store.write(*map(self._joining, offers[:space]))

    def _forgotten(self, peer: str, rooms: Sequence[str]) -> Sequence[Item]:
        """Rooms to which this owner invited the peer, but which a restored home has forgotten."""
        with self._store.read() as snapshot:
            return [
                self._joining(PendingInvitation(id, peer, invite))
                for room in rooms
                for id, invite in events.facts(snapshot, Invite, self._me, peer, room)
                if not any(events.facts(snapshot, Joined, self._me, None, room))
            ]

    def _answering(self, peer: str, room: str) -> Sequence[Item]:
        """The decision on one ticket, to be recorded with its effect in one commit."""
        if self._contacts.people.trust(peer) is Trust.BLOCKED:
            return []
        with self._store.read() as snapshot:
            for id, ask in events.facts(snapshot, JoinRequest, peer, self._me, room):
                answers = events.facts(snapshot, JoinAnswer, self._me, peer, room)
                answered = {each.ask for _, each in answers}
                if id not in answered and ask.device == to_did(self._store.logs.own):
                    outcome, effect = self._judge(snapshot, peer, ask)
                    answer = JoinAnswer(room=ask.room, ask=id, outcome=outcome)
                    return [*effect, events.post(self._me, answer, peer)]
        return []

    def _judge(
        self, snapshot: Snapshot, peer: str, ask: JoinRequest
    ) -> tuple[Outcome, Sequence[Item]]:
        held = self.known.rooms.get(id_of(ask.room))
        if not held or not (roster := held.roster):
            return "unknown", []
        is_admin = (roster.role(self._me) or Role.MEMBER) >= Role.ADMIN

        def find(digest: str) -> IssuedLink | None:
            links = events.facts(snapshot, IssuedLink, self._me, None, digest)
            return next((link for _, link in links if link.room == ask.room), None)

        def refusals(link: IssuedLink, has_expired: bool) -> dict[Outcome, object]:
            return {
                "expired": has_expired or not is_admin,
                "used": not link.uses,
                # Whoever was removed may well still have a link.
                "removed": peer in roster.outsiders and not roster.has_left(peer),
                "full": len(roster.members) >= MAX_MEMBERS,
            }

        outcome, link = tickets.redeem(self._store, bytes.fromhex(ask.ticket), find, refusals)
        if link and peer in roster.members:  # they are only told so again, which takes no use
            invite = Invite(room=ask.room, name=held.name, creator=roster.creator)
            return "accepted", [events.post(self._me, invite, peer)]
        if not link or outcome != "accepted":
            return outcome, []
        used = events.post(self._me, link.model_copy(update={"uses": link.uses - 1}))
        return outcome, [used, *self._adding(snapshot, roster, held.name, [peer])]


FEATURE = Feature(
    "rooms",
    events=[OWN_EVENTS, ROOM_EVENTS, PEER_EVENTS],
    projections=[OwnRooms, Invitations],
    services=[Rooms],
)
