"""Who may connect, which runs they get, and how much a stranger may store here.

Keys cost nothing, so strangers are limited one by one and all together. A stranger's first stored
entry must be their certificate. Every place taken thus shows in the requests list, where the
owner can free it.
"""

from collections import ChainMap
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, lru_cache

from ....base import cbor
from ....base.errors import Forbidden, Malformed
from ....crypto import Certificate
from ....crypto.links import TICKET_BYTES, parse_endpoints
from ....store import Batch, Channel, Kind, Run, Store
from ....store.channels import (
    FOR_FRIENDS,
    PUBLISHED,
    certificate_in,
    chat_of,
    is_published_by,
    is_room,
    room_of,
)
from ....store.log import UNLIMITED, LogReader, Quota
from ....sync import Peer, Policy, Standing
from ...contract import Feature, Service, multiport, port
from ..contacts import Card, Contacts, Trust
from ..identity import Identity
from ..policy import Action, allows, is_heard
from ..rooms import OPEN, Rooms, SharingTerms
from .interest import CARDS_QUOTA, Interest
from .usage import Usage

# Per run. A stranger's direct run spends two entries on its key and its hello.
STRANGER_QUOTA = Quota(entries=12, bytes=16 << 10)
# Enough for a revocation.
STRANGER_PUBLIC_QUOTA = Quota(entries=12, bytes=144 << 10)
# From one who is referred, and from a room's member outside it.
ACQUAINTANCE_QUOTA = Quota(entries=1000, bytes=1 << 20)
CONTACT_QUOTA = Quota(entries=1 << 26, bytes=16 << 30)
# From one who was removed from the room, counting what they wrote as a member.
REMOVED_QUOTA = Quota(entries=1 << 18, bytes=64 << 20)
OWNER_BYTES = 64 << 30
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
    # A follower who has nothing to say takes no stranger's place, and is no request.
    only_reads: bool = False

    def encode(self) -> bytes:
        flag = [True] if self.only_reads else []
        return cbor.encode([self.certificate.encode(), self.endpoints, self.ticket, *flag])

    @staticmethod
    @lru_cache(maxsize=4096)
    def of(peer: Peer) -> "Credential":
        certificate, endpoints, ticket, *flag = cbor.array(cbor.decode(peer.credential), 3, 4)
        found = Credential(
            Certificate.decode(cbor.blob(certificate)),
            parse_endpoints(endpoints),
            None if ticket is None else cbor.blob(ticket, TICKET_BYTES),
            flag == [True],
        )
        if found.certificate.device != peer.device:
            raise Malformed("a device showed another's certificate")
        return found

    @cached_property
    def owner(self) -> str:
        return self.certificate.address


