"""An introduction is an event in the introducer's channel with each side: the other's card.

It shows there as a request. Until the owner answers that, the one introduced is a stranger.
"""

from ....base.errors import Conflict, Forbidden, Invalid
from ....crypto import Link, to_did
from ....store import Channel, Event, Kind, Post, Projection, Store, Topic, View
from ...contract import Service, operation
from ...core.audit import AuditTrail
from ...core.contacts import CONTACTS, Card, Contacts, PeerName, Record, Trust, referral
from ...core.identity import check_name
from ..connections import Network
from .values import Introduction

STREAM = "kith.introductions"
# By one contact.
MAX_REFERRED = 100


class Introduced(Projection):
    """The newest card of each whom an author has introduced."""

    name = "introductions"
    stream = STREAM
    kinds = (Kind.DIRECT,)

    def apply(self, event: Event, view: View) -> None:
        link, author = Link.parse(event.body["card"], "card"), event.author.encode()
        count = int.from_bytes(view.get(b"n" + author) or b"")
        is_new = view.get(key := b"c" + author + link.certificate.owner) is None
        if count + is_new <= MAX_REFERRED:
            view.put(key, str(link).encode())
            view.put(b"n" + author, (count + is_new).to_bytes(8))


class Introductions(Service):
    """Makes introductions, and turns those of direct contacts into requests."""

    part = "introductions"

    def __init__(
        self, store: Store, contacts: Contacts, network: Network, audit: AuditTrail
    ) -> None:
        self._store, self._contacts, self._network, self._audit = store, contacts, network, audit
        store.engine.projections.append(Introduced())
        store.react(self._take_up, STREAM, CONTACTS)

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
                Post(Channel.between(me, told), STREAM, "introduction", {"card": card}),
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

    async def _take_up(self, _: set[Topic] | None) -> None:
        me = self._store.me
        for introducer in self._contacts.people.direct():
            with self._store.read() as snapshot:
                view = snapshot.view(Introduced, Channel.between(me, introducer).id)
                cards = list(view.under(b"c" + introducer.encode()).scan())
            for owner, card in cards:
                address, people = to_did(owner), self._contacts.people
                if not (address == me or address in people.records or address in people.introduced):
                    await self._refer(Link.parse(card.decode()), introducer)

    async def _refer(self, link: Link, introducer: str) -> None:
        address, device = link.certificate.address, to_did(link.certificate.device)
        card = Card(device=device, name=link.name, endpoints=link.endpoints, ticket=None)
        record = Record(address=address, card=card, introduced_by=introducer)
        await self._store.introduce(link.certificate)
        noted = self._audit.post("introduction.taken", peer=address, detail=introducer, once=True)
        await self._store.write(referral(self._store.me, record), noted)
