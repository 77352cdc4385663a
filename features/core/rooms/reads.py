"""What can be asked about rooms."""

from collections import Counter
from collections.abc import Iterator, Set
from typing import Annotated, Literal

from ....base.errors import Conflict, Forbidden, Invalid
from ....store import Channel, Event, Kind, Snapshot, Store, Topic
from ....store.channels import CERTIFICATES, KEYS, MEMBERS, VOID, Role, Roster, chat_of, room_of
from ....store.channels.validity import revoked_from
from ....store.void import VoidEntry
from ...contract import OWNER, Service, Value, Wire, multiport, on_change, operation, provides
from ...contract.pages import DEFAULT_LIMIT, After, Limit, Page, page_of
from ..contacts import Contacts, Trust
from ..cuts import is_writing
from ..identity import name_of
from ..news import News
from .events import INVITATIONS, ROOMS, Fact
from .known import KnownRooms, RoomsChange
from .names import id_of, name_of_room
from .room import KnownRoom
from .values import Member, RoleName, Room, RoomName, RoomState

_DECIDING = (ROOMS, INVITATIONS, MEMBERS, CERTIFICATES)
_ROLES: dict[Role, RoleName] = {Role.CREATOR: "creator", Role.ADMIN: "admin", Role.MEMBER: "member"}
# Why a room in each state cannot be used.
_OUT: dict[RoomState, str] = {
    "invited": "you have not accepted that room yet: `kith room accept` does",
    "pending": "that room has not arrived yet: run `kith sync` while a member's node is up",
    "refused": "the link to that room did not work: ask for a new one",
    "left": "you left that room: ask an admin to invite you again",
    "removed": "you were removed from that room: ask an admin to invite you again",
}


