"""Looking up the posts and remarks that are stored here, at one moment."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from typing import Any, TypeVar

from ....base.errors import NotFound
from ....store import Channel, Event, Projection, Snapshot
from ....store.channels import time_of
from ...contract import Table, TableRows, find_by_prefix
from ...core.contacts import PeerName, People, Trust
from . import order, urls
from .events import (
    CARD_EVENTS,
    CURRENT,
    PATHS,
    RETRACTED,
    TEXT_EVENTS,
    TEXTS,
    Cards,
    RevisionCard,
    Site,
    Texts,
    hashed,
    most_text,
)
from .follows import Follows
from .remarks import COMMENT, RELAYED, SENT, STAR, Relay, Relays, Remarks
from .values import PostCard

V = TypeVar("V")

# Remarks of one type on one post.
MAX_SHOWN = 10_000


@dataclass(slots=True)
class StoredPost(order.PostPosition):
    """A post's place in the order of all posts, and a card of it with the card's event."""

    card: RevisionCard
    event: Event


def absent() -> NotFound:
    """The error is the same whether the post never was, was retracted, or is not for this owner."""
    return NotFound("there is no such post here: see `kith feed` or `kith posts PEER`")


class PostViews:
    """One snapshot's posts, by the owner and by the `known` authors whose cards are taken."""

    def __init__(self, snapshot: Snapshot, people: People, follows: Follows, now: int) -> None:
        self.snapshot, self.people, self.follows, self.now = snapshot, people, follows, now
        self.known = follows.interest().known
        # A listing reads the same few tables for every post, and opening one is slow.
        self._opened: dict[tuple[Table[Any], Site], TableRows[Any]] = {}

    def shows(self, author: str) -> bool:
        return author == self.people.me or author in self.known

    def author(self, name: PeerName) -> str:
        """The address of an author whose posts are shown here."""
        if not self.shows(address := self.follows.resolve(name)):
            raise NotFound(
                "nothing of that author's is taken here: `kith follow` their card or address"
            )
        return address

    def rows(self, table: Table[V], site: Site, of: type[Projection] = Cards) -> TableRows[V]:
        """A site's rows in one of a projection's tables."""
        if (table, site) not in self._opened:
            channel = site.cards if of is Cards else site.pages
            self._opened[table, site] = table(self.snapshot.view(of, channel))
        return self._opened[table, site]

    def is_retracted(self, site: Site, id: bytes) -> bool:
        """Whether the author has retracted a post, or taken a remark down."""
        return id in self.rows(RETRACTED, site)

    def _posts(self, slots: Iterable[order.PostPosition]) -> Iterator[StoredPost]:
        for slot in slots:
            id = self.shows(slot.site.author) and self.rows(CURRENT, slot.site).get(slot.id)
            if id and (event := self.snapshot.timeline.get(id)):
                card = RevisionCard.model_validate(event.body)
                yield StoredPost(slot.key, slot.site, card, event)

    def _starting(self, prefix: bytes) -> Iterator[StoredPost]:
        return self._posts(order.starting(self.snapshot, prefix))

    def get(self, id: bytes | None) -> StoredPost | None:
        return next(self._starting(id), None) if id else None

    def at(self, author: str, path: str) -> StoredPost | None:
        """The post at a path. If two devices took it, a public post wins, and then the lower id."""
        sites = Site.both(author)
        ids = (id for site in sites for id in self.rows(PATHS, site).values(hashed(path)))
        return next((post for post in map(self.get, ids) if post and post.card.path == path), None)

    def find(self, typed: str) -> StoredPost:
        """A post by its URL, its id, or the first eight or more digits of that."""
        if urls.is_url(typed):
            who, path = urls.parse(typed)
            found = self.at(self.follows.resolve(who), path)
        else:
            several = "several posts' ids begin like that: give more of it"
            found = find_by_prefix(typed, self._starting, lambda post: post.id, several)
        if not found:
            raise absent()
        return found

    def newest(
        self, listing: bytes, after: str | None = None, of: Callable[[Site], bool] | None = None
    ) -> Iterator[StoredPost]:
        """The posts in one of the listings of `order`, perhaps only those of some sites."""
        slots = order.newest(self.snapshot, listing, after)
        return self._posts(slot for slot in slots if of is None or of(slot.site))

    def by(
        self, author: str, after: str | None = None, of: Callable[[Site], bool] | None = None
    ) -> Iterator[StoredPost]:
        """An author's posts, newest first."""
        return self.newest(order.by(author), after, of)

    def revisions(self, site: Site, id: bytes) -> list[Event]:
        """Each card and text of a post that is not erased."""
        texts = self.snapshot.timeline.many(self.rows(TEXT_EVENTS, site, Texts).values(id))
        return [*self.card_events(site, id), *texts]

    def card_events(self, site: Site, id: bytes) -> list[Event]:
        return self.snapshot.timeline.many(self.rows(CARD_EVENTS, site).values(id))

    def _text_id(self, post: StoredPost) -> bytes | None:
        texts = self.rows(TEXT_EVENTS, post.site, Texts)
        return next(texts.values(post.id, post.card.revision, reverse=True), None)

    def text_event(self, post: StoredPost) -> Event | None:
        return self.snapshot.timeline.get(id) if (id := self._text_id(post)) else None

    def text(self, post: StoredPost) -> str | None:
        event = self.text_event(post)
        return TEXTS.decode(event).text[: most_text(post.card.kind)] if event else None

    def sent(self, post: StoredPost, writer: str, type: str) -> list[bytes]:
        """The ids of a writer's remarks as the author got them. Only those two have them."""
        view = self.snapshot.view(Remarks, Channel.between(writer, post.site.author).id)
        ids = SENT(view).values(writer, post.id, type)
        return [id for id in ids if not self.is_retracted(post.site, id)]

    def relayed(self, post: StoredPost, type: str, *place: bytes) -> list[Relay]:
        """The remarks that stand beside a post, each once; or with a relay's place, that one."""
        relays = self.rows(RELAYED, post.site, Relays).values(post.id, type, *place)
        retracted, found = self.rows(RETRACTED, post.site), dict[bytes, Relay]()
        for relay in islice(relays, MAX_SHOWN):
            if relay.remark not in retracted and not self._is_unwanted(relay):
                found.setdefault(relay.remark, relay)
        return [*found.values()]

    @cached_property
    def _blocked(self) -> set[str]:
        return {
            each.address for each in self.people.records.values() if each.trust is Trust.BLOCKED
        }

    def _is_unwanted(self, relay: Relay) -> bool:
        """Whether a remark is by someone blocked, or is one that the owner has since erased."""
        own = relay.writer == self.people.me and self.snapshot.timeline.get(relay.remark)
        return own.erased if own else relay.writer in self._blocked

    def describe(self, post: StoredPost) -> PostCard:
        card, (author, audience), me = post.card, post.site, self.people.me
        starred, time = bool(self.sent(post, me, STAR)), post.time
        stars = {each.writer for each in self.relayed(post, STAR)} - {me}
        edited = post.event.sent_at if time <= post.event.sent_at <= self.now else time
        return PostCard(
            id=post.id.hex(),
            url=urls.url_of(author, card.path),
            author=author,
            alias=self.follows.alias(author),
            name=self.follows.name(self.snapshot, author),
            audience=audience,
            kind=card.kind,
            path=card.path,
            title=card.title or None,
            summary=card.summary,
            topics=card.topics,
            price=card.price or None,
            revision=card.revision,
            published_at=time_of(time),
            edited_at=time_of(edited) if card.edited else None,
            fetched=self._text_id(post) is not None,
            comments=len(self.relayed(post, COMMENT)),
            stars=len(stars) + starred,
            starred=starred,
        )
