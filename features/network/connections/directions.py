"""Finding an own device through a contact who knows where it listens."""

from collections.abc import Callable
from contextlib import suppress
from weakref import WeakKeyDictionary

import trio

from ....base import cbor
from ....base.errors import KithError
from ....base.signal import Signal
from ....crypto.links import parse_endpoints
from ....sync import Peer, Questions, Replicator
from ...contract import Service, provides
from ...core.access import LOGS_PER_CONTACT, Credential
from ...core.contacts import Contacts, Trust
from ...core.peers import Peers
from .endpoints import Endpoints

DIRECTIONS = "directions"


class Directions(Service):
    """Asks contacts where the owner's other devices listen, and answers them the same.

    A restored home and its original were never linked, so a contact may be all that they share.
    """

    def __init__(self, contacts: Contacts, replicator: Replicator, endpoints: Endpoints) -> None:
        self._contacts, self._replicator, self._endpoints = contacts, replicator, endpoints
        self._told: dict[bytes, dict[bytes, tuple[str, ...]]] = {}  # by the device that told
        self._asked = WeakKeyDictionary[Questions, set[bytes]]()
        self.due = Signal()

    def to(self, device: bytes) -> list[str]:
        return [each for told in self._told.values() for each in told.get(device, ())]

    def _devices_of(self, owner: str) -> set[bytes]:
        people = self._contacts.people
        return {log for log in people.logs.get(owner, ()) if (owner, log) not in people.revoked}

    def _contact(self, peer: Peer) -> str | None:
        people, owner = self._contacts.people, Credential.of(peer).owner
        is_contact = owner != people.me and people.trust(owner) is Trust.DIRECT
        return owner if is_contact and (owner, peer.device) not in people.revoked else None

    @provides(Peers.answer_question, DIRECTIONS)
    async def _answer(self, peer: Peer, _: bytes) -> bytes | None:
        """A contact is told only of their own devices."""
        if (owner := self._contact(peer)) is None:
            return None
        others = sorted(self._devices_of(owner) - {peer.device})[:LOGS_PER_CONTACT]
        return cbor.encode([[device, self._endpoints.of(device)] for device in others])

    def _unasked(self) -> tuple[set[bytes], list[Questions]]:
        """The own devices that are not connected, and who is yet to be asked about one."""
        replicator = self._replicator
        own = self._devices_of(self._contacts.people.me) - {replicator.logs.own}
        away = {device for device in own if not replicator.session(device)}
        return away, [
            each
            for each in (replicator.questions if away else ())
            if self._contact(each.peer) and away - self._asked.get(each, set())
        ]

    async def run(self, on_told: Callable[[], None]) -> None:
        async with trio.open_nursery() as nursery:
            while True:
                away, unasked = self._unasked()
                for questions in unasked:
                    self._asked.setdefault(questions, set()).update(away)
                    nursery.start_soon(self._ask, questions, on_told)
                await self.due.wait()

    async def _ask(self, questions: Questions, on_told: Callable[[], None]) -> None:
        with suppress(KithError):
            if answer := await questions.ask(DIRECTIONS, b""):
                rows = cbor.array(cbor.decode(answer), 0, LOGS_PER_CONTACT)
                pairs = (cbor.array(row, 2) for row in rows)
                told = {cbor.blob(device, 32): parse_endpoints(at) for device, at in pairs}
                own = self._devices_of(self._contacts.people.me)
                self._told[questions.peer.device] = {d: told[d] for d in own & told.keys()}
                on_told()