class RoomReads(Service):
    """The part of `Rooms` that writes nothing."""

    def __init__(self, store: Store, contacts: Contacts) -> None:
        self._store, self._contacts, self._me = store, contacts, store.me
        self._known: KnownRooms | None = None
        self._change: RoomsChange | None = None  # of the last step, unless all is read anew
        self._void: dict[bytes, Counter[str]] = {}  # by room

    @property
    def known(self) -> KnownRooms:
        if self._known is None:
            with self._store.read() as snapshot:
                self._known = KnownRooms(snapshot, self._store.logs, self._me)
        return self._known

    @multiport
    def rooms_changed(self, change: RoomsChange, /) -> None:
        """Called when rooms have changed. For a wide change, `Contacts.people_changed` is too."""

    @provides(Contacts.acquaintances)
    def _fellow_members(self) -> Set[str]:
        return self.known.acquaintances

    # First, so that no other listener reads the old members.
    @on_change(*_DECIDING, first=True)
    def _update(self, topics: set[Topic]) -> None:
        # Dropped meanwhile, so that an error leaves nothing stale.
        known, self._known, self._change = self._known, None, None
        # A rebuild announces the owner's own certificate, and may have lost any room.
        if known and Topic(Channel.public(self._me).id, CERTIFICATES) not in topics:
            with self._store.read() as snapshot:
                self._change = known.update(snapshot, {t for t in topics if t.stream in _DECIDING})
            self._known = known

    @on_change(*_DECIDING)
    def _tell(self, topics: set[Topic]) -> None:
        is_certified = any(stream == CERTIFICATES for _, stream in topics)
        if not is_certified and (self._change is None or self._change.is_wide):
            self._contacts.refresh()  # as it does by itself for a certificate
        self.rooms_changed(self._change or self.known.everything)

    @on_change(MEMBERS, CERTIFICATES, VOID, KEYS, first=True)
    def _forget_void(self, topics: set[Topic]) -> None:
        for channel, stream in topics:
            if stream == CERTIFICATES:
                self._void.clear()  # what a revocation cuts off is not the room's to accept
            elif stream in (VOID, KEYS, MEMBERS):
                self._void.pop(room_of(channel), None)

    def _resolve(self, room: RoomName) -> KnownRoom:
        return self.known.resolve(room.id if isinstance(room, Room) else room)

    def readable(self, room: RoomName) -> bytes:
        """A room's id. What came before one left or was removed can still be read."""
        held = self._resolve(room)
        if held.roster is None:
            raise Conflict(_OUT[held.state])
        return held.id

    def roster(self, room: RoomName, least: Role = Role.MEMBER) -> Roster:
        """The roster of a room. Raises unless this owner has at least that role there."""
        held = self._resolve(room)
        role = held.roster and held.roster.role(self._me)
        if held.roster is None or role is None:
            raise Forbidden(_OUT[held.state])
        if role < least:
            who = "its creator" if least == Role.CREATOR else "an admin"
            raise Forbidden(f"in that room only {who} can do that: see `kith room members`")
        return held.roster

    @operation("GET /rooms/{room}", OWNER, id="get_room")
    def get(self, room: RoomName) -> Room:
        """Get one room, by its id or name, or a unique prefix of either."""
        return self._present(self._resolve(room))

    def _present(self, held: KnownRoom) -> Room:
        roster = held.roster
        inviters = [each.by for each in (*held.offers, *held.joinings) if each.by != held.me]
        return Room(
            id=name_of_room(held.id),
            name=held.name,
            state=held.state,
            members=held.members,
            admins=[each for each in held.members if roster and roster.role(each) != Role.MEMBER],
            creator=roster and roster.creator,
            shared_history=roster and roster.history,
            invited_by=next(iter(inviters), None),
            refusal=held.outcome if held.state == "refused" else None,
            void=self._void_in(held.id),
        )

    def _void_in(self, room: bytes) -> Counter[str]:
        if room not in self._void:
            with self._store.read() as snapshot:
                writing = filter(is_writing, _cut_off(self._store, snapshot, room))
                self._void[room] = Counter(each.author for each in writing)
        return self._void[room]

    @operation("GET /rooms/{room}/members", OWNER, id="list_members")
    def members(
        self, room: RoomName, *, after: After = None, limit: Limit = DEFAULT_LIMIT
    ) -> Page[Member]:
        """List a room's members with their roles, by address."""
        held = self._resolve(room)
        page = page_of(held.members, str, after, limit)
        with self._store.read() as snapshot:
            items = [
                Member(
                    address=address,
                    alias=self._contacts.people.alias(address),
                    name=name_of(snapshot, address),
                    role=_ROLES[role],
                )
                for address in page.items
                if held.roster and (role := held.roster.role(address))
            ]
        return Page(items=items, next=page.next)

    @provides(News.describe, ROOMS, INVITATIONS)
    def _describe(self, _: Snapshot, __: object, event: Event) -> tuple[str, Value] | None:
        if event.type == "link" or self._contacts.people.trust(event.author) is Trust.BLOCKED:
            return None
        is_in_room = event.channel[0] == Kind.ROOM
        room = event.channel if is_in_room else id_of(Fact.model_validate(event.body).room)
        held = self.known.rooms.get(room)
        return ("room", self._present(held)) if held else None

    @operation("GET /rooms", OWNER)
    def list(
        self,
        *,
        state: Annotated[RoomState | str, Wire(RoomState | Literal["all"])] = "joined",
        after: After = None,
        limit: Limit = DEFAULT_LIMIT,
    ) -> Page[Room]:
        """List the rooms in one state, by name. The state `all` gives every one."""
        if state not in ("all", "joined", *_OUT):
            raise Invalid(f"a room's state is all, joined, {', '.join(_OUT)}")
        self._store.check_shown(lambda run: run.channel[0] in (Kind.SELF, Kind.ROOM))
        trust = self._contacts.people.trust
        rooms = [
            held
            for held in sorted(self.known.rooms.values(), key=lambda h: (h.name.casefold(), h.id))
            if state in ("all", held.state)
            and (
                held.joinings
                or held.asking
                or any(trust(o.by) != Trust.BLOCKED for o in held.offers)
            )
        ]
        page = page_of(rooms, lambda held: name_of_room(held.id), after, limit)
        return Page(items=[*map(self._present, page.items)], next=page.next)


def _cut_off(store: Store, snapshot: Snapshot, room: bytes) -> Iterator[VoidEntry]:
    """What is void in the room for lack of a seat, and not because its device was revoked."""
    limits: dict[bytes, int] = {}
    for channel in (room, chat_of(room)):
        for each in store.void.held(snapshot, channel):
            if (key := each.run.key) not in limits:
                limits[key] = revoked_from(snapshot.txn, store.logs, each.run, each.author)
            if each.seq < limits[key]:
                yield each
