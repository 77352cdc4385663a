"""Writing the revisions of the owner's posts, and merging those that devices made while apart.

The author's devices merge, and publish the result as one more revision. So readers need no more
than the last card, and all see the same.
"""

import secrets
from contextlib import suppress
from functools import reduce
from typing import NamedTuple

import trio

from ....base.errors import TooLarge
from ....store import Erasure, Event, Post, Topic
from ....store.channels.clocks import Clocks, clock_name
from . import markup
from .drafts import Draft
from .events import CARDS, SPLIT, TEXTS, Card, Site, post_id
from .merging import Edit, Lineage, Version
from .publications import Publications
from .shelf import Held, Shelf


class Revision(NamedTuple):
    """A card that is not erased, and its text."""

    held: Held
    text: Event

    @property
    def draft(self) -> Draft:
        card = self.held.card
        text = self.text.body["text"]
        return Draft(card.kind, text, card.title, card.path, card.topics, card.price)

    @property
    def version(self) -> Version:
        with suppress(ValueError):
            return Version.stored(self.draft, Lineage.model_validate(self.text.body.get("lineage")))
        return Version.first(self.draft, Edit(self.held.event.clock, self.held.card.revision[:8]))


def revisions_of(shelf: Shelf, held: Held) -> list[Revision]:
    """Those that have come whole, in the order that every reader sees."""
    cards = sorted(shelf.card_events(held.site, held.id), key=lambda event: event.place)
    each = (Held(held.slot, Card.model_validate(event.body), event) for event in cards)
    return [Revision(one, text) for one in each if (text := shelf.text_event(one))]


class Revisions:
    """Writes posts. Its callers hold `Press.editing`."""

    def __init__(self, press: Publications) -> None:
        self._press, self._store = press, press.store
        self._sites = Site.both(press.store.me)
        press.store.react(self._react, CARDS, TEXTS)

    def _edit(self, revisions: list[Revision]) -> Edit:
        """An edit is timed by the clock of the cards, which allows for wrong dates."""
        store, name = self._store, clock_name(revisions[-1].held.event.topic)
        with store.read() as snapshot:
            time = Clocks(snapshot.txn, snapshot.timeline).next(name, store.now_ns(), store.me)
        return Edit(time, store.logs.own.hex()[:8])

    def posts(
        self,
        site: Site,
        key: str,
        draft: Draft,
        published_at: int | None = None,
        lineage: Lineage | None = None,
    ) -> list[Post]:
        press, revision = self._press, secrets.token_hex(16)
        card = Card(
            key=key,
            revision=revision,
            kind=draft.kind,
            path=draft.path,
            title=draft.title,
            summary=markup.summary(draft.text),
            topics=[*draft.topics],
            price=draft.price,
            published_at=press.now if published_at is None else published_at,
            edited=published_at is not None,
        )
        text: dict[str, object] = {"revision": revision, "text": draft.text}
        if lineage:
            text["lineage"] = lineage.model_dump(mode="json")
        id = post_id(site.cards, key)
        return [
            Post(press.channel(site.pages), TEXTS, "text", text, id, erasable=True),
            Post(press.channel(site.cards), CARDS, "card", dict(card), erasable=True),
        ]

    def _erasing(self, revisions: list[Revision]) -> list[Erasure]:
        return self._press.erasures([e for each in revisions for e in (each.held.event, each.text)])

    async def _replace(self, revisions: list[Revision], version: Version) -> None:
        held = revisions[-1].held
        fields = held.card.key, version.draft, held.card.published_at, version.lineage
        await self._store.write(*self.posts(held.site, *fields), *self._erasing(revisions))

    async def edit(self, revisions: list[Revision], draft: Draft) -> None:
        """The draft was made from the last of them."""
        edit = self._edit(revisions)
        version = await trio.to_thread.run_sync(lambda: revisions[-1].version.revised(draft, edit))
        await self._replace(revisions, version)

    async def merge(self, id: bytes) -> None:
        with self._press.shelf() as shelf:
            revisions = revisions_of(shelf, held) if (held := shelf.get(id)) else []
        # With no lineage at all, nothing tells what one added from what the other deleted.
        if len(revisions) < 2 or not any("lineage" in each.text.body for each in revisions):
            return
        try:
            merged = await trio.to_thread.run_sync(_merged, revisions, self._edit(revisions))
        except TooLarge:
            await self._set_apart(revisions[:-1])
        else:
            if merged:
                await self._replace(revisions, merged)
            else:
                await self._store.write(*self._erasing(revisions[:-1]))

    async def _set_apart(self, revisions: list[Revision]) -> None:
        """Each becomes a post of its own: the same one, whichever device does this."""
        posts: list[Post] = []
        for each in revisions:
            site, card = each.held.site, each.held.card
            draft = each.draft._replace(path=f"posts/{card.revision[:12]}")
            posts += self.posts(site, card.revision, draft, card.published_at)
        await self._store.write(*posts, *self._erasing(revisions))

    async def _react(self, topics: set[Topic] | None) -> None:
        own = {channel for site in self._sites for channel in (site.cards, site.pages)}
        if topics is not None and own.isdisjoint(topic.channel for topic in topics):
            return
        if (self._store.me, self._store.logs.own) in self._press.contacts.people.revoked:
            return
        with self._press.shelf() as shelf:
            split = [id for site in self._sites for id, _ in shelf.cards(site).under(SPLIT).scan()]
        for id in split:
            async with self._press.editing:
                await self.merge(id)


def _merged(revisions: list[Revision], edit: Edit) -> Version | None:
    """None if the last includes all the others."""
    versions = [each.version for each in revisions]
    if all(map(versions[-1].includes, versions)):
        return None
    return reduce(lambda one, later: one.merged(later, edit), versions)
