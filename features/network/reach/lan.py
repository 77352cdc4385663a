"""Meeting the nodes of the local network.

An announcement is a random name and a random port. Who is behind it is told only to a caller who
shares a secret with it, so knowing an owner's address or card is not enough to recognise them.
"""

import secrets
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from ipaddress import ip_address

import trio

from ....base.errors import KithError
from ....base.signal import Signal
from ....crypto import BoxKey, Link, derive, from_did
from ....store import Store
from ....sync import Endpoint, bind, tcp
from ....sync.meeting import Meeting
from ....sync.tcp import ANYWHERE
from ...contract import Service, Setup, port, provides
from ...core.contacts import Contacts, has_greeted, invites_in
from ...core.identity import Identity
from ...core.tickets import digest_of, now_of
from ..connections import Network
from .settings import SettingsFile

_MEETING_SECONDS = 5
_AT_ONCE = 16
_CALM_SECONDS = 0.5
# A node that was not recognised, or did not answer, is tried again after this.
_AGAIN_SECONDS = 60


@lru_cache(maxsize=8192)
def _between(ours: BoxKey, theirs: bytes) -> bytes:
    return derive(ours.shared_with(theirs), "lan")


@dataclass(eq=False)
class Lan(Service):
    """Announces this node by mDNS, and calls the nodes that are announced to see who they are."""

    store: Store
    setup: Setup
    identity: Identity
    contacts: Contacts
    network: Network
    settings: SettingsFile

    def __post_init__(self) -> None:
        # Where other machines can call this node. The port is 0 if they cannot.
        self._host, self._port = ANYWHERE, 0
        if (at := self.setup.listens_at) and not ip_address(at.host).is_loopback:
            self._host, self._port = ANYWHERE if ":" in at.host else at.host, at.port
        self.others: int | None = None  # how many nodes are announced, while it runs
        self._unmet: dict[str, bytes] = {}
        self._held: dict[bytes, str | None] | None = None
        self._changed = Signal()

    @port
    async def met_in_fleet(self, card: Link, /) -> None:
        """Called with the card of a node that has the fleet's secret too."""

    @provides(Network.on_aim)
    def refresh(self) -> None:
        self._held = None
        self._changed.fire()

    def _between_owners(self, peer: str) -> list[bytes]:
        """The secret that two owners share, or none on a device without the owner key."""
        with suppress(KithError):
            if peer not in self._unmet and (owner := self.setup.owner()):
                self._unmet[peer] = derive(owner.key.shared_with(from_did(peer)), "lan")
        return [self._unmet[peer]] if peer in self._unmet else []

    def _secrets(self) -> dict[bytes, str | None]:
        """The secrets to compare, each with the owner who has it, or None if that may be anyone."""
        if self._held is not None:
            return self._held
        store, people, wanted = self.store, self.contacts.people, self.network.dialled()
        held: dict[bytes, str | None] = (
            {fleet: None} if (fleet := self.settings.fleet) and wanted else {}
        )
        box = store.device.boxes[store.certificate.box]
        with store.read() as snapshot:
            for issued in invites_in(snapshot, store.me):
                if not issued.used_by and issued.expires > now_of(store):
                    held[bytes.fromhex(issued.digest)] = None
            for owner in wanted.intersection(people.direct()):
                # Until they have met, two owners know no device of each other's.
                if owner != store.me and not has_greeted(snapshot, owner, store.me):
                    held |= dict.fromkeys(self._between_owners(owner), owner)
                    if (card := people.record(owner).card) and card.ticket:
                        held[bytes.fromhex(digest_of(bytes.fromhex(card.ticket)))] = owner
            for each in snapshot.directory.certificates():
                is_out = (each.address, each.device) in people.revoked or each == store.certificate
                if each.address in wanted and not is_out:
                    held[_between(box, each.box)] = each.address
        self._held = held
        return held

    async def _meet(self, stream: trio.SocketStream, *, dialled: bool) -> bool:
        """Compare secrets with a node. Returns whether it is now known, and to be dialled."""
        network, held = self.network, self._secrets()
        async with stream:
            with trio.move_on_after(_MEETING_SECONDS), suppress(KithError, OSError):
                host = stream.socket.getpeername()[0]
                meeting = await Meeting.over(stream, dialled=dialled)
                if network.paused or not (shared := await meeting.compare(held)):
                    return False
                ours = self.store.logs.key, self.identity.link(), self._port
                card, their_port = await meeting.swap_cards(*ours)
                owner = card.certificate.address
                if self.settings.fleet in shared:
                    await self.met_in_fleet(card)
                is_theirs = self.settings.fleet in shared or any(
                    held[each] == owner for each in shared
                )
                if is_theirs and owner in network.dialled():
                    await self.store.introduce(card.certificate)
                    if their_port:
                        endpoint = str(Endpoint(host, their_port))
                        network.found("lan", card.certificate.device, endpoint)
                    return True
        return False

    async def _answer(self, listener: trio.SocketListener) -> None:
        room = trio.Semaphore(_AT_ONCE)

        async def answer(stream: trio.SocketStream) -> None:
            try:
                await self._meet(stream, dialled=False)
            finally:
                room.release()

        async with listener, trio.open_nursery() as nursery:
            while True:
                await room.acquire()
                nursery.start_soon(answer, await listener.accept())

    async def run(self) -> None:
        try:
            await self._announce_and_call()
        finally:
            self.others = None

    async def _announce_and_call(self) -> None:
        from ....sync.mdns import Mdns

        known, limiter = set[tuple[str, Endpoint]](), trio.CapacityLimiter(_AT_ONCE)
        tried, fleet = dict[tuple[str, Endpoint], object](), self.settings.fleet

        async def call(found: tuple[str, Endpoint]) -> None:
            async with limiter:
                with trio.move_on_after(2 * _MEETING_SECONDS), suppress(KithError):
                    if await self._meet(await tcp.connect(str(found[1])), dialled=True):
                        known.add(found)

        opening = Mdns.open("kithmesh", self._host, self._changed)
        async with opening as mdns, trio.open_nursery() as nursery:
            mdns.browse()
            if self._port:
                listening = trio.socket.from_stdlib_socket(bind(Endpoint(self._host, 0)))
                nursery.start_soon(self._answer, trio.SocketListener(listening))
                nursery.start_soon(mdns.announce, secrets.token_hex(8), listening.getsockname()[1])
            while True:
                present, self.others = set(mdns.found.items()), len(mdns.found)
                state = frozenset(self._secrets()), trio.current_time() // _AGAIN_SECONDS
                # Under a new token, even one who is known may be someone to bond with.
                known &= present if fleet == (fleet := self.settings.fleet) else set()
                for found in present - known:
                    if tried.get(found) != state:
                        nursery.start_soon(call, found)
                tried = dict.fromkeys(present, state)
                with trio.move_on_after(_AGAIN_SECONDS) as quiet:
                    await self._changed.wait()
                if quiet.cancelled_caught:
                    self.refresh()
                await trio.sleep(_CALM_SECONDS)
