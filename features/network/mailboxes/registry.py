"""Who is known at a mailbox, who pays for each run, and who may read it.

A run is held if its author is a tenant, or a tenant's guest writing to that tenant. It is served
only to those whom its own author names. So a tenant who claims another's room gains nothing.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable
from typing import NamedTuple

from ....crypto import to_did
from ....store import Channel, Kind, Run
from ....store.channels import FOR_FRIENDS, is_published_by, is_room, room_of
from .ledger import Ledger, Visit
from .orders import MAX_LOGS, Orders, is_good


class Party:
    """What a mailbox knows of one owner, from the orders of all their devices."""

    def __init__(self, owner: bytes, orders: dict[bytes, Orders], ledger: Ledger) -> None:
        self.orders = orders
        listed = (each.device for said in orders.values() for each in said.certificates)
        self.logs = list(dict.fromkeys([*orders, *listed]))[:MAX_LOGS]
        self.size = sum(len(ledger.orders[owner + device]) for device in orders)
        valid = {log: said for log, said in orders.items() if owner + log not in ledger.revoked}
        heirs = {log: said for said in valid.values() for log in said.former}
        # The orders that govern each log: its own device's, or those of that device's heir.
        self.speakers = orders | heirs
        self.devices = [
            log for log in self.logs if log not in heirs and owner + log not in ledger.revoked
        ]
        current = [said for log, said in valid.items() if log not in heirs]
        self.secret = next((said.secret for said in current if said.secret), b"")
        # The device that knows of the most turns has the last word, whichever came last.
        turns = dict(sorted(each for said in current for each in said.turns.items()))
        self.blocked = frozenset(each for each, count in turns.items() if count % 2)
        self.rooms: dict[bytes, frozenset[bytes]] = {}
        for said in current:
            for id, members in said.rooms.items():
                self.rooms[id] = members | self.rooms.get(id, members)
        lists = [each for said in current for each in (said.contacts, said.visits)]
        self.named = frozenset[bytes]().union(*lists, *self.rooms.values()) - self.blocked - {owner}


class Guest(NamedTuple):
    """An owner who may leave mail for a tenant."""

    channel: bytes  # the one shared with the tenant
    is_stranger: bool


class RunRules(NamedTuple):
    """Who wrote a run, who pays for it, and who may read it."""

    author: bytes
    payer: bytes
    readers: frozenset[bytes]  # owners, the author among them
    barred: frozenset[bytes]  # devices that the author knows to be revoked
    is_strangers: bool


class Registry:
    """An index of the ledger, which gives the rules for each run."""

    def __init__(self, ledger: Ledger, now: Callable[[], int]) -> None:
        self.ledger, self.now = ledger, now
        self.parties: dict[bytes, Party] = {}
        self.authors: dict[bytes, bytes] = {}
        self.lapsed: set[bytes] = set()  # logs that their owners no longer list
        self.visits: dict[bytes, dict[bytes, Visit]] = defaultdict(dict)  # by tenant
        self.guests: dict[bytes, dict[bytes, Guest]] = {}  # by tenant
        self.hosts: dict[bytes, set[bytes]] = {}  # by guest
        self._partners: dict[bytes, dict[bytes, bytes]] = {}  # by tenant and channel
        self._rules: dict[Run, RunRules] = {}
        orders: dict[bytes, dict[bytes, Orders]] = defaultdict(dict)
        for key, row in ledger.orders.items():
            orders[key[:32]][key[32:]] = Orders.decode(row)
        for key, visit in ledger.visits.items():
            self.visits[key[:32]][key[32:]] = visit
        for owner in {*orders, *ledger.tenants}:
            self.index(owner, orders[owner])

    def index(self, owner: bytes, orders: dict[bytes, Orders] | None = None) -> set[bytes]:
        """Something of an owner has changed. Returns the owners whom that may concern."""
        self._rules.clear()
        old = self.parties.get(owner)
        if orders is None:
            orders = old.orders if old else {}
        party = self.parties[owner] = Party(owner, orders, self.ledger)
        for log in {*(old.logs if old else ())} - {*party.logs}:
            if self.authors.get(log) == owner:
                del self.authors[log]
                self.lapsed.add(log)
        self.authors |= {log: owner for log in party.logs if log not in self.authors}
        before, guests = self.guests.pop(owner, {}), dict[bytes, Guest]()
        self._partners.pop(owner, None)
        if owner in self.ledger.tenants:
            visits, now = self.visits[owner], self.now()
            for guest in (party.named | visits.keys()) - party.blocked:
                is_known = guest in party.named or is_good(visits[guest].pass_, party.secret, now)
                channel = Channel.between(to_did(owner), to_did(guest)).id
                guests[guest] = Guest(channel, not is_known)
                self.hosts.setdefault(guest, set()).add(owner)
            self.guests[owner] = guests
            self._partners[owner] = {guest.channel: key for key, guest in guests.items()}
        for guest in before.keys() - guests.keys():
            self.hosts[guest].remove(owner)
            if not self.hosts[guest]:
                del self.hosts[guest]
        return {owner, *before, *guests, *party.named, *(old.named if old else ())}

    def is_welcome(self, owner: bytes) -> bool:
        return owner in self.ledger.tenants or owner in self.hosts

    def is_stranger(self, owner: bytes) -> bool:
        return owner not in self.ledger.tenants and all(
            self.guests[host][owner].is_stranger for host in self.hosts.get(owner, ())
        )

    def forget(self, owner: bytes) -> None:
        """Drop the orders of an owner who is no longer welcome."""
        self._rules.clear()
        self.authors = {log: its for log, its in self.authors.items() if its != owner}
        self.parties.pop(owner, None)
        for rows in (self.ledger.orders, self.ledger.revoked):
            rows.remove(key for key in rows if key.startswith(owner))

    def set_visit(self, tenant: bytes, visitor: bytes, visit: Visit | None) -> None:
        if visit:
            self.visits[tenant][visitor] = visit
            self.ledger.visits.put(tenant + visitor, visit)
        else:
            del self.visits[tenant][visitor]
            self.ledger.visits.remove([tenant + visitor])

    def logs_of(self, owners: Iterable[bytes]) -> list[bytes]:
        return [log for each in owners if each in self.parties for log in self.parties[each].logs]

    def rules(self, run: Run) -> RunRules | None:
        """The rules for a run, or None if it is not to be held."""
        if run not in self._rules and (rules := self._judge(run)):
            self._rules[run] = rules
        return self._rules.get(run)

    def _judge(self, run: Run) -> RunRules | None:
        if (author := self.authors.get(run.log)) is None:
            return None
        party, channel, address = self.parties[author], run.channel, to_did(author)
        speaker = party.speakers.get(run.log)
        payers = sorted(
            self.hosts.get(author, ()), key=lambda t: (self.guests[t][author].is_stranger, t)
        )
        payers = [author, *payers] if author in self.guests else payers
        readers: Iterable[bytes] = ()
        if is_room(channel):
            room = room_of(channel)
            named = speaker.rooms.get(room, ()) if speaker else ()
            seats = {each: self._seats(each, room, author, each in named) for each in payers}
            payers = [each for each in payers if author in seats[each]]
            readers = [each for each in named if any(each in seats[payer] for payer in payers)]
        elif channel == Channel.public(address).id:
            readers = party.named | self.guests.get(author, {}).keys()
        elif is_published_by(address, channel):
            payers = [t for t in payers if t == author or not self.guests[t][author].is_stranger]
            readers = party.named | self.guests.get(author, {}).keys()
            if channel[0] in FOR_FRIENDS:
                readers = speaker.friends - party.blocked if speaker else frozenset[bytes]()
                payers = [each for each in payers if each == author or each in readers]
        elif channel == Channel.own(address).id:
            payers = [each for each in payers if each == author]
        elif channel[0] != Kind.DIRECT:
            return None
        elif partner := self._partners.get(author, {}).get(channel):
            readers = [partner]
        else:
            readers = payers = [t for t in payers if self._partners[t].get(channel) == author]
        if not payers:
            return None
        is_strangers = payers[0] != author and self.guests[payers[0]][author].is_stranger
        # No word of a stolen device may keep its revocation out of the public channel.
        barred = speaker.revoked if speaker and channel[0] != Kind.PUBLIC else frozenset[bytes]()
        return RunRules(author, payers[0], frozenset({author, *readers}), barred, is_strangers)

    def _seats(self, tenant: bytes, room: bytes, author: bytes, is_asked: bool) -> frozenset[bytes]:
        """Until a tenant has heard of a contact's room, it is held for the two of them."""
        party, guest = self.parties[tenant], self.guests[tenant].get(author)
        # One who came by an invite counts too: the tenant may have left before naming them.
        if room not in party.rooms and is_asked and guest and not guest.is_stranger:
            return frozenset({tenant, author})
        return party.rooms.get(room, frozenset())

    def may_read(self, device: bytes, run: Run) -> bool:
        rules, owner = self.rules(run), self.authors.get(device)
        return rules is not None and owner in rules.readers and device not in rules.barred

    def recipients(self, run: Run, rules: RunRules) -> list[bytes] | None:
        """The devices that are to have a run. None while a reader has yet to come."""
        # A member of whom the tenant has yet to hear is waited for too.
        speaker = self.parties[rules.author].speakers.get(run.log)
        named = speaker.rooms.get(room_of(run.channel), ()) if speaker else ()
        readers = rules.readers.union(named)
        if not all(each in self.parties and self.parties[each].devices for each in readers):
            return None
        devices = (device for each in readers for device in self.parties[each].devices)
        return [device for device in devices if device != run.log and device not in rules.barred]
