"""Letting a device into a mailbox: as a tenant's, as a guest's, or as one of a few strangers."""

from collections.abc import Callable
from itertools import islice

from ....base.errors import Malformed
from ....store import Store
from ...core import tickets
from ...core.access import LOGS_PER_STRANGER
from .ledger import Ticket, Visit
from .orders import MAX_INVITED, MAX_LOGS, Orders, is_good
from .registry import Registry

MAX_STRANGERS = 32  # per tenant
MAX_TENANTS = 10_000
# New visits on one connection. Each is written before it is known whether the caller is let in.
_NEW_VISITS = 8
_STRANGER_SECONDS = 7 * 24 * 3600
_STRANGER_ORDERS = 4 << 10
# The orders of all of one tenant's guests, which are kept in memory.
_GUESTS_ORDERS = 16 << 20


class Admission:
    """Decides whether a caller is let in, and records its ticket, its visits and its orders."""

    def __init__(
        self, store: Store, registry: Registry, is_collected: Callable[[bytes, bytes], bool]
    ) -> None:
        """`is_collected` says whether a tenant has all that a visitor left."""
        self._store, self._registry, self._ledger = store, registry, registry.ledger
        self._is_collected = is_collected

    def enter(self, device: bytes, data: bytes, concerned: set[bytes]) -> Orders | None:
        """Take a device's orders, or refuse them. Adds the owners whom any change concerns."""
        registry, orders = self._registry, Orders.decode(data)
        owner = orders.owner
        if orders.certificates[0].device != device:
            raise Malformed("a device showed another's certificate")
        party = registry.parties.get(owner)
        known = party.orders if party else {}
        is_anothers = registry.authors.get(device, owner) != owner
        is_too_many = party and device not in party.logs and len(party.logs) >= MAX_LOGS
        if is_anothers or is_too_many or owner + device in self._ledger.revoked:
            return None
        is_admitted = self._redeem(owner, orders.ticket)
        asked = (each for each in orders.visits if each in registry.guests and each != owner)
        given = (each for each in asked if self._visit(each, owner, orders.visits[each]))
        for tenant in islice(given, _NEW_VISITS):
            concerned |= registry.index(tenant)
        if not registry.is_welcome(owner):
            return None
        if registry.is_stranger(owner):
            if len({*known, device}) > LOGS_PER_STRANGER:
                return None
            orders = orders._replace(certificates=orders.certificates[:1])
            if len(data := orders.encode()) > _STRANGER_ORDERS:
                return None
        if is_admitted or self._ledger.orders.get(owner + device) != data:
            if owner not in self._ledger.tenants and not self._fits(owner, len(data)):
                return None
            self._ledger.orders.put(owner + device, data)
            concerned |= registry.index(owner, known | {device: orders})
        return orders

    def _fits(self, guest: bytes, size: int) -> bool:
        registry = self._registry

        def taken(host: bytes) -> int:
            others = (registry.parties.get(each) for each in registry.guests[host] if each != guest)
            return sum(party.size for party in others if party)

        return any(taken(host) + size <= _GUESTS_ORDERS for host in registry.hosts[guest])

    def _redeem(self, owner: bytes, secret: bytes) -> bool:
        """Admit a tenant by a ticket. It serves each owner once, so the evicted need a new link."""
        ledger = self._ledger

        def refusals(ticket: Ticket, has_expired: bool) -> dict[str, object]:
            return {
                "expired": has_expired,
                "used": owner in ticket.users or len(ticket.users) >= ticket.uses,
                "full": owner not in ledger.tenants and len(ledger.tenants) >= MAX_TENANTS,
            }

        outcome, ticket = tickets.redeem(
            self._store, secret, lambda digest: ledger.tickets.get(bytes.fromhex(digest)), refusals
        )
        if not ticket or outcome != "accepted":
            return False
        digest = bytes.fromhex(tickets.digest_of(secret))
        ledger.tickets.put(digest, ticket._replace(users=[*ticket.users, owner]))
        ledger.tenants.put(owner, ticket.quota)
        return True

    def _visit(self, tenant: bytes, visitor: bytes, pass_: bytes) -> bool:
        """Give a place to one whom the tenant has not named. Returns whether anything changed."""
        registry, now = self._registry, self._registry.now()
        party, visits = registry.parties[tenant], registry.visits[tenant]
        if visitor in party.named or visitor in party.blocked:
            return False
        is_spent = any(visit.pass_ == pass_ for visit in visits.values())
        is_invited = not is_spent and is_good(pass_, party.secret, now)
        if visitor in visits and not is_invited:
            return False
        alike = [each for each in visits if bool(visits[each].pass_) == is_invited]
        if len(alike) >= (MAX_INVITED if is_invited else MAX_STRANGERS):
            done = (
                each
                for each in sorted(alike, key=lambda each: visits[each].since)
                if visits[each].since + _STRANGER_SECONDS < now
                or each in party.named
                or each in party.blocked
                or self._is_collected(tenant, each)
            )
            if (oldest := next(done, None)) is None:
                return False
            registry.set_visit(tenant, oldest, None)
        registry.set_visit(tenant, visitor, Visit(now, pass_ if is_invited else b""))
        return True
