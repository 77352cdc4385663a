"""Whom and what the owner follows, and from that whose cards and pages the node takes."""

from collections.abc import Iterable

import trio

from ....base.errors import Forbidden, Invalid, NotFound
from ....crypto import Link, from_did, is_did, to_did
from ....crypto.links import unquoted
from ....store import Channel, Post, Run, Snapshot, Store
from ...contract import DEFAULT_LIMIT, Page, Register, Service, Value, page_of, provides
from ...core.access import Access, Interest
from ...core.contacts import Card, Contact, Contacts, PeerName, People, Trust, fold
from ...core.identity import Identity, name_of
from ...core.rooms import Rooms
from . import urls
from .events import CARDS, TOPICS, Cards, Site, hashed
from .values import Followed

STREAM = "kith.follows"
MAX_AUTHORS, MAX_TOPICS = 500, 100
_TOPIC = "#"
_LINKS = ("kith://card/", "kith://invite/")


class Follow(Value):
    # One who is followed no more stays listed, or their log would make them a stranger's request.
    on: bool = True
    alias: str | None = None
    card: Card | None = None


class Follows(Service):
    part = "follows"

    def __init__(self, store: Store, identity: Identity, contacts: Contacts, rooms: Rooms) -> None:
        self._store, self._identity, self._contacts, self._rooms = store, identity, contacts, rooms
        self._register, self._editing = Register(store, STREAM, Follow), trio.Lock()
        self._opened: set[str] = set()
        self._people: People | None = None
        self._interest = Interest()
        self._reviewer = store.react(self._review, CARDS)
        store.logs.listeners.append(self._written)

    @property
    def authors(self) -> set[str]:
        return {name for name, each in self._register.all.items() if each.on and is_did(name)}

    @property
    def topics(self) -> set[str]:
        return {name[1:] for name in self._register.all if name.startswith(_TOPIC)}

    @provides(Contacts.acquaintances, STREAM)
    def _followed_authors(self) -> set[str]:
        return {*filter(is_did, self._register.all)}

    @provides(Access.interest)
    def interest(self) -> Interest:
        if self._people is not (people := self._contacts.people):
            self._people, self._interest = people, self._weigh(people)
        return self._interest

    def _weigh(self, people: People) -> Interest:
        me, runs_in, fellows = people.me, self._store.logs.runs_in, self._rooms.known.companions
        near = {p for p in people.records if people.trust(p) in (Trust.DIRECT, Trust.REFERRED)}
        followed, topics = self.authors, [TOPICS + hashed(topic) for topic in self.topics]
        known = {p for p in near | fellows | followed if people.trust(p) is not Trust.BLOCKED}

        def is_wanted(snapshot: Snapshot, site: Site) -> bool:
            """Pages once taken are kept current, so that retractions arrive."""
            if not runs_in(site.cards):
                return False
            view = snapshot.view(Cards, site.cards)
            return bool(runs_in(site.pages)) or any(view.under(each).last() for each in topics)

        with self._store.read() as snapshot:
            wanted = {p for p in known if any(is_wanted(snapshot, s) for s in Site.both(p))}
        unmet = followed - people.records.keys() - self._rooms.known.acquaintances
        cards = (self._register.all[each].card for each in followed)
        return Interest(
            frozenset(known),
            frozenset(known & (wanted | followed | self._opened)),
            frozenset(each for each in unmet if not runs_in(Channel.between(me, each).id)),
            {from_did(card.device): card.endpoints for card in cards if card},
        )

    def _written(self, runs: Iterable[Run]) -> None:
        """Whoever writes to an author has to let them know who they are."""
        if (unmet := self._interest.unmet) and (people := self._people):
            written_to = {people.by_channel.get(run.channel) for run in runs}
            if not unmet.isdisjoint(written_to):
                self._reviewer.notify(None)

    async def _review(self, changed: object) -> None:
        is_due = changed is None or self.topics
        if is_due and self.interest() != self._weigh(self._contacts.people):
            self._contacts.refresh()

    def want(self, author: str) -> None:
        """Take a known author's pages without following them."""
        interest = self.interest()
        if author in interest.known and author not in interest.wanted:
            self._opened.add(author)
            self._contacts.refresh()

    def alias(self, author: str) -> str | None:
        follow = self._register.all.get(author)
        return self._contacts.people.alias(author) or (follow and follow.alias)

    def name(self, snapshot: Snapshot, author: str) -> str | None:
        follow = self._register.all.get(author)
        card = self._contacts.people.record(author).card or (follow and follow.card)
        return name_of(snapshot, author) or (card and card.name) or None

    def resolve(self, author: PeerName) -> str:
        """As for a contact, but a followed author's alias, any address or a URL will do too."""
        if isinstance(author, Contact):
            return author.address
        name = urls.parse(author)[0] if urls.is_url(author) else author.strip()
        if is_did(name):
            return name
        # A contact's alias comes first.
        for address in (*self._contacts.people.records, *sorted(self.authors)):
            if (alias := self.alias(address)) and fold(alias) == fold(name):
                return address
        return self._contacts.resolve(name)

    async def follow(self, author: PeerName, alias: str | None = None) -> Followed:
        """A known peer, or anyone by their card or address. It makes no contact of them."""
        is_link = isinstance(author, str) and unquoted(author).lower().startswith(_LINKS)
        link = Link.parse(str(author)) if is_link else None
        address = link.certificate.address if link else self.resolve(author)
        if address == self._store.me:
            raise Invalid("your own posts are in your feed already: name someone else")
        if self._contacts.people.trust(address) is Trust.BLOCKED:
            raise Forbidden("that peer is blocked: `kith trust PEER public` lifts that")
        async with self._editing:
            if len(self.authors - {address}) >= MAX_AUTHORS:
                raise Invalid(f"at most {MAX_AUTHORS} authors are followed: `kith unfollow` one")
            changes, also = dict[str, object](on=True), list[Post]()
            if alias:
                changes["alias"] = self._check_alias(alias, address)
            if link:
                device = to_did(link.certificate.device)
                changes["card"] = Card(
                    device=device, name=link.name, endpoints=link.endpoints, ticket=None
                )
                if link.certificate.device not in self._contacts.people.devices:
                    also.append(self._store.introduction(link.certificate))
                also += () if link.invite else self._identity.noting_leads(link)
            await self._store.write(self._setting(address, changes), *also)
        return self.describe(address)

    def _setting(self, address: str, changes: dict[str, object]) -> Post:
        follow = (self._register.all.get(address) or Follow()).model_copy(update=changes)
        return self._register.upsert(address, follow, [*changes])

    def _check_alias(self, alias: str, address: str) -> str:
        alias = self._contacts.people.check_alias(alias, address)
        for other in self.authors - {address}:
            if fold(self.alias(other) or "") == fold(alias):
                raise Invalid(f"{alias!r} is the alias of {other}: choose another")
        return alias

    async def unfollow(self, author: PeerName) -> Followed:
        async with self._editing:
            if (address := self.resolve(author)) not in self.authors:
                raise NotFound("you do not follow them: `kith follow` lists whom you do")
            was = self.describe(address)
            await self._store.write(self._setting(address, {"on": False, "alias": None}))
        return was

    async def follow_topic(self, topic: str) -> Followed:
        """Among known peers."""
        topic = urls.check_topic(topic)
        async with self._editing:
            if len(self.topics - {topic}) >= MAX_TOPICS:
                raise Invalid(f"at most {MAX_TOPICS} topics are followed: `kith unfollow` one")
            await self._store.write(self._register.post(_TOPIC + topic, Follow()))
        return Followed(topic=topic)

    async def unfollow_topic(self, topic: str) -> Followed:
        if (topic := urls.check_topic(topic)) not in self.topics:
            raise NotFound("you do not follow that topic: `kith follow` lists those that you do")
        await self._store.write(self._register.post(_TOPIC + topic, None))
        return Followed(topic=topic)

    def describe(self, name: str) -> Followed:
        if name.startswith(_TOPIC):
            return Followed(topic=name[1:])
        with self._store.read() as snapshot:
            return Followed(author=name, alias=self.alias(name), name=self.name(snapshot, name))

    def list(self, *, after: str | None = None, limit: int = DEFAULT_LIMIT) -> Page[Followed]:
        topics = (_TOPIC + topic for topic in self.topics)
        names = sorted(name for name in (*self.authors, *topics) if self._register.all[name].on)
        page = page_of(names, str, after, limit)
        return Page(items=[*map(self.describe, page.items)], next=page.next)
