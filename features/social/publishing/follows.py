"""Whom and what the owner follows, and from that whose cards and pages the node takes."""

from typing import Annotated

import trio
from pydantic import Field

from ....base.errors import Forbidden, Invalid, NotFound
from ....crypto import Link, from_did, is_did
from ....crypto.links import unquoted
from ....store import Channel, Event, Post, Run, Snapshot, Store
from ....store.channels import Arrival
from ...contract import (
    OWNER,
    Register,
    Service,
    Value,
    on_append,
    on_change,
    operation,
    provides,
    reacts_to,
)
from ...contract.pages import DEFAULT_LIMIT, After, Limit, Page, page_of
from ...core.access import Access, Interest
from ...core.contacts import Card, Contact, Contacts, PeerName, People, Trust, fold
from ...core.identity import Identity, name_of
from ...core.news import News
from ...core.rooms import Rooms
from . import urls
from .events import CARDS, TOPICS, Cards, Site, hashed
from .values import AuthorInPath, Followed, TopicInPath

STREAM = "kith.follows"
MAX_AUTHORS, MAX_TOPICS = 500, 100
_TOPIC = "#"
_LINKS = ("kith://card/", "kith://invite/")
_Author = Annotated[PeerName, Field(description="A known peer, a card, an address or a page's URL")]


class Follow(Value):
    """What is stored of a followed author or topic."""

    # An unfollowed author stays listed, or their log would look like a stranger's request.
    on: bool = True
    alias: str | None = None
    card: Card | None = None


