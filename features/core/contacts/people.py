"""Everyone whom this home knows, at one moment, and how each gets and is found by a name."""

import unicodedata
from bisect import bisect_left
from collections import Counter
from collections.abc import Iterable, Sequence

from ....base.errors import Invalid, NotFound
from ....crypto import from_did
from ....crypto.did import SCHEME
from ....store import Channel, Post, Snapshot, Store, Topic
from ..identity import check_name, name_of
from .events import Grant, StoredGrant, beneath, contact_post, grants_in, records_in, unlisted
from .greetings import exchange_in
from .records import Record
from .values import SELF, Contact, Trust

# Every Ed25519 did:key goes on with this.
_COMMON = "z6Mk"
# In a larger roster, everyone dialling everyone would cost more than it gives, and would fill the
# strangers' places of each member who is yet to import it.
MAX_MESHED = 32


def fold(name: str) -> str:
    return unicodedata.normalize("NFC", " ".join(name.split())).casefold()


def check_form(alias: str) -> str:
    alias = check_name(alias, "an alias")
    if fold(alias) == SELF or fold(alias).startswith(("did:", "kith:", "room:", _COMMON.lower())):
        raise Invalid(f"{alias!r} could be taken for an address: choose another alias")
    if "/" in alias:
        raise Invalid("an alias cannot hold a slash: choose another")
    return alias


class People:
    """The contact book and the known devices, read once and kept until either changes."""

    def __init__(self, snapshot: Snapshot, me: str, acquaintances: set[str]) -> None:
        self.me = me
        listed = records_in(snapshot, me)
        self.grants = grants_in(snapshot, me)
        # Introduced by a contact, and waiting for the owner's answer.
        self.introduced = {
            each.address: each
            for each in listed
            if each.introduced_by and not each.decided and each.address not in self.grants
        }
        # An introduction alone puts nobody in the book, which would give more than a stranger has.
        self._own = {
            each.address: each
            for each in listed
            if each.address not in self.introduced or each.alias or each.rules
        }
        self.records = self._own | {
            address: beneath(self._own.get(address) or Record(address=address), grants)
            for address, grants in self.grants.items()
        }
        # Direct contacts who are dialled only once something is written between us.
        self.dormant = {
            address
            for address, grants in self.grants.items()
            if not self.records[address].decided and all(g.listed > MAX_MESHED for g in grants)
        }
        self.authors = snapshot.directory.authors()
        self.logs: dict[str, list[bytes]] = {}
        for log, owner in self.authors.items():
            self.logs.setdefault(owner, []).append(log)
        certificates = snapshot.directory.certificates()
        self.devices = {each.device: each.address for each in certificates} | self.authors
        self.revoked = snapshot.directory.revocations()
        # Known through a room or by being followed, and not in the book.
        self.acquaintances = acquaintances - self.records.keys()
        # Those who have written to us, and of whom the owner has said nothing yet.
        self.strangers = sorted(self.logs.keys() - self.records.keys() - acquaintances - {me})
        self._others = {*self.records, *self.acquaintances, *self.strangers, *self.introduced}
        everyone = (me, *self._others)
        self.by_channel = {Channel.between(me, peer).id: peer for peer in everyone}
        self._aliases: dict[str, list[str]] = {}
        for record in self.records.values():
            if record.alias:
                self._aliases.setdefault(fold(record.alias), []).append(record.address)
        cards = [(record.address, record.card) for record in self.records.values()]
        self.cards = {from_did(card.device): (owner, card) for owner, card in cards if card}

    def trust(self, address: str) -> Trust:
        record = self.records.get(address)
        return Trust.DIRECT if address == self.me else record.trust if record else Trust.PUBLIC

    def record(self, address: str) -> Record:
        return self.records.get(address) or unlisted(self.me, address)

    def alias(self, address: str) -> str | None:
        record = self.records.get(address)
        return record.alias if record else None

    def granted_by(self, source: str) -> dict[str, StoredGrant]:
        return {g.address: g for some in self.grants.values() for g in some if g.source == source}

    def has_granted_alias(self, address: str) -> bool:
        own = self._own.get(address)
        return not own or not own.alias

    def peers_in(self, topics: set[Topic] | None) -> list[str]:
        """Whose channels these are; everyone's, for None."""
        channels = self.by_channel.keys() if topics is None else {each.channel for each in topics}
        return sorted(
            self.by_channel[channel] for channel in channels if channel in self.by_channel
        )

    def direct(self, topics: set[Topic] | None = None) -> list[str]:
        """The same, keeping only direct contacts and oneself."""
        return [peer for peer in self.peers_in(topics) if self.trust(peer) is Trust.DIRECT]

    def contact(self, snapshot: Snapshot, address: str) -> Contact:
        record = (
            self.records.get(address) or self.introduced.get(address) or Record(address=address)
        )
        ours = exchange_in(snapshot, self.me, address)
        theirs = exchange_in(snapshot, address, self.me)
        outcome = ours.outcome if ours else None
        if theirs or (ours and ours.is_accepted):
            state = "accepted"
        else:
            state = "pending" if ours and ours.hello.ticket and not outcome else "requested"
        grants = self.grants.get(address, [])
        listed_as = next((each.name for each in grants if each.name), None)
        name = name_of(snapshot, address) or (record.card and record.card.name) or listed_as
        return Contact(
            address=address,
            alias=record.alias,
            trust=record.trust,
            name=name,
            state=state,
            invite=outcome,
            introduced_by=record.introduced_by,
            rules=record.rules,
            teams=[each.source for each in grants],
        )

    def resolve(self, name: str) -> str:
        """The address of the one peer with this alias or address, or with either's prefix."""
        name, folded = name.strip(), fold(name)
        if name in self._others or name == self.me:
            return name
        if folded == SELF:
            return self.me
        found = list(self._aliases.get(folded, ()))
        if not found and folded:
            found = [
                a for alias, some in self._aliases.items() if alias.startswith(folded) for a in some
            ]
            key = name.removeprefix(SCHEME)
            if key.startswith(_COMMON):
                found += [p for p in self._others if p.startswith(SCHEME + key)]
        if len(found) == 1:
            return found[0]
        if found:
            some = ", ".join(self.alias(address) or address for address in sorted(found)[:4])
            raise Invalid(f"{name[:70]!r} is ambiguous ({some}): type more of it")
        raise NotFound(
            f"no peer is called {name[:70]!r}: see `kith contacts`, or `kith add` their link"
        )

    def check_alias(self, alias: str, address: str) -> str:
        alias = check_form(alias)
        for other in self._aliases.get(fold(alias), ()):
            if other != address:
                raise Invalid(f"{alias!r} is the alias of {other}: choose another")
        return alias

    def default_alias(self, address: str, name: str | None) -> str | None:
        """The alias so far, or else their own name, unless that could catch another's messages."""
        if self.alias(address) or not name:
            return self.alias(address)
        try:
            alias = self.check_alias(name, address)
        except Invalid:
            return None
        return None if any(other.startswith(fold(alias)) for other in self._aliases) else alias


