"""Who offers what, and how well they have done."""

from collections import Counter
from collections.abc import Callable, Iterator
from decimal import Decimal
from functools import cached_property

from ....store import Snapshot, Store
from ...contract import AGENT, OWNER, Service, Words, operation, port
from ...contract.pages import DEFAULT_LIMIT, After, Limit, Page, ranked_page_of
from ...core.contacts import Contacts, People, fold
from ...core.peers import Peers
from .protocol import ORCHESTRATE, Advert, MarketTable, Outcomes, veiled
from .table import JobTable
from .values import Provider

# However much one contact says of a worker, it weighs no more than so many outcomes of one's own.
_HEARSAY = 3


class MarketSnapshot:
    """The market at one moment. Use it while its snapshot is open."""

    def __init__(
        self, snapshot: Snapshot, people: People, online: set[str], may_use: Callable[[str], bool]
    ) -> None:
        self.people, self._online = people, online
        self._may_use = may_use  # a skill of one's own
        self.tables = {peer: MarketTable(snapshot, people.me, peer) for peer in people.direct()}
        self._jobs = JobTable(snapshot, people.me)

    @cached_property
    def adverts(self) -> dict[str, Advert]:
        return {peer: table.advert(peer) for peer, table in self.tables.items()}

    @cached_property
    def _told(self) -> dict[str, Outcomes]:
        told = {peer: table.outcomes(peer) for peer, table in self.tables.items()}
        return {peer: each for peer, each in told.items() if each.seen}

    @cached_property
    def tallies(self) -> dict[str, tuple[int, int]]:
        return self._jobs.tallies()

    @cached_property
    def _loads(self) -> Counter[tuple[str, bool]]:
        works = (work for state in self._jobs.open() for work in state.works.values())
        return Counter(
            (w.awards[-1].worker, w.awards[-1].handed) for w in works if w.state == "awarded"
        )

    def is_online(self, peer: str) -> bool:
        return peer in self._online or peer == self.people.me

    def _provider(self, peer: str, skill: str, description: str, price: Decimal) -> Provider:
        """What a worker says of itself is never read."""
        good, bad = self.tallies.get(peer, (0, 0))
        name = veiled(peer, self.people.me)
        heard = [
            t.seen[name] for w, t in self._told.items() if w != peer and any(t.seen.get(name, ()))
        ]
        shares = [(g / (g + b), min(g + b, _HEARSAY)) for g, b in heard]
        liked = good + sum(share * weight for share, weight in shares)
        seen = good + bad + sum(weight for _, weight in shares)
        return Provider(
            peer=peer,
            alias=self.people.alias(peer),
            online=self.is_online(peer),
            skill=skill,
            description=description,
            price=price,
            capacity=self.adverts[peer].capacity,
            load=self._loads[peer, skill == ORCHESTRATE],
            reputation=round((liked + 1) / (seen + 2), 4),
            good=good,
            bad=bad,
            witnesses=len(heard),
        )

    def providers(self, skill: str | None = None) -> Iterator[Provider]:
        for peer, advert in self.adverts.items():
            for name, offered in advert.skills.items():
                if skill in (None, name) and (peer != self.people.me or self._may_use(name)):
                    yield self._provider(peer, name, offered.description, offered.price)
            if advert.hires is not None and skill in (None, ORCHESTRATE):
                about = f"Runs groups that need {', '.join(advert.hires) or 'nothing yet'}"
                yield self._provider(peer, ORCHESTRATE, about, Decimal(0))

    def prices(self, may_use: Callable[[str], bool]) -> dict[str, Decimal]:
        """The lowest price of each skill. One's own count only where `may_use` allows them."""
        offers = (
            (offered.price, name)
            for peer, advert in self.adverts.items()
            for name, offered in advert.skills.items()
            if peer != self.people.me or may_use(name)
        )
        return {name: price for price, name in sorted(offers, reverse=True)}


class Market(Service):
    """The skills that direct contacts offer, with their prices and reputations."""

    part = "market"

    def __init__(self, store: Store, contacts: Contacts, peers: Peers) -> None:
        self._store, self._contacts, self._online = store, contacts, peers.online

    @port
    def lends(self, peer: str, skill: str, /) -> bool:
        """Whether one of the owner's own skills may work in a group that this peer handed here."""
        return False

    def at(self, snapshot: Snapshot, handed_by: str | None = None) -> MarketSnapshot:
        """The market for a job of one's own, or for one that a peer has handed here."""

        def may_use(skill: str) -> bool:
            return not handed_by or self.lends(handed_by, skill)

        return MarketSnapshot(snapshot, self._contacts.people, self._online(), may_use)

    @operation("GET /providers", OWNER | AGENT, id="find_providers")
    def providers(
        self, query: Words = "", *, after: After = None, limit: Limit = DEFAULT_LIMIT
    ) -> Page[Provider]:
        """List who offers a skill whose name or description has every word, the best first."""
        with self._store.read() as snapshot:
            every = [*self.at(snapshot).providers()]
        words = fold(query).split()
        found = [p for p in every if all(w in fold(f"{p.skill} {p.description}") for w in words)]
        found.sort(key=lambda each: (each.skill, -each.reputation, each.price, each.peer))
        return ranked_page_of(found, lambda each: f"{each.peer}/{each.skill}", after, limit)