class Access(Policy, Service):
    """The replication policy for owners' devices, from contacts' tiers and rooms' rosters."""

    def __init__(self, store: Store, identity: Identity, contacts: Contacts, rooms: Rooms) -> None:
        self._rooms = rooms
        self._store, self._identity, self._contacts = store, identity, contacts
        self._me = store.me
        # The owners of new logs that were let in and are not yet in the views.
        self._arriving: dict[bytes, str] = {}
        self._usage = Usage(store)

    @port
    def interest(self) -> Interest:
        """Whose publications this node takes."""
        return Interest()

    @port
    def parting_question(self, owner: str, /) -> tuple[str, bytes] | None:
        """The topic and body of what to ask an owner whose call is refused."""
        return None

    @multiport
    def on_statement(self, peer: Peer, run: Run, /) -> None:
        """Called when a peer says that it holds some of a run, shared with it or not."""

    @multiport
    def on_holding(self, owner: str, run: Run, count: int, /) -> None:
        """Called when an owner's device is known to hold so many entries of a shared run."""

    def credential(self, device: bytes) -> bytes:
        people = self._contacts.people
        _, card = people.cards.get(device, (None, None))
        return self._credential(card, people.devices.get(device) in self.interest().unmet)

    def credential_for(self, owner: str) -> bytes:
        record = self._contacts.people.records.get(owner)
        return self._credential(record.card if record else None)

    def _credential(self, card: Card | None, only_reads: bool = False) -> bytes:
        ticket = bytes.fromhex(card.ticket) if card and card.ticket else None
        endpoints = self._identity.endpoints
        return Credential(self._store.certificate, endpoints, ticket, only_reads).encode()

    def standing(self, peer: Peer) -> Standing:
        people = self._contacts.people
        try:
            owner = Credential.of(peer).owner
        except Malformed:
            return Standing.REFUSED
        if people.authors.get(peer.device, owner) != owner:
            return Standing.REFUSED
        if not allows(people.record(owner), Action.PUBLIC):
            return Standing.REFUSED
        if self._contacts.is_this_device_revoked:
            return Standing.REFUSED
        if self.is_revoked(peer):
            return Standing.GUEST  # only to be told so
        if self._is_direct(peer) or owner in self._rooms.known.companions:
            return Standing.FRIEND
        if self._is_passing(peer):
            return Standing.GUEST
        has_place = self.has_place(owner, peer.device, lambda: self._is_invited(peer))
        if not has_place:
            return Standing.REFUSED
        return Standing.FRIEND if owner in self.interest().wanted else Standing.GUEST

    def last_word(self, peer: Peer) -> tuple[str, bytes] | None:
        with suppress(Malformed):
            question = self.parting_question(Credential.of(peer).owner)
            return question if question and not self.is_revoked(peer) else None
        return None

    def _is_passing(self, peer: Peer) -> bool:
        """Whether the peer only reads posts and is unknown, so that nothing of theirs is kept."""
        said, people = Credential.of(peer), self._contacts.people
        is_known = said.owner in people.records or said.owner in people.acquaintances
        return said.only_reads and not is_known

    def is_revoked(self, peer: Peer) -> bool:
        return (Credential.of(peer).owner, peer.device) in self._contacts.people.revoked

    def _is_direct(self, peer: Peer) -> bool:
        return self._contacts.people.trust(Credential.of(peer).owner) is Trust.DIRECT

    def _is_invited(self, peer: Peer) -> bool:
        ticket = Credential.of(peer).ticket
        return ticket is not None and self._contacts.judge(ticket.hex())[0] == "accepted"

    def has_place(self, owner: str, log: bytes, is_invited: Callable[[], bool]) -> bool:
        people = self._contacts.people
        self._arriving = {k: v for k, v in self._arriving.items() if k not in people.authors}
        if log in people.authors or log in self._arriving:
            return True
        arriving = list(self._arriving.values())
        own = len(people.logs.get(owner, ())) + arriving.count(owner)
        if owner in people.records or owner in people.acquaintances or owner == self._me:
            return own < LOGS_PER_CONTACT
        places = MAX_STRANGER_LOGS * (2 if is_invited() else 1)
        return own < LOGS_PER_STRANGER and self._places_taken + len(arriving) < places

    @property
    def _places_taken(self) -> int:
        people = self._contacts.people
        return sum(len(people.logs[stranger]) for stranger in people.strangers)

    @property
    def is_full(self) -> bool:
        return self._places_taken >= MAX_STRANGER_LOGS

    def shares(self, peer: Peer, run: Run) -> bool:
        owner, people = Credential.of(peer).owner, self._contacts.people
        if self.is_revoked(peer):
            return people.authors.get(run.log) == owner and run.channel == Channel.public(owner).id
        # A log that is new here starts in its owner's public channel. There, every log gets the
        # same answer, which would otherwise tell whether a third person's is held.
        if self._is_direct(peer) or owner in people.acquaintances:
            may_be_new = run.channel in (Channel.public(owner).id, Channel.public(self._me).id)
        else:
            is_theirs = run == (peer.device, Channel.public(owner).id)
            may_be_new = is_theirs and not self._is_passing(peer)
        is_introduced = run.channel in self._rooms.known.introduced(owner)
        return (
            may_be_new
            or (is_introduced and run.log not in people.authors)
            or self._terms(owner, run) is not None
        )

    def keeps(self, peer: Peer, run: Run) -> bool:
        return self._is_fellows(peer, run) or self.shares(peer, run)

    def _is_fellows(self, peer: Peer, run: Run) -> bool:
        """A fellow member's public run is not offered before they write, but is no secret."""
        author = self._rooms.known.introduced(Credential.of(peer).owner).get(run.channel)
        is_theirs = author is not None and self._contacts.people.authors.get(run.log) == author
        return is_theirs and not self.is_revoked(peer)

    def _public_to(self, owner: str) -> Mapping[bytes, str]:
        """The public channels that an owner may have. Any other would show whom we know."""
        two = {Channel.public(each).id: each for each in (self._me, owner)}
        return ChainMap(two, self._rooms.known.introduced(owner))

    def _terms(self, owner: str, run: Run) -> SharingTerms | None:
        author = self._contacts.people.authors.get(run.log)
        if owner == self._me:
            return OPEN
        if author is None:
            return None
        if is_room(run.channel):
            return self._rooms.known.terms(owner, run, author)
        if run.channel[0] in PUBLISHED:
            # Never a third person's: only its author knows who may read it.
            may_read = author == owner or (author == self._me and self.may_read(owner, run.channel))
            return OPEN if may_read and is_published_by(author, run.channel) else None
        if author in (self._me, owner) and run.channel == Channel.between(self._me, owner).id:
            return OPEN
        is_public = self._public_to(owner).get(run.channel) == author and (
            author in (self._me, owner) or self._rooms.known.shows(owner, author)
        )
        return OPEN if is_public else None

    def may_read(self, owner: str, channel: bytes) -> bool:
        """Whether another owner may read one of the channels in which this one publishes."""
        action = Action.FRIENDS if channel[0] in FOR_FRIENDS else Action.PUBLIC
        return allows(self._contacts.people.record(owner), action)

    def outside_rooms(self, owner: str) -> list[bytes]:
        """Every channel but a room's that may be shared with another owner, certificates first."""
        published = [Channel.published(k, each).id for each in (self._me, owner) for k in PUBLISHED]
        return [*self._public_to(owner), Channel.between(self._me, owner).id, *published]

    def held_for(self, owner: str) -> dict[Run, int]:
        """The runs held here that the owner may have, certificates first, with their ceilings."""
        logs, rooms = self._store.logs, [held.id for held in self._rooms.known.with_owner(owner)]
        channels = (*self.outside_rooms(owner), *rooms, *map(chat_of, rooms))
        held = (run for each in channels for run in logs.runs_in(each))
        runs = logs.heads if owner == self._me else held
        return {run: terms.ceiling for run in runs if (terms := self._terms(owner, run))}

    def candidates(self, peer: Peer, logs: LogReader) -> Iterable[Run]:
        return self.held_for(Credential.of(peer).owner)

    def is_candidate(self, peer: Peer, run: Run) -> bool:
        return self._terms(Credential.of(peer).owner, run) is not None

    def ceiling(self, peer: Peer, run: Run) -> int:
        terms = is_room(run.channel) and self._terms(Credential.of(peer).owner, run)
        return terms.ceiling if terms else UNLIMITED

    def quota(self, peer: Peer, run: Run) -> Quota:
        owner, people = Credential.of(peer).owner, self._contacts.people
        if self.is_revoked(peer) or self.has_had_share(people.authors.get(run.log)):
            return Quota(0, 0)
        if is_room(run.channel):
            terms = self._terms(owner, run)
            if not (terms and terms.takes):
                return Quota(0, 0)
            return REMOVED_QUOTA if terms.is_void else CONTACT_QUOTA
        return self.quota_from(owner, run, lambda: self._is_invited(peer))

    def quota_from(self, owner: str, run: Run, is_invited: Callable[[], bool]) -> Quota:
        """The quota of a run outside rooms that this owner brings, or a mailbox brings for them."""
        people = self._contacts.people
        if self._me in (owner, people.authors.get(run.log)):
            return CONTACT_QUOTA
        if run.channel[0] in PUBLISHED:
            return self.interest().quota(owner, run.channel[0])
        if people.trust(owner) is Trust.DIRECT or is_invited():
            return CONTACT_QUOTA
        if owner in self._rooms.known.acquaintances:
            # Every member must get a revocation, however large.
            return CONTACT_QUOTA if run.channel[0] == Kind.PUBLIC else ACQUAINTANCE_QUOTA
        if run.channel[0] == Kind.PUBLIC and owner in self.interest().wanted:
            return CARDS_QUOTA  # so that a revocation comes, however much is before it
        if is_heard(people.record(owner)):
            return ACQUAINTANCE_QUOTA
        return STRANGER_PUBLIC_QUOTA if run.channel[0] == Kind.PUBLIC else STRANGER_QUOTA

    def has_had_share(self, owner: str | None) -> bool:
        """Whether an owner has used up their share of the disk, in all their logs together."""
        if owner is None or owner == self._me or self._usage.total < OWNER_BYTES:
            return False
        logs = self._contacts.people.logs.get(owner, ())
        return self._usage.of(logs) >= OWNER_BYTES

    def may_hold_ours(self, peer: Peer, run: Run) -> bool:
        """Whether a friend or a former member may hold a room's run that we take none of."""
        if not is_room(run.channel) or min(self.quota(peer, run)) > 0:
            return False
        held = self._rooms.known.rooms.get(room_of(run.channel))
        was_in = held and held.roster and Credential.of(peer).owner in held.roster.outsiders
        return bool(was_in) or self.standing(peer) is Standing.FRIEND

    def overheard(self, peer: Peer, run: Run) -> None:
        self.on_statement(peer, run)

    def heard(self, peer: Peer, run: Run, count: int) -> None:
        is_ours = is_room(run.channel) and self._contacts.people.authors.get(run.log) == self._me
        owner = Credential.of(peer).owner
        if is_ours and owner != self._me and self._terms(owner, run) == OPEN:
            self._rooms.holders.heard(run, count)
        self.on_holding(owner, run, count)

    def vet(self, peer: Peer, batch: Batch) -> None:
        run = batch.run
        if not (self._terms(Credential.of(peer).owner, run) or self._is_fellows(peer, run)):
            self.admit(batch, self.quota(peer, run), lambda: self._is_invited(peer))

    def admit(self, batch: Batch, quota: Quota, is_invited: Callable[[], bool]) -> None:
        """Give a place to a log that is new here, or raise."""
        run, span = batch.run, batch.span
        if (arriving := self._arriving.get(run.log)) and run.channel == Channel.public(arriving).id:
            return
        # Whatever could still fail at the commit is refused here, before a place is taken.
        certificate = certificate_in(run, span.entries()[0])
        fits = span.length <= quota.entries and len(span.records) <= quota.bytes
        if not certificate or not fits or batch.withholds(0):
            raise Malformed("a log must begin with its certificate, within the room stated")
        if not self.has_place(certificate.address, run.log, is_invited):
            raise Forbidden("there is no room for another log")
        self._arriving[run.log] = certificate.address


FEATURE = Feature("access", services=[Access])
