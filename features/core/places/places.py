"""Finding the channels that a name such as `bob`, `self` or a room's stands for."""

from contextlib import suppress
from typing import Annotated, NamedTuple

from pydantic import Field

from ....base.errors import Invalid, NotFound
from ....store import Channel, Event, Store, Topic
from ....store.channels import chat_of, is_room, room_of
from ...contract import Address, Feature, Service, check_identifier
from ..contacts import SELF, Contacts, Trust, fold
from ..rooms import SCHEME, Room, RoomId, Rooms, name_of_room
from .values import PlaceName

# A place as events name it.
PlaceId = Annotated[RoomId | Address, Field(union_mode="left_to_right")]


class Place(NamedTuple):
    """Oneself, a peer or a room, with the channels of its chat and of its streams."""

    id: str  # an address, or a room's id
    chat: Channel
    streams: Channel
    label: str | None  # an alias, or a room's name


class Places(Service):
    """Finds places by their names and by their channels."""

    def __init__(self, store: Store, contacts: Contacts, rooms: Rooms) -> None:
        self._store, self._me, self._contacts, self._rooms = store, store.me, contacts, rooms
        own = Channel.own(store.me)
        self._own = Place(store.me, own, own, None)

    def _with(self, peer: str) -> Place:
        channel = Channel.between(self._me, peer)
        return Place(peer, channel, channel, self._contacts.people.alias(peer))

    def _room(self, room: bytes) -> Place:
        held = self._rooms.known.rooms.get(room)
        return Place(name_of_room(room), Channel(chat_of(room)), Channel(room), held and held.name)

    def get(self, name: PlaceName, *, writing: bool = False) -> Place:
        place = self._named(name, writing=writing)
        if not writing:
            self._store.check_shown(lambda run: run.channel in (place.chat.id, place.streams.id))
        return place

    def _named(self, name: PlaceName, *, writing: bool) -> Place:
        if name == SELF:  # which no room or alias can take
            return self._own
        if isinstance(name, Room) or (isinstance(name, str) and self._is_a_room(name)):
            rooms = self._rooms
            return self._room(rooms.roster(name).room if writing else rooms.readable(name))
        return self._with(self._contacts.resolve(name, writing=writing))

    def addressed(self, name: PlaceName, *, writing: bool = False) -> tuple[Place, str | None]:
        """The place, and the agent if the name is PEER/AGENT."""
        if not isinstance(name, str) or "/" not in name:
            return self.get(name, writing=writing), None
        peer, _, agent = name.strip().rpartition("/")
        if is_room((place := self.get(peer, writing=writing)).chat.id):
            raise Invalid("an agent is addressed through its owner, and not a room: use PEER/AGENT")
        return place, check_identifier(agent, "an agent")

    def _is_a_room(self, name: str) -> bool:
        """Others choose rooms' names, so one never wins over anything that could mean a peer."""
        if name.strip().startswith(SCHEME):
            return True
        if not self._rooms.known.named(name):
            return False
        with suppress(NotFound):
            people = self._contacts.people
            peer = people.resolve(name)
            if fold(name) in (SELF, fold(peer), fold(people.alias(peer) or "")):
                return False
            raise Invalid(f"{name[:70]!r} could be a room or a peer: give an id, or a whole alias")
        return True

    def of(self, channel: bytes) -> Place | None:
        if channel == self._own.chat.id:
            return self._own
        if is_room(channel):
            return self._room(room_of(channel))
        peer = self._contacts.people.by_channel.get(channel)
        return self._with(peer) if peer else None

    def trusted(self, topics: set[Topic] | None = None) -> list[Place]:
        """Oneself, direct contacts and rooms: all of them, or those that have these topics."""
        known = self._rooms.known.rooms
        ids = known if topics is None else {room_of(c) for c, _ in topics if is_room(c)}
        rooms = [self._room(id) for id in sorted(ids) if id in known and known[id].roster]
        return [*map(self._with, self._contacts.people.direct(topics)), *rooms]

    def heeds(self, event: Event) -> bool:
        """Whether it is news, and may set something off. A stranger's is not, outside a room."""
        trust = self._contacts.people.trust(event.author)
        return trust is Trust.DIRECT or (is_room(event.channel) and trust is not Trust.BLOCKED)

    def has_member(self, channel: bytes, owner: str) -> bool:
        if owner == self._me or not is_room(channel):
            return owner == self._me or channel == Channel.between(self._me, owner).id
        held = self._rooms.known.rooms.get(room_of(channel))
        return bool(held and held.roster and owner in held.roster.members)


FEATURE = Feature("places", services=[Places])
