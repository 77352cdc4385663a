"""Whom to dial and where, and how sync stands with each."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from functools import cached_property

import trio

from ....base.errors import Forbidden, Unavailable
from ....crypto import SigningKey, from_did
from ....store import Channel, Post, Run, Store, Topic
from ....store.channels import CERTIFICATES, MEMBERS, chat_of, is_room, room_of
from ....sync import Connection, Dialler, Peer, Questions, Replicator, Session, tcp
from ....sync.carrier import Relayed
from ...contract import (
    OWNER,
    Activity,
    Feature,
    Service,
    Setup,
    background_task,
    multiport,
    on_append,
    on_change,
    operation,
    port,
    provides,
    reacts_to,
)
from ...core.access import Access, Credential
from ...core.contacts import Contacts, Trust
from ...core.files import Files
from ...core.identity import Identity
from ...core.peers import Peers
from ...core.recalls import Recalls
from ...core.rooms import Rooms, RoomsChange
from .directions import Directions
from .endpoints import ENDPOINTS, AnnouncedEndpoints, Announcements, Endpoints, announcing
from .neighbours import NEIGHBOURS, neighbours
from .values import PeerStatus

# How many of one device's endpoints are tried, since several peers may each have told of some.
_MOST_TRIED = 24
_ASKED_SECONDS, _LOOK_SECONDS = 600, 0.05
NO_RELAYS = "a relay is called only after `kith network internet`"


class Network(Service):
    """Keeps this node connected to the devices of the people it syncs with."""

    part = "network"

    def __init__(
        self,
        store: Store,
        setup: Setup,
        identity: Identity,
        contacts: Contacts,
        rooms: Rooms,
        access: Access,
        peers: Peers,
        recalls: Recalls,
        files: Files,
    ) -> None:
        self._identity, self._rooms, self._access = identity, rooms, access
        self._store, self._contacts = store, contacts
        self._endpoints = Endpoints(store.directory)
        self.replicator, self._recalls, self._files = peers, recalls, files
        self._listening = setup.listening
        self.dialler = self.dialler_for(peers, self._fall_back)
        self._directions = Directions(contacts, self.replicator, self._endpoints)
        self._found: dict[str, dict[bytes, str]] = {"lan": {}, "dht": {}}
        self._spare: set[str] = set()  # the members of large rooms who need not be dialled
        self._asked: dict[str, float] = {}  # until when each stays dialled for having been asked
        self._devices: dict[str, list[bytes]] = {}  # of those whom we dial

    @port
    async def open_relayed(self, to: Relayed, /) -> trio.abc.Stream:
        """Open a stream to an endpoint that is behind a relay."""
        raise Unavailable(NO_RELAYS)

    @port
    def search_for(self, owner: str, /) -> tuple[str | None, bool]:
        """What the search for an owner's devices has found, and whether it has only just begun."""
        return None, False

    @multiport
    def on_aim(self) -> None:
        """Called when the owners to be dialled may have changed."""

    @multiport
    def on_resume(self) -> None:
        """Called when sync is no longer paused."""

    @background_task(Activity.DIALLING)
    async def run(self) -> None:
        self._note_own()
        self.aim()
        async with trio.open_nursery() as nursery:
            nursery.start_soon(self.dialler.run)
            nursery.start_soon(self._directions.run, self.aim)
            if self._listening:
                # On a copy, which serving closes, so that the port outlasts a crash.
                nursery.start_soon(self.replicator.serve, self._listening.dup())

    async def _dial(self, key: SigningKey, device: bytes, endpoint: str) -> Connection:
        if relayed := Relayed.parse(endpoint):
            return await tcp.secure(await self.open_relayed(relayed), key, device)
        return await tcp.dial(key, device, endpoint)

    def found(self, way: str, device: bytes, endpoint: str) -> None:
        """Dial a known device at an endpoint where it was found. `way` is `lan` or `dht`."""
        if self._found[way].get(device) != endpoint:
            self._found[way][device] = endpoint
            self.aim()
        self.dialler.hurry(device)

    def forget_found(self) -> None:
        self._found = {way: {} for way in self._found}
        self.aim()

    def move(self, endpoints: tuple[str, ...]) -> None:
        """Change this device's own endpoints, and tell the peers."""
        if self._identity.move(endpoints):
            self.replicator.reconsider()
            self._announce.wake()
            self._note_own()

    def _note_own(self) -> None:
        """Save this device's endpoints, so that a home restored or copied from it can find it."""
        if self._endpoints.learn({self._store.logs.own: self._identity.endpoints}):
            self._save.wake()

    @reacts_to()
    async def _save(self, _: object) -> None:
        await self._endpoints.save()

    def missing(self) -> set[str]:
        """The owners who are dialled, and are offline or have a device that does not answer."""
        present, may_answer = {*self.online(), self._store.me}, self.dialler.may_answer
        return {
            owner
            for owner in self.dialled() - self._spare
            if owner not in present or not all(map(may_answer, self._devices.get(owner, ())))
        }

    def dialler_for(self, replicator: Replicator, on_failure: Callable[[], None]) -> Dialler:
        """A dialler that reaches endpoints by TCP or through relays."""
        return Dialler(replicator, self._dial, on_failure)

    @property
    def paused(self) -> bool:
        return self.replicator.paused

    @operation("POST /sync/pause", OWNER, own_route=True)
    def pause(self) -> None:
        """Go offline until `resume` or a restart. Writes still succeed, and are delivered later."""
        self.replicator.pause()

    @operation("POST /sync/resume", OWNER, own_route=True)
    def resume(self) -> None:
        """Come back online, and try every contact at once."""
        self.replicator.pause(False)
        for device in self.dialler.targets:
            self.dialler.retry(device)
        self.on_resume()

    @provides(Contacts.people_changed)
    def _people_changed(self) -> None:
        """Rooms may be many, and what is shared in them changes only with `_rooms_changed`."""
        for peer in [session.peer for session in self.replicator.sessions]:
            channels = self._access.outside_rooms(Credential.of(peer).owner)
            is_revoked = self._access.is_revoked(peer)  # and so out of every room too
            self.replicator.reconsider([peer.device], None if is_revoked else channels)
        self.meet(session.peer for session in self.replicator.sessions)
        self.aim()
        self._directions.due.fire()

    @provides(Rooms.rooms_changed)
    def _rooms_changed(self, change: RoomsChange) -> None:
        self._announce.notify({Topic(room, MEMBERS) for room in change.rooms})
        if change.is_everything:
            self.replicator.reconsider()
        else:
            sessions = self.replicator.sessions
            peers = (s.peer for s in sessions if Credential.of(s.peer).owner in change.owners)
            self.replicator.reconsider([peer.device for peer in peers], change.channels)
        is_departure = not self._rooms.known.departed.keys().isdisjoint(change.rooms)
        if self._read_announced(change.rooms) or is_departure or self._may_change_spared(change):
            self.aim()

    def _may_change_spared(self, change: RoomsChange) -> bool:
        """Whether someone who is spared may now be needed, or the other way round."""
        people = self._contacts.people
        if not self._spare.isdisjoint(change.owners):
            return True
        return len(change.owners) > NEIGHBOURS + 1 and any(
            people.trust(owner) is not Trust.DIRECT or owner in people.dormant
            for owner in change.owners
        )

    @on_change(ENDPOINTS)
    def _hear_endpoints(self, topics: set[Topic]) -> None:
        channels = [channel for channel, stream in topics if stream == ENDPOINTS.name]
        if self._read_announced(filter(is_room, channels)) or not all(map(is_room, channels)):
            self.aim()

    @cached_property
    def _announced(self) -> AnnouncedEndpoints:
        """In the known rooms."""
        with self._store.read() as snapshot:
            return AnnouncedEndpoints(snapshot, self._rooms.known.rooms)

    def _read_announced(self, rooms: Iterable[bytes]) -> bool:
        """Read these rooms again. Returns whether that has changed any device's endpoints."""
        known, announced = self._rooms.known.rooms, self._announced
        with self._store.read() as snapshot:
            changes = [
                announced.read(snapshot, room) if room in known else announced.forget(room)
                for room in rooms
            ]
        return any(changes)

    @provides(Peers.on_greeting)
    def _greeted(self, peer: Peer) -> None:
        self.meet([peer])
        self._directions.due.fire()

    def meet(self, peers: Iterable[Peer]) -> None:
        """Remember where these devices listen. One with no log here has no place in the file."""
        authors = self._contacts.people.authors
        heard = {p.device: Credential.of(p).endpoints for p in peers if p.device in authors}
        if self._endpoints.learn(heard):
            self.aim()
            self._save.wake()
            self._announce.wake()

    def endpoints_of(self, device: bytes) -> tuple[str, ...]:
        _, card = self._contacts.people.cards.get(device, (None, None))
        return self._endpoints.of(device) or (card.endpoints if card else ())

    @reacts_to(CERTIFICATES, MEMBERS)
    async def _announce(self, topics: set[Topic] | None) -> None:
        people, me, own = self._contacts.people, self._store.me, self._store.logs.own
        here, posts = {own: self._identity.endpoints}, list[Post]()
        if self._contacts.is_this_device_revoked:
            return
        with self._store.read() as snapshot:
            if len(snapshot.directory.devices(me)) > 1:
                dialled = self.dialled()
                known = {
                    d: self._endpoints.of(d)
                    for d, owner in people.devices.items()
                    if owner in dialled
                }
                posts += announcing(snapshot, Channel.own(me), own, known | here)
            rooms = self._rooms.known.rooms
            for id in rooms if topics is None else sorted(channel for channel, _ in topics):
                if id in rooms and rooms[id].is_member:
                    posts += announcing(snapshot, Channel(id), own, here)
        try:
            await self._store.write(*posts)
        except Forbidden:
            self._announce.wake()  # a removal has just come, so one of the rooms is left out

    def dialled(self) -> set[str]:
        """The owners whose devices may be dialled."""
        people, known_rooms = self._contacts.people, self._rooms.known
        if self._contacts.is_this_device_revoked:
            return set()
        runs_in = self._store.logs.runs_in
        # An introduction alone has nobody dialled: there must be a conversation.
        referred = (peer for peer, each in people.records.items() if each.trust is Trust.REFERRED)
        owners = {*people.direct()} - self._contacts.asleep() | {
            *known_rooms.companions,
            *(peer for peer in referred if runs_in(Channel.between(people.me, peer).id)),
            *self._asked,
            *self._access.interest().wanted,
            *self._recalls.owed,
        }
        for id, held in known_rooms.departed.items():
            if not all(map(self._rooms.holders.have_all, (id, chat_of(id)))):
                owners.update(held.members)  # none of whom has all that was written here
        return {owner for owner in owners if people.trust(owner) is not Trust.BLOCKED}

    @provides(Files.on_sought)
    def aim(self) -> None:
        """Work out again which devices to dial, and at which endpoints."""
        people, rooms, dialled = self._contacts.people, self._rooms.known.rooms, self.dialled()
        cards = [card for _, card in people.cards.values()]
        cards += [held.asking[1].card for held in rooms.values() if held.asking]
        heard = defaultdict[bytes, list[str]](list)
        with self._store.read() as snapshot:
            own = AnnouncedEndpoints(snapshot, [Channel.own(self._store.me).id])
        for device in people.devices:
            heard[device] = own.of(device) + self._announced.of(device)
        for card in cards:
            heard[from_did(card.device)] += card.endpoints
        for device, listed in self._access.interest().endpoints.items():
            heard[device] += listed
        aims, former = dict[bytes, list[str]](), self._store.former
        devices: dict[str, list[bytes]] = defaultdict(list)
        for device, owner in people.devices.items():
            lan, dht = (self._found[way].get(device) for way in ("lan", "dht"))
            endpoints = [*filter(None, [lan, *self._endpoints.of(device), dht, *heard[device]])]
            endpoints += self._directions.to(device)
            if device in former:  # whose original may still run elsewhere
                endpoints = [each for each in endpoints if each not in self._identity.endpoints]
            is_out = device == self._store.logs.own or (owner, device) in people.revoked
            if endpoints and owner in dialled and not is_out:
                aims[device] = list(dict.fromkeys(endpoints))[:_MOST_TRIED]
                devices[owner].append(device)
        self._spare = spared = self._spared(devices)
        self._devices = {owner: each for owner, each in devices.items() if owner not in spared}
        self.on_aim()
        self.dialler.aim(
            {device: aims[device] for each in self._devices.values() for device in each}
        )

    def _spared(self, devices: dict[str, list[bytes]]) -> set[str]:
        """The members of large rooms who need not be dialled, since enough others answer."""

        def answers(owner: str) -> bool:
            return any(map(self.dialler.may_answer, devices.get(owner, ())))

        people, spare, sought = self._contacts.people, set[str](), self._files.sought()
        needed = {*people.direct()} - self._contacts.asleep()
        needed.update(self._asked, self._recalls.owed)
        for id, held in self._rooms.known.rooms.items():
            if held.is_member and len(held.members) > NEIGHBOURS + 1 and chat_of(id) not in sought:
                needed.update(neighbours(self._store.me, held.members, answers))
                spare.update(held.members)
            else:
                needed.update(held.known, [held.asking[1].issuer] if held.asking else ())
        return spare - needed - self._access.interest().wanted

    def _fall_back(self) -> None:
        if self._spare:
            self.aim()

    @on_append()
    def _written(self, runs: set[Run]) -> None:
        """A new message is a reason to try its recipients now."""
        aimed = False
        for log, channel in runs:
            if log == self._store.logs.own:
                people = self._contacts.people
                held = self._rooms.known.rooms.get(room_of(channel)) if is_room(channel) else None
                for owner in held.members if held else [people.by_channel.get(channel, "")]:
                    if not (aimed or owner in self._devices or owner == people.me):
                        is_dormant = owner in people.dormant and not held
                        if aimed := is_dormant or people.trust(owner) is Trust.REFERRED:
                            self.aim()  # once serves a whole commit
                    for device in self._devices.get(owner, ()):
                        self.dialler.hurry(device)

    def knows_more_of_us(self, peer: str) -> bool:
        """Whether they, or a device of our own, say that they hold more of this device's log."""
        logs, asked = self._store.logs, (peer, self._store.me)
        return any(
            offer.holdings.next > logs.head(offer.run).count
            for offer in self.replicator.offers(logs.own)
            if Credential.of(offer.questions.peer).owner in asked
        )

    def seek(self, owners: Iterable[str]) -> None:
        """Dial these too for a while, since there is a question for them."""
        now, dialled = trio.current_time(), self.dialled() - self._spare - self._asked.keys()
        before, self._asked = self._asked, {o: t for o, t in self._asked.items() if t > now}
        self._asked |= {owner: now + _ASKED_SECONDS for owner in owners if owner not in dialled}
        if self._asked.keys() != before.keys():
            self.aim()

    async def questions_to(self, owner: str) -> list[Questions]:
        """The means to ask each of an owner's connected devices.

        If none is connected, it waits until each has been dialled once more and no search is new.
        """
        failures: dict[bytes, int] = {}
        while not self.paused:
            sessions = self._sessions_of(owner)
            devices = [self.replicator.questions_to(each.peer.device) for each in sessions]
            if found := [*filter(None, devices)]:
                return found
            targets = {d: self.dialler.targets.get(d) for d in self._devices.get(owner, ())}
            for device, target in targets.items():
                if target and device not in failures:
                    failures[device] = target.failures
                    self.dialler.hurry(device)
            is_tried = all(not t or t.failures > failures[d] for d, t in targets.items())
            if is_tried and not self._status(owner, []).searching:
                break
            with trio.move_on_after(_LOOK_SECONDS):
                await self.replicator.connections.wait()
        return []

    def online(self) -> set[str]:
        return self.replicator.online()

    def peers(self) -> list[PeerStatus]:
        people = self._contacts.people
        sessions: dict[str, list[Session]] = defaultdict(list)
        for session in self.replicator.live_sessions():
            sessions[Credential.of(session.peer).owner].append(session)
        listed = (peer for peer in people.records if people.trust(peer) is not Trust.BLOCKED)
        return [
            self._status(peer, sessions.get(peer, []))
            for peer in sorted({*listed, *sessions, *self._devices})
        ]

    def _sessions_of(self, owner: str) -> list[Session]:
        return [s for s in self.replicator.live_sessions() if Credential.of(s.peer).owner == owner]

    def status_of(self, peer: str) -> PeerStatus:
        return self._status(peer, self._sessions_of(peer))

    def _status(self, peer: str, sessions: list[Session]) -> PeerStatus:
        people = self._contacts.people
        targets = [*filter(None, map(self.dialler.targets.get, self._devices.get(peer, ())))]
        search, searching = (None, False) if sessions else self.search_for(peer)
        error = next((target.error for target in targets if target.error), None)
        return PeerStatus(
            address=peer,
            alias=people.alias(peer),
            trust=people.trust(peer),
            connected=bool(sessions),
            synced=bool(sessions) and all(session.idle for session in sessions),
            to_send=sum(session.ahead for session in sessions),
            to_receive=sum(session.behind for session in sessions),
            endpoints=list(dict.fromkeys(e for target in targets for e in target.endpoints)),
            paths=[self.replicator.connection(each.peer.device).path for each in sessions],
            errors={} if sessions else {e: why for t in targets for e, why in t.errors.items()},
            search=search,
            searching=searching,
            failures=min((target.failures for target in targets), default=0),
            error=None if sessions or self.paused else error,
        )


FEATURE = Feature(
    "connections", events=[ENDPOINTS], projections=[Announcements], services=[Network]
)
