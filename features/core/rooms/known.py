"""Every room that this home knows of, and what follows from them all together.

Whatever sums over rooms is a count of the rooms that give each item. So a room that changes takes
back what it gave and gives anew, and no other room is looked at.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Set
from typing import Generic, NamedTuple, TypeVar

from ....base.errors import Invalid, NotFound
from ....store import Channel, Kind, Run, Snapshot, Topic
from ....store.channels import CERTIFICATES, MEMBERS, chat_of, is_room, room_of
from ....store.log import LogReader
from ..contacts import fold
from .events import INVITATIONS, ROOMS, view_of
from .mentions import MentionReader
from .names import name_of_room
from .room import KnownRoom, SharingTerms, read_room
from .values import SCHEME

K = TypeVar("K")


class RoomsChange(NamedTuple):
    """What one step did to the known rooms."""

    rooms: set[bytes]
    owners: set[str]  # all who have or had to do with those rooms
    is_wide: bool  # whether it may have changed who is known or dialled
    is_everything: bool = False  # whether all was read anew, so that other rooms may be gone

    @property
    def channels(self) -> list[bytes]:
        """All whose runs may now be shared on other terms, certificates first."""
        rooms = sorted(self.rooms)
        publics = (Channel.public(owner).id for owner in sorted(self.owners))
        return [*publics, *rooms, *map(chat_of, rooms)]


class _RoomsBy(Generic[K]):
    """The rooms that give each key."""

    def __init__(self) -> None:
        self.rooms: dict[K, dict[bytes, KnownRoom]] = {}

    def of(self, key: K) -> Collection[KnownRoom]:
        return self.rooms.get(key, {}).values()

    def put(self, held: KnownRoom, keys: Iterable[K]) -> None:
        for key in keys:
            self.rooms.setdefault(key, {})[held.id] = held

    def remove(self, held: KnownRoom, keys: Iterable[K]) -> None:
        for key in keys:
            del self.rooms[key][held.id]
            if not self.rooms[key]:
                del self.rooms[key]


class _Outlook:
    """Whom one peer may learn of through the rooms that they are or were in."""

    def __init__(self, peer: str, authors: Mapping[bytes, str]) -> None:
        self._peer, self._authors = peer, authors
        self.introduced: dict[bytes, str] = {}  # by their public channels
        self.shown: dict[str, int] = {}
        self._introductions: dict[str, int] = {}

    def count(self, held: KnownRoom, by: int) -> None:
        """Add what a room gives, or with -1 take that back."""
        _count(self.shown, held.present, by)
        for owner in _count(self._introductions, held.introduced(self._peer, self._authors), by):
            if by > 0:
                self.introduced[Channel.public(owner).id] = owner
            else:
                del self.introduced[Channel.public(owner).id]


def _count(counts: dict[str, int], owners: Iterable[str], by: int) -> list[str]:
    """Returns those whom it has added or removed."""
    turned: list[str] = []
    for owner in owners:
        before = counts.pop(owner, 0)
        if before + by:
            counts[owner] = before + by
        if not before or not before + by:
            turned.append(owner)
    return turned


class KnownRooms:
    """Every known room. Call `update` after each step."""

    def __init__(self, snapshot: Snapshot, logs: LogReader, me: str) -> None:
        self.me, self._logs = me, logs
        self.rooms: dict[bytes, KnownRoom] = {}
        self.offered: dict[bytes, KnownRoom] = {}  # those with an invitation that waits
        self.departed: dict[bytes, KnownRoom] = {}  # those that the owner is out of
        self.joined_count = 0  # of those that are replicated
        # By room, those with whom anything has been said of it. It need not be a known one.
        self.correspondents = defaultdict[bytes, set[str]](set)
        self._authors: dict[bytes, str] = {}
        self._peers: dict[bytes, str] = {}  # by their direct channels
        self._mentions = defaultdict[Topic, MentionReader](MentionReader)
        self._by_name, self._by_owner = _RoomsBy[str](), _RoomsBy[str]()
        self._by_id: dict[str, KnownRoom] = {}
        self._acquaintances: dict[str, int] = {}
        self._companions: dict[str, int] = {}
        self._outlooks: dict[str, _Outlook] = {}  # of the peers who have been asked about
        own = Channel.own(me).id
        self.update(snapshot, {Topic(own, ROOMS), Topic(own, CERTIFICATES)})

    def update(self, snapshot: Snapshot, topics: set[Topic]) -> RoomsChange:
        """Read again the rooms that these topics of facts, members or certificates are about."""
        if any(stream == CERTIFICATES for _, stream in topics):
            topics = topics | self._meet_authors(snapshot)
        ids = {id for topic in topics for id in self._rooms_in(snapshot, topic)}
        owners, is_wide = set[str](), False
        for id in sorted(ids):
            old = self.rooms.get(id)
            new = read_room(snapshot, self._logs, self.me, id, self.correspondents.get(id, ()))
            is_wide |= self._replace(old, new)
            is_wide |= (old and old.asking) != (new and new.asking)  # its card says where to dial
            for held in filter(None, (old, new)):
                owners.update(held.known, held.present)
                for peer in held.roster.outsiders if held.roster else ():
                    owners |= held.introduced(peer, self._authors)
        return RoomsChange(ids, owners, is_wide)

    def _meet_authors(self, snapshot: Snapshot) -> set[Topic]:
        """Returns the topics in which logs whose owners were not known may have a part."""
        authors, topics = snapshot.directory.authors(), set[Topic]()
        for log in authors.keys() - self._authors.keys():
            direct = Channel.between(self.me, authors[log]).id
            self._peers[direct] = authors[log]
            topics.add(Topic(direct, INVITATIONS))
            channels = (run.channel for run in self._logs.runs_of(log) if is_room(run.channel))
            rooms = (*map(room_of, channels), *(each.id for each in self.with_owner(authors[log])))
            topics.update(Topic(room, MEMBERS) for room in rooms)
        if topics:
            self._authors, self._outlooks = authors, {}
        return topics

    def _rooms_in(self, snapshot: Snapshot, topic: Topic) -> set[bytes]:
        if topic.channel[0] == Kind.ROOM:
            return {topic.channel}
        if topic == (Channel.own(self.me).id, ROOMS):
            return self._mentions[topic].changed(view_of(snapshot, self.me, None))
        if (
            topic.stream != INVITATIONS
            or (peer := self._peers.get(topic.channel, self.me)) == self.me
        ):
            return set()
        rooms = self._mentions[topic].changed(view_of(snapshot, self.me, peer))
        for room in rooms:
            self.correspondents[room].add(peer)
        return rooms

    def _replace(self, old: KnownRoom | None, new: KnownRoom | None) -> bool:
        """Returns whether the acquaintances or the companions have changed."""
        if old:
            self._unindex(old)
        if new:
            self._index(new)
        has_turned = False
        # The new first, so that one who is in both is never counted out.
        for held, by in ((new, 1), (old, -1)):
            if held:
                has_turned |= bool(_count(self._acquaintances, held.acquaintances, by))
                has_turned |= bool(_count(self._companions, held.companions, by))
                self.joined_count += by * bool(held.joinings)
                for peer in held.known & self._outlooks.keys():
                    self._outlooks[peer].count(held, by)
        return has_turned

    def _index(self, held: KnownRoom) -> None:
        self.rooms[held.id] = self._by_id[name_of_room(held.id)] = held
        self._by_name.put(held, [fold(held.name)])
        self._by_owner.put(held, held.known)
        if held.offers:
            self.offered[held.id] = held
        if held.is_out:
            self.departed[held.id] = held

    def _unindex(self, held: KnownRoom) -> None:
        del self.rooms[held.id], self._by_id[name_of_room(held.id)]
        self._by_name.remove(held, [fold(held.name)])
        self._by_owner.remove(held, held.known)
        self.offered.pop(held.id, None)
        self.departed.pop(held.id, None)

    @property
    def everything(self) -> RoomsChange:
        """The change that stands for having read all anew."""
        rooms = {*self.rooms, *self.correspondents}
        return RoomsChange(rooms, {*self._by_owner.rooms}, is_wide=True, is_everything=True)

    @property
    def acquaintances(self) -> Set[str]:
        """Those who are here because of a room, and so are not strangers."""
        return self._acquaintances.keys()

    @property
    def companions(self) -> Set[str]:
        """The owners whose devices are dialled for the sake of a room."""
        return self._companions.keys()

    def with_owner(self, owner: str) -> Collection[KnownRoom]:
        """The rooms in which an owner's logs belong."""
        return self._by_owner.of(owner)

    def terms(self, peer: str, run: Run, author: str) -> SharingTerms | None:
        """How far a run of a room's channel is shared with the peer, if at all."""
        held = self.rooms.get(room_of(run.channel))
        return held.terms(peer, run, author) if held else None

    def _outlook(self, peer: str) -> _Outlook:
        if (outlook := self._outlooks.get(peer)) is None:
            outlook = _Outlook(peer, self._authors)
            for held in self.with_owner(peer):
                outlook.count(held, 1)
                self._outlooks[peer] = outlook  # so none is kept for a passing stranger
        return outlook

    def introduced(self, peer: str) -> dict[bytes, str]:
        """The others whose certificates the peer may bring or need, by their public channels."""
        return self._outlook(peer).introduced

    def shows(self, peer: str, owner: str) -> bool:
        """Whether a peer may learn of an owner through a room.

        Anyone can give anyone a seat, so a seat alone must not reveal whom this owner knows.
        """
        return owner in self._outlook(peer).shown

    def named(self, name: str) -> list[KnownRoom]:
        """The rooms with just this name or id; of several, those that one is in."""
        if not self.rooms:
            return []
        if held := self._by_id.get(name.strip()):
            return [held]
        names = dict.fromkeys((fold(name), fold(name.removeprefix("#"))))
        found = [held for each in names for held in self._by_name.of(each)]
        return [held for held in found if held.is_member] or found

    def resolve(self, name: str) -> KnownRoom:
        """The one room with this name or id, or with a prefix of either."""
        text = name.strip()
        if held := self._by_id.get(text):
            return held
        if text.startswith(SCHEME):
            found = [held for id, held in self._by_id.items() if id.startswith(text)]
        elif not (found := self.named(name)) and text:
            start = fold(text)
            names = (each for each in self._by_name.rooms if each.startswith(start))
            found = [held for each in names for held in self._by_name.of(each)]
        if len(found) == 1:
            return found[0]
        if found:
            found.sort(key=lambda held: held.id)
            some = ", ".join(f"{held.name} {name_of_room(held.id)[:13]}" for held in found[:4])
            raise Invalid(f"{name[:70]!r} is ambiguous ({some}): give the room's id")
        raise NotFound(f"no room is called {name[:70]!r}: see `kith room list`")
