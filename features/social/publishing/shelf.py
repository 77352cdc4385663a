"""The posts that are held here, at one moment."""

import re
from collections.abc import Callable, Iterable, Iterator
from functools import cached_property
from itertools import islice
from typing import NamedTuple

from ....base.errors import Invalid, NotFound
from ....crypto import from_did
from ....store import Channel, Event, Snapshot
from ....store.channels import time_of
from ....store.database import Table
from ...core.contacts import People, Trust
from . import order, urls
from .events import CURRENT, GONE, PATHS, REVISIONS, Card, Cards, Site, Texts, hashed, most_text
from .follows import Follows
from .order import Slot
from .remarks import BY_POST, BY_WRITER, COMMENT, MARKS, STAR, Relays, Remarks
from .values import PostCard

# Of one kind, on one post.
MAX_SHOWN = 10_000
_ID = re.compile("[0-9a-f]{8,64}")


class Held(NamedTuple):
    slot: Slot
    card: Card
    event: Event

    @property
    def id(self) -> bytes:
        return self.slot.id

    @property
    def site(self) -> Site:
        return self.slot.site


class Relayed(NamedTuple):
    writer: bytes
    remark: bytes
    relay: bytes


def absent() -> NotFound:
    """The same whether it never was, was retracted, or is not for this owner."""
    return NotFound("there is no such post here: see `kith feed` or `kith posts PEER`")


def unknown_author() -> NotFound:
    return NotFound("nothing of that author's is taken here: `kith follow` their card or address")


class Shelf:
    def __init__(self, snapshot: Snapshot, people: People, follows: Follows, now: int) -> None:
        self.snapshot, self.people, self.follows, self.now = snapshot, people, follows, now
        self.known, self._me = follows.interest().known, from_did(people.me)

    def shows(self, author: str) -> bool:
        return author == self.people.me or author in self.known

    def cards(self, site: Site) -> Table:
        return self.snapshot.view(Cards, site.cards)

    def is_gone(self, site: Site, id: bytes) -> bool:
        """Whether the author has retracted a post, or taken a remark down."""
        return self.cards(site).get(GONE + id) is not None

    def held(self, slots: Iterable[Slot]) -> Iterator[Held]:
        for slot in slots:
            id = self.shows(slot.site.author) and self.cards(slot.site).get(CURRENT + slot.id)
            if id and (event := self.snapshot.timeline.get(id)):
                yield Held(slot, Card.model_validate(event.body), event)

    def get(self, id: bytes) -> Held | None:
        return next(self.held(order.starting(self.snapshot, id)), None)

    def at(self, author: str, path: str) -> Held | None:
        """Two devices may have taken one path. Then it is the public post's, or the lower id's."""
        tables = (self.cards(site).under(PATHS + hashed(path)) for site in Site.both(author))
        ids = (id for table in tables for id, _ in table.scan())
        return next((held for held in map(self.get, ids) if held and held.card.path == path), None)

    def find(self, post: str) -> Held:
        """By its URL, its id, or the first eight or more digits of that."""
        if urls.is_url(post):
            who, path = urls.parse(post)
            found = [*filter(None, [self.at(self.follows.resolve(who), path)])]
        elif _ID.fullmatch(digits := post.strip().lower()):
            slots = order.starting(self.snapshot, bytes.fromhex(digits[: len(digits) // 2 * 2]))
            found = [*islice(self.held(s for s in slots if s.id.hex().startswith(digits)), 2)]
        else:
            raise absent()
        if len(found) > 1:
            raise Invalid("several posts' ids begin like that: give more of it")
        if not found:
            raise absent()
        return found[0]

    def newest(
        self, listing: bytes, after: str | None = None, of: Callable[[Site], bool] | None = None
    ) -> Iterator[Held]:
        slots = order.newest(self.snapshot, listing, after)
        return self.held(slot for slot in slots if of is None or of(slot.site))

    def _events(self, rows: Table) -> list[Event]:
        return self.snapshot.timeline.many(key[-32:] for key, _ in rows.scan())

    def _texts(self, site: Site, id: bytes) -> Table:
        return self.snapshot.view(Texts, site.pages).under(REVISIONS + id)

    def revisions(self, site: Site, id: bytes) -> list[Event]:
        """Each card and text of a post that is not erased."""
        return [*self.card_events(site, id), *self._events(self._texts(site, id))]

    def card_events(self, site: Site, id: bytes) -> list[Event]:
        return self._events(self.cards(site).under(REVISIONS + id))

    def _text_rows(self, held: Held) -> Table:
        return self._texts(held.site, held.id).under(bytes.fromhex(held.card.revision))

    def text_event(self, held: Held) -> Event | None:
        row = self._text_rows(held).last()
        return row and self.snapshot.timeline.get(row[0])

    def text(self, held: Held) -> str | None:
        event = self.text_event(held)
        return event.body["text"][: most_text(held.card.kind)] if event else None

    def sent(self, held: Held, writer: str, type: str) -> list[bytes]:
        """The ids of a writer's remarks as the author got them. Only those two have them."""
        view = self.snapshot.view(Remarks, Channel.between(writer, held.site.author).id)
        rows = view.under(BY_WRITER + from_did(writer) + held.id + MARKS[type]).scan()
        return [place[8:] for place, _ in rows if not self.is_gone(held.site, place[8:])]

    def relayed(self, held: Held, type: str, only: bytes = b"") -> list[Relayed]:
        """The remarks that stand beside a post, each once; or with a relay's place, that one."""
        view = self.snapshot.view(Relays, held.site.pages).under(BY_POST + held.id + MARKS[type])
        gone, found = self.cards(held.site).under(GONE), dict[bytes, Relayed]()
        for rest, row in islice(view.under(only).scan(), MAX_SHOWN):
            each = Relayed(row[:32], row[32:], (only + rest)[8:])
            if gone.get(each.remark) is None and not self._is_unwanted(each):
                found.setdefault(each.remark, each)
        return [*found.values()]

    @cached_property
    def _blocked(self) -> set[bytes]:
        records = self.people.records.values()
        return {from_did(each.address) for each in records if each.trust is Trust.BLOCKED}

    def _is_unwanted(self, relayed: Relayed) -> bool:
        """By someone blocked, or by the owner, who has erased it before the author could."""
        own = relayed.writer == self._me and self.snapshot.timeline.get(relayed.remark)
        return own.erased if own else relayed.writer in self._blocked

    def describe(self, held: Held) -> PostCard:
        card, (author, audience), me = held.card, held.site, self.people.me
        starred, time = bool(self.sent(held, me, STAR)), held.slot.time
        stars = {each.writer for each in self.relayed(held, STAR)} - {self._me}
        edited = held.event.sent_at if time <= held.event.sent_at <= self.now else time
        return PostCard(
            id=held.id.hex(),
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
            fetched=self._text_rows(held).last() is not None,
            comments=len(self.relayed(held, COMMENT)),
            stars=len(stars) + starred,
            starred=starred,
        )
