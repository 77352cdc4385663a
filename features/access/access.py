"""Who may connect, which runs they get, and how much a stranger may store here (rule 4).

Keys cost nothing, so strangers are limited one by one and all together. A stranger's first stored
entry must be their certificate. Every place taken thus shows in the requests list, where the
owner can free it.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache

from ...base import cbor
from ...base.errors import Forbidden, Malformed
from ...crypto import Certificate
from ...crypto.links import TICKET_BYTES, parse_endpoints
from ...store import Batch, Channel, Run, Store
from ...store.channels import certificate_in
from ...store.log import LogReader, Quota
from ...sync import Peer, Policy, Standing
from ..identity import Identity
from .contacts import Contacts
from .events import Card, Trust

# Per run. A stranger's direct run spends two entries on its key and its hello.
STRANGER_QUOTA = Quota(entries=12, bytes=16 << 10)
CONTACT_QUOTA = Quota(entries=1 << 26, bytes=16 << 30)
MAX_STRANGER_LOGS = 100
LOGS_PER_STRANGER = 2
LOGS_PER_CONTACT = 32


@dataclass(frozen=True)
class Credential:
    """What a device says of itself in its hello, and in a bundle."""

    certificate: Certificate
    endpoints: tuple[str, ...]
    # An unused ticket lets its holder past the limits, so that a flood cannot shut out a guest.
    ticket: bytes | None

    def encode(self) -> bytes:
        return cbor.encode([self.certificate.encode(), self.endpoints, self.ticket])

    @staticmethod
    @lru_cache(maxsize=4096)
    def of(peer: Peer) -> "Credential":
        certificate, endpoints, ticket = cbor.array(cbor.decode(peer.credential), 3)
        found = Credential(
            Certificate.decode(cbor.blob(certificate)),
            parse_endpoints(endpoints),
            None if ticket is None else cbor.blob(ticket, TICKET_BYTES),
        )
        if found.certificate.device != peer.device:
            raise Malformed("a device showed another's certificate")
        return found

    @property
    def owner(self) -> str:
        return self.certificate.address


class Access(Policy):
    def __init__(self, store: Store, identity: Identity, contacts: Contacts) -> None:
        self._store, self._identity, self._contacts = store, identity, contacts
        self._me = store.me
        # The owners of new logs that were let in and are not yet in the views.
        self._arriving: dict[bytes, str] = {}

    def credential(self, device: bytes) -> bytes:
        _, card = self._contacts.people.cards.get(device, (None, None))
        return self._credential(card)

    def credential_for(self, owner: str) -> bytes:
        record = self._contacts.people.records.get(owner)
        return self._credential(record.card if record else None)

    def _credential(self, card: Card | None) -> bytes:
        ticket = bytes.fromhex(card.ticket) if card and card.ticket else None
        return Credential(self._store.certificate, self._identity.endpoints, ticket).encode()

    def standing(self, peer: Peer) -> Standing:
        people = self._contacts.people
        try:
            owner = Credential.of(peer).owner
        except Malformed:
            return Standing.REFUSED
        if people.authors.get(peer.device, owner) != owner or people.trust(owner) is Trust.BLOCKED:
            return Standing.REFUSED
        if self._is_direct(peer):
            return Standing.FRIEND
        return Standing.GUEST if self._has_place(peer, owner, peer.device) else Standing.REFUSED

    def _is_direct(self, peer: Peer) -> bool:
        return self._contacts.people.trust(Credential.of(peer).owner) is Trust.DIRECT

    def _is_invited(self, peer: Peer) -> bool:
        ticket = Credential.of(peer).ticket
        return ticket is not None and self._contacts.judge(ticket.hex())[0] == "accepted"

    def _has_place(self, peer: Peer, owner: str, log: bytes) -> bool:
        people = self._contacts.people
        self._arriving = {k: v for k, v in self._arriving.items() if k not in people.authors}
        if log in people.authors or log in self._arriving:
            return True
        arriving = list(self._arriving.values())
        own = people.log_counts[owner] + arriving.count(owner)
        if owner in people.records or owner == self._me:
            return own < LOGS_PER_CONTACT
        places = MAX_STRANGER_LOGS * (2 if self._is_invited(peer) else 1)
        return own < LOGS_PER_STRANGER and self._places_taken + len(arriving) < places

    @property
    def _places_taken(self) -> int:
        people = self._contacts.people
        return sum(people.log_counts[stranger] for stranger in people.strangers)

    @property
    def is_full(self) -> bool:
        return self._places_taken >= MAX_STRANGER_LOGS

    def shares(self, peer: Peer, run: Run) -> bool:
        owner = Credential.of(peer).owner
        # A log that is new here starts in its owner's public channel. There, every log gets the
        # same answer, which would otherwise tell whether a third person's is held.
        if self._is_direct(peer):
            may_be_new = run.channel in (Channel.public(owner).id, Channel.public(self._me).id)
        else:
            may_be_new = run == (peer.device, Channel.public(owner).id)
        return may_be_new or self._is_for(owner, run)

    def _is_for(self, owner: str, run: Run) -> bool:
        author = self._contacts.people.authors.get(run.log)
        if owner == self._me:
            return True
        # Nobody else's public channel is passed on: that would show whom we know.
        return (
            author is not None
            and author in (self._me, owner)
            and run.channel
            in (
                Channel.public(author).id,
                Channel.between(self._me, owner).id,
            )
        )

    def held_for(self, owner: str) -> list[Run]:
        """The runs held here that the owner may have, certificates first."""
        me, logs = self._me, self._store.logs
        channels = Channel.public(me), Channel.public(owner), Channel.between(me, owner)
        held = (run for channel in channels for run in logs.runs_in(channel.id))
        return (
            list(logs.heads) if owner == me else [run for run in held if self._is_for(owner, run)]
        )

    def candidates(self, peer: Peer, logs: LogReader) -> Iterable[Run]:
        return self.held_for(Credential.of(peer).owner)

    def quota(self, peer: Peer, run: Run) -> Quota:
        ours = self._contacts.people.authors.get(run.log) == self._me
        trusted = ours or self._is_direct(peer) or self._is_invited(peer)
        return CONTACT_QUOTA if trusted else STRANGER_QUOTA

    def vet(self, peer: Peer, batch: Batch) -> None:
        run, span = batch.run, batch.span
        arriving = self._arriving.get(run.log)
        if self._is_for(Credential.of(peer).owner, run) or (
            arriving and run.channel == Channel.public(arriving).id
        ):
            return
        # Whatever could still fail at the commit is refused here, before a place is taken.
        quota, certificate = self.quota(peer, run), certificate_in(run, span.entries()[0])
        fits = span.length <= quota.entries and len(span.records) <= quota.bytes
        if not certificate or not fits or batch.withholds(0):
            raise Malformed("a log must begin with its certificate, within the room stated")
        if not self._has_place(peer, certificate.address, run.log):
            raise Forbidden("there is no room for another log")
        self._arriving[run.log] = certificate.address