def with_aliases(people: People, source: str, grants: Sequence[Grant]) -> list[Grant]:
    """Each name becomes an alias, unless two share it or it could catch another's messages."""
    before = people.granted_by(source)
    kept = {each.address: fold(each.name) for each in grants}

    def is_freed(address: str, alias: str) -> bool:
        is_ours = address in before and people.has_granted_alias(address)
        return is_ours and before[address].alias == alias and kept.get(address) != fold(alias)

    taken = sorted(
        fold(record.alias)
        for address, record in people.records.items()
        if record.alias and not is_freed(address, record.alias)
    )
    counts = Counter(fold(each.name) for each in grants)

    def alias_of(grant: Grant) -> str | None:
        folded = fold(grant.name)
        if (alias := people.alias(grant.address)) and fold(alias) == folded:
            return alias
        at = bisect_left(taken, folded)
        if counts[folded] > 1 or (at < len(taken) and taken[at].startswith(folded)):
            return None
        try:
            return check_form(grant.name)
        except Invalid:
            return None

    return [each.model_copy(update={"alias": alias_of(each)}) for each in grants]


def parting(store: Store, people: People, addresses: Iterable[str]) -> list[Post]:
    """Those with a past here stay in the book, or they would take up the places of strangers."""
    return [
        contact_post(store.me, Record(address=each))
        for each in addresses
        if each in people.logs or store.logs.runs_in(Channel.between(store.me, each).id)
    ]