class Follows(Service):
    """The authors and topics whose posts are in your feed."""

    part = "follows"

    def __init__(self, store: Store, identity: Identity, contacts: Contacts, rooms: Rooms) -> None:
        self._store, self._identity, self._contacts, self._rooms = store, identity, contacts, rooms
        self._register, self._editing = Register(store, STREAM, Follow), trio.Lock()
        self._opened: set[str] = set()
        self._people: People | None = None
        self._interest = Interest()

    @property
    def authors(self) -> set[str]:
        return {name for name, each in self._register.all.items() if each.on and is_did(name)}

    @property
    def topics(self) -> set[str]:
        return {name[1:] for name in self._register.all if name.startswith(_TOPIC)}

    @on_change(STREAM)
    def _changed(self, _: object) -> None:
        self._contacts.refresh()

    @provides(Contacts.acquaintances)
    def _followed_authors(self) -> set[str]:
        return {*filter(is_did, self._register.all)}

    @provides(Access.interest)
    def interest(self) -> Interest:
        if self._people is not (people := self._contacts.people):
            self._people, self._interest = people, self._interest_of(people)
        return self._interest

    def _interest_of(self, people: People) -> Interest:
        me, runs_in, companions = people.me, self._store.logs.runs_in, self._rooms.known.companions
        near = {p for p in people.records if people.trust(p) in (Trust.DIRECT, Trust.REFERRED)}
        followed, topics = self.authors, [*map(hashed, self.topics)]
        known = {p for p in near | companions | followed if people.trust(p) is not Trust.BLOCKED}

        def is_wanted(snapshot: Snapshot, site: Site) -> bool:
            """Pages once taken are kept current, so that retractions arrive."""
            if not runs_in(site.cards):
                return False
            tagged = TOPICS(snapshot.view(Cards, site.cards))
            return bool(runs_in(site.pages)) or any(any(tagged.values(each)) for each in topics)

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

    @on_append()
    def _written(self, runs: set[Run]) -> None:
        """Once the owner writes to a followed author, that author must be told who the owner is."""
        if (unmet := self._interest.unmet) and (people := self._people):
            written_to = {people.by_channel.get(run.channel) for run in runs}
            if not unmet.isdisjoint(written_to):
                self._review.wake()

    @reacts_to(CARDS)
    async def _review(self, changed: object) -> None:
        is_due = changed is None or self.topics
        if is_due and self.interest() != self._interest_of(self._contacts.people):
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
        """The address of a contact, or of a followed author's alias, any address or a URL."""
        if isinstance(author, Contact):
            return author.address
        name = urls.author_in(author.strip())
        if is_did(name):
            return name
        # A contact's alias comes first.
        for address in (*self._contacts.people.records, *sorted(self.authors)):
            if (alias := self.alias(address)) and fold(alias) == fold(name):
                return address
        return self._contacts.resolve(name)

    @operation("POST /follows/authors", OWNER, id="follow_author", body="NewFollow", tag="explore")
    async def follow(self, author: _Author, alias: str | None = None) -> Followed:
        """Follow a known peer, or anyone by their card or address. It makes no contact of them."""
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
                changes["card"] = Card.of(link)
                if link.certificate.device not in self._contacts.people.devices:
                    also.append(self._store.introduction(link.certificate))
                also += () if link.invite else self._identity.noting_leads(link)
            await self._store.write(self._setting(address, changes), *also)
        return self._describe(address)

    def _setting(self, address: str, changes: dict[str, object]) -> Post:
        follow = (self._register.all.get(address) or Follow()).model_copy(update=changes)
        return self._register.upsert(address, follow, [*changes])

    def _check_alias(self, alias: str, address: str) -> str:
        alias = self._contacts.people.check_alias(alias, address)
        for other in self.authors - {address}:
            if fold(self.alias(other) or "") == fold(alias):
                raise Invalid(f"{alias!r} is the alias of {other}: choose another")
        return alias

    @operation("DELETE /follows/authors/{peer}", OWNER, id="unfollow_author", tag="explore")
    async def unfollow(self, author: AuthorInPath) -> Followed:
        """Take an author out of your feed."""
        async with self._editing:
            if (address := self.resolve(author)) not in self.authors:
                raise NotFound("you do not follow them: `kith follow` lists whom you do")
            was = self._describe(address)
            await self._store.write(self._setting(address, {"on": False, "alias": None}))
        return was

    @operation("PUT /follows/topics/{topic}", OWNER, id="follow_topic", tag="explore")
    async def follow_topic(self, topic: TopicInPath) -> Followed:
        """Follow a topic among known peers."""
        topic = urls.check_topic(topic)
        async with self._editing:
            if len(self.topics - {topic}) >= MAX_TOPICS:
                raise Invalid(f"at most {MAX_TOPICS} topics are followed: `kith unfollow` one")
            await self._store.write(self._register.post(_TOPIC + topic, Follow()))
        return Followed(topic=topic)

    @operation("DELETE /follows/topics/{topic}", OWNER, id="unfollow_topic", tag="explore")
    async def unfollow_topic(self, topic: TopicInPath) -> Followed:
        """Take a topic out of your feed."""
        if (topic := urls.check_topic(topic)) not in self.topics:
            raise NotFound("you do not follow that topic: `kith follow` lists those that you do")
        await self._store.write(self._register.post(_TOPIC + topic, None))
        return Followed(topic=topic)

    @provides(News.describe, STREAM)
    def _notice(self, _: Snapshot, __: Arrival, event: Event) -> tuple[str, Value] | None:
        if event.author != self._store.me:
            return None
        followed = self._describe(event.body[0])
        is_on = followed.author in self.authors or followed.topic in self.topics
        return "followed" if is_on else "unfollowed", followed

    def _describe(self, name: str) -> Followed:
        if name.startswith(_TOPIC):
            return Followed(topic=name[1:])
        with self._store.read() as snapshot:
            return Followed(author=name, alias=self.alias(name), name=self.name(snapshot, name))

    @operation("GET /follows", OWNER, id="list_follows", tag="explore")
    def list(self, *, after: After = None, limit: Limit = DEFAULT_LIMIT) -> Page[Followed]:
        """The topics and authors that you follow."""
        topics = (_TOPIC + topic for topic in self.topics)
        names = sorted(name for name in (*self.authors, *topics) if self._register.all[name].on)
        page = page_of(names, str, after, limit)
        return Page(items=[*map(self._describe, page.items)], next=page.next)
