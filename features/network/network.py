"""Whom to dial and where, and how sync stands with each."""

import socket
from collections import defaultdict
from collections.abc import Iterable

import trio

from ...store import Run, Store
from ...sync import Dialler, Peer, Replicator, Session
from ...sync.dialler import Target
from ..contacts import Access, Contacts, Credential, Trust
from ..pages import Value
from .endpoints import Endpoints


class PeerStatus(Value):
    address: str
    alias: str | None
    trust: Trust
    connected: bool
    synced: bool  # connected, with nothing left to send or receive
    to_send: int
    to_receive: int
    endpoints: list[str]
    failures: int  # attempts to dial since the last healthy connection
    error: str | None


class Network:
    def __init__(self, store: Store, contacts: Contacts, access: Access) -> None:
        self._store, self._contacts = store, contacts
        self._endpoints = Endpoints(store.directory / "endpoints.json")
        self.replicator = Replicator(store.logs, access)
        self.dialler = Dialler(self.replicator)
        self._devices: dict[str, list[bytes]] = {}  # of those whom we dial
        self.replicator.on_greeting = lambda peer: self.meet([peer])
        contacts.listeners.append(self._people_changed)
        store.logs.listeners.append(self._written)

    async def run(self, listening: socket.socket | None) -> None:
        self._aim()
        async with trio.open_nursery() as nursery:
            nursery.start_soon(self.dialler.run)
            if listening:
                nursery.start_soon(self.replicator.serve, listening)

    @property
    def paused(self) -> bool:
        return self.replicator.paused

    def pause(self) -> None:
        """Go offline. Writes still succeed, and are delivered after `resume`."""
        self.replicator.pause()

    def resume(self) -> None:
        self.replicator.pause(False)
        for device, target in self.dialler.targets.items():
            target.failures = 0
            self.dialler.hurry(device)

    def _people_changed(self) -> None:
        self.replicator.reconsider()
        self.meet(session.peer for session in self.replicator.sessions)
        self._aim()

    def meet(self, peers: Iterable[Peer]) -> None:
        """Remember where these devices listen. One with no log here has no place in the file."""
        authors = self._contacts.people.authors
        heard = {p.device: Credential.of(p).endpoints for p in peers if p.device in authors}
        if self._endpoints.learn(heard):
            self._aim()

    def _aim(self) -> None:
        people = self._contacts.people
        owners = {device: owner for device, (owner, _) in people.cards.items()} | people.authors
        aims: dict[bytes, list[str]] = {}
        self._devices = defaultdict(list)
        for device, owner in owners.items():
            _, card = people.cards.get(device, (None, None))
            endpoints = [*self._endpoints.of(device), *(card.endpoints if card else ())]
            if endpoints and people.trust(owner) is Trust.DIRECT and device != self._store.logs.own:
                aims[device] = list(dict.fromkeys(endpoints))
                self._devices[owner].append(device)
        self.dialler.aim(aims)

    def _written(self, runs: set[Run]) -> None:
        """A new message is a reason to try its recipient now."""
        for run in runs:
            if run.log == self._store.logs.own:
                owner = self._contacts.people.by_channel.get(run.channel, "")
                for device in self._devices.get(owner, ()):
                    self.dialler.hurry(device)

    def online(self) -> set[str]:
        return {Credential.of(session.peer).owner for session in self.replicator.sessions}

    def peers(self) -> list[PeerStatus]:
        people = self._contacts.people
        sessions: dict[str, list[Session]] = defaultdict(list)
        for session in self.replicator.sessions:
            sessions[Credential.of(session.peer).owner].append(session)
        listed = (peer for peer in people.records if people.trust(peer) is not Trust.BLOCKED)
        return [self._status(peer, sessions.get(peer, [])) for peer in sorted({*listed, *sessions})]

    def _status(self, peer: str, sessions: list[Session]) -> PeerStatus:
        people = self._contacts.people
        targets: list[Target] = [self.dialler.targets[d] for d in self._devices.get(peer, ())]
        return PeerStatus(
            address=peer,
            alias=people.alias(peer),
            trust=people.trust(peer),
            connected=bool(sessions),
            synced=bool(sessions) and all(session.idle for session in sessions),
            to_send=sum(session.ahead for session in sessions),
            to_receive=sum(session.behind for session in sessions),
            endpoints=list(dict.fromkeys(e for target in targets for e in target.endpoints)),
            failures=min((target.failures for target in targets), default=0),
            error=None
            if sessions or self.paused
            else next((t.error for t in targets if t.error), None),
        )
