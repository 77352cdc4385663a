"""Meeting the nodes of the local network.

An announcement is a random name and a random port. Who is behind it is told only to a caller who
shares a secret with it, so knowing an owner's address or card is not enough to recognise them.
"""

import secrets
from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import lru_cache

import trio

from ....base.errors import KithError
from ....base.signal import Signal
from ....crypto import BoxKey, Link, Owner, derive, from_did
from ....store import Channel, Store
from ....sync import Endpoint, bind, tcp
from ....sync.meeting import Meeting
from ....sync.tcp import ANYWHERE
from ...core.contacts import Contacts, Issued, has_greeted
from ...core.contacts.events import ContactBook
from ...core.identity import Identity
from ...core.tickets import digest_of, now_of
from ..connections import Network

_MEETING_SECONDS = 5
_AT_ONCE = 16
_CALM_SECONDS = 0.5
# A node that was not recognised, or did not answer, is tried again after this.
_AGAIN_SECONDS = 60


@lru_cache(maxsize=8192)
def _between(ours: BoxKey, theirs: bytes) -> bytes:
    return derive(ours.shared_with(theirs), "lan")


class Lan:
    def __init__(
        self,
        store: Store,
        identity: Identity,
        contacts: Contacts,
        network: Network,
        owner: Callable[[], Owner | None],
    ) -> None:
        self._store, self._identity, self._contacts = store, identity, contacts
        self._network, self._owner = network, owner
        self._unmet: dict[str, bytes] = {}
        # A further secret, and what to do with the card of one who has it too.
        self.fleet: Callable[[], bytes | None] = lambda: None
        self.bond: Callable[[Link], Awaitable[None]] | None = None
        self.host, self.port = ANYWHERE, 0  # where other machines can call this node, if they can
        self.others: int | None = None  # how many nodes are announced
        self._held: dict[bytes, str | None] | None = None
        self._changed = Signal()
        network.on_aim.append(self.refresh)

    def refresh(self) -> None:
        self._held = None
        self._changed.fire()

    def _between_owners(self, peer: str) -> list[bytes]:
        """Nothing, on a device without the owner key."""
        with suppress(KithError):
            if peer not in self._unmet and (owner := self._owner()):
                self._unmet[peer] = derive(owner.key.shared_with(from_did(peer)), "lan")
        return [self._unmet[peer]] if peer in self._unmet else []

    def _secrets(self) -> dict[bytes, str | None]:
        """Each with the owner who would have it, unless that could be anyone."""
        if self._held is not None:
            return self._held
        store, people, wanted = self._store, self._contacts.people, self._network.dialled()
        held: dict[bytes, str | None] = {fleet: None} if (fleet := self.fleet()) and wanted else {}
        box = store.device.boxes[store.certificate.box]
        with store.read() as snapshot:
            for _, row in snapshot.view(ContactBook, Channel.own(store.me).id).under(b"i").scan():
                issued = Issued.model_validate_json(row)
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
        """Whether they are now known, and to be dialled."""
        network, held = self._network, self._secrets()
        async with stream:
            with trio.move_on_after(_MEETING_SECONDS), suppress(KithError, OSError):
                host = stream.socket.getpeername()[0]
                meeting = await Meeting.over(stream, dialled=dialled)
                if network.paused or not (shared := await meeting.compare(held)):
                    return False
                ours = self._store.logs.key, self._identity.link(), self.port
                card, port = await meeting.swap_cards(*ours)
                owner = card.certificate.address
                if self.bond and self.fleet() in shared:
                    await self.bond(card)
                is_theirs = any(held[each] == owner or each == self.fleet() for each in shared)
                if is_theirs and owner in network.dialled():
                    await self._store.introduce(card.certificate)
                    if port:
                        network.found("lan", card.certificate.device, str(Endpoint(host, port)))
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
        from ....sync.mdns import Mdns

        known, limiter = set[tuple[str, Endpoint]](), trio.CapacityLimiter(_AT_ONCE)
        tried, fleet = dict[tuple[str, Endpoint], object](), self.fleet()

        async def call(found: tuple[str, Endpoint]) -> None:
            async with limiter:
                with trio.move_on_after(2 * _MEETING_SECONDS), suppress(KithError):
                    if await self._meet(await tcp.connect(str(found[1])), dialled=True):
                        known.add(found)

        async with Mdns.open("kithmesh", self.host) as mdns, trio.open_nursery() as nursery:
            mdns.changed = self._changed
            mdns.browse()
            if self.port:
                listening = trio.socket.from_stdlib_socket(bind(Endpoint(self.host, 0)))
                nursery.start_soon(self._answer, trio.SocketListener(listening))
                nursery.start_soon(mdns.announce, secrets.token_hex(8), listening.getsockname()[1])
            while True:
                present, self.others = set(mdns.found.items()), len(mdns.found)
                state = frozenset(self._secrets()), trio.current_time() // _AGAIN_SECONDS
                # Under a new token, even one who is known may be someone to bond with.
                known &= present if fleet == (fleet := self.fleet()) else set()
                for found in present - known:
                    if tried.get(found) != state:
                        nursery.start_soon(call, found)
                tried = dict.fromkeys(present, state)
                with trio.move_on_after(_AGAIN_SECONDS) as quiet:
                    await self._changed.wait()
                if quiet.cancelled_caught:
                    self.refresh()
                await trio.sleep(_CALM_SECONDS)
