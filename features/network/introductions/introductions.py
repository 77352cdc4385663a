"""An introduction is an event in the introducer's channel with each side: the other's card.

It shows there as a request. Until the owner answers that, the one introduced is a stranger.
"""

from ....base.errors import Conflict, Forbidden, Invalid
from ....crypto import Link
from ....store import Channel, Event, Kind, Post, Store, View
from ...contract import (
    Feature,
    Service,
    Stream,
    Table,
    TypedProjection,
    Value,
    operation,
    reacts_to,
)
from ...core.audit import AuditTrail
from ...core.contacts import CONTACTS, Card, Contacts, PeerName, Record, Trust, referral
from ...core.identity import check_name
from ..connections import Network
from .values import Introduction

# How many people one contact may introduce.
MAX_REFERRED = 100


class CardGiven(Value):
    """The card of the one who is introduced."""

    card: str


INTRODUCTIONS = Stream("kith.introductions", (Kind.DIRECT,), {"introduction": CardGiven})
_CARDS = Table("cards", str)  # by the introducer and the owner who is introduced
_COUNTS = Table("counts", int)  # by the introducer


class Introduced(TypedProjection):
    """The newest card of each whom an author has introduced."""

    name = "introductions"
    events = INTRODUCTIONS
    version = 2

    def update(self, event: Event, body: CardGiven, view: View) -> None:
        link, cards, counts = Link.parse(body.card, "card"), _CARDS(view), _COUNTS(view)
        key = event.author, link.certificate.address
        if (count := (counts.get(event.author) or 0) + (key not in cards)) <= MAX_REFERRED:
            cards[key], counts[event.author] = str(link), count


class Introductions(Service):
    """Makes introductions, and turns those of direct contacts into requests."""

    part = "introductions"

    def __init__(
        self, store: Store, contacts: Contacts, network: Network, audit: AuditTrail
    ) -> None:
        self._store, self._contacts, self._network, self._audit = store, contacts, network, audit

    @operation()
    async def introduce(
        self, one: PeerName, other: PeerName, *, names: tuple[str, str] = ("", "")
    ) -> Introduction:
        """Give two direct contacts each other's card. Each then has a request to answer.

        They are introduced by `names`, or else by their own. An alias is private, and is not sent.
        """
        me, peers = self._store.me, [self._contacts.resolve(each) for each in (one, other)]
        if len({me, *peers}) < 3:
            raise Invalid("an introduction is of two different contacts")
        posts: list[Post] = []
        for told, of, name in zip(peers[::-1], peers, names, strict=True):
            card = self._card(of, name and check_name(name))
            posts += [
                INTRODUCTIONS.post(Channel.between(me, told), CardGiven(card=card)),
                self._audit.post("introduction.made", peer=told, detail=of),
            ]
        await self._store.write(*posts)
        return Introduction(peers=peers)

    def _card(self, peer: str, name: str) -> str:
        contact = self._contacts.get(peer)
        if contact.trust is not Trust.DIRECT:
            raise Forbidden("only direct contacts can be introduced: see `kith contacts`")
        with self._store.read() as snapshot:
            devices = snapshot.directory.devices(peer)
        if not devices:
            raise Conflict(
                f"no device of {contact.alias or peer} is known yet: sync with them first"
            )
        best = max(devices, key=lambda each: bool(self._network.endpoints_of(each.device)))
        return str(Link(best, name or contact.name or "", self._network.endpoints_of(best.device)))

    @reacts_to(INTRODUCTIONS, CONTACTS)
    async def _make_requests(self, _topics: object) -> None:
        me = self._store.me
        for introducer in self._contacts.people.direct():
            with self._store.read() as snapshot:
                view = snapshot.view(Introduced, Channel.between(me, introducer).id)
                cards = list(_CARDS(view).items(introducer))
            for (_, address), card in cards:
                people = self._contacts.people
                if not (address == me or address in people.records or address in people.introduced):
                    await self._refer(Link.parse(card), introducer)

    async def _refer(self, link: Link, introducer: str) -> None:
        address, card = link.certificate.address, Card.of(link)
        record = Record(address=address, card=card, introduced_by=introducer)
        await self._store.introduce(link.certificate)
        noted = self._audit.post("introduction.taken", peer=address, detail=introducer, once=True)
        await self._store.write(referral(self._store.me, record), noted)


FEATURE = Feature(
    "introductions",
    events=[INTRODUCTIONS],
    projections=[Introduced],
    services=[Introductions],
    tag="oversight",
)
