"""Writing the revisions of the owner's posts, and merging those that devices made while apart.

The author's devices merge, and publish the result as one more revision. So readers need no more
than the last card, and all see the same.
"""

import secrets
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import reduce
from typing import NamedTuple

import trio

from ....base.errors import TooLarge
from ....store import Erasure, Event, Post, Store, Topic
from ....store.channels.clocks import Clocks, clock_name
from ...contract import Service, reacts_to
from . import markup
from .drafts import Draft
from .events import CARDS, SPLIT, TEXTS, RevisionCard, RevisionText, Site, post_id
from .merging import Edit, Lineage, Version
from .publications import Publications
from .views import PostViews, StoredPost


class Revision(NamedTuple):
    """A card that is not erased, and its text."""

    post: StoredPost
    text: Event

    @property
    def draft(self) -> Draft:
        card, text = self.post.card, TEXTS.decode(self.text).text
        return Draft(card.kind, text, card.title, card.path, card.topics, card.price)

    @property
    def lineage(self) -> object:
        return TEXTS.decode(self.text).lineage

    @property
    def version(self) -> Version:
        with suppress(ValueError):
            return Version.stored(self.draft, Lineage.model_validate(self.lineage))
        return Version.first(self.draft, Edit(self.post.event.clock, self.post.card.revision[:8]))


def revisions_of(views: PostViews, post: StoredPost) -> list[Revision]:
    """A post's revisions whose texts have come, in the order that every reader sees."""
    cards = sorted(views.card_events(post.site, post.id), key=lambda event: event.place)
    each = (replace(post, card=RevisionCard.model_validate(e.body), event=e) for e in cards)
    return [Revision(one, text) for one in each if (text := views.text_event(one))]


@dataclass(eq=False)
class RevisionWriter(Service):
    """Writes the card and the text of each revision. Its callers hold `Publications.editing`."""

    store: Store
    publications: Publications

    def _edit(self, revisions: list[Revision]) -> Edit:
        """An edit is timed by the clock of the cards, which allows for wrong dates."""
        store, name = self.store, clock_name(revisions[-1].post.event.topic)
        with store.read() as snapshot:
            time = Clocks(snapshot.txn, snapshot.timeline).next(name, store.now_ns(), store.me)
        return Edit(time, store.logs.own.hex()[:8])

    def events(
        self,
        site: Site,
        key: str,
        draft: Draft,
        published_at: int | None = None,
        lineage: Lineage | None = None,
    ) -> list[Post]:
        """The text and the card of a new revision. Only an edit has a `published_at`."""
        publications, revision = self.publications, secrets.token_hex(16)
        card = RevisionCard(
            key=key,
            revision=revision,
            **draft._asdict(),  # a card has no field for the text
            summary=markup.summary(draft.text),
            published_at=publications.now if published_at is None else published_at,
            edited=published_at is not None,
        )
        text = RevisionText(
            revision=revision, text=draft.text, **{"lineage": lineage} if lineage else {}
        )
        text_event = TEXTS.post(publications.channel(site.pages), text, sparse=True)
        return [
            text_event._replace(reply_to=post_id(site.cards, key), erasable=True),
            CARDS.post(publications.channel(site.cards), card)._replace(erasable=True),
        ]

    def _erasing(self, revisions: list[Revision]) -> list[Erasure]:
        events = [event for each in revisions for event in (each.post.event, each.text)]
        return self.publications.erasures(events)

    async def _replace(self, revisions: list[Revision], version: Version) -> None:
        post = revisions[-1].post
        fields = post.card.key, version.draft, post.card.published_at, version.lineage
        await self.store.write(*self.events(post.site, *fields), *self._erasing(revisions))

    async def edit(self, revisions: list[Revision], draft: Draft) -> None:
        """Replace the revisions by a draft that was made from the last of them."""
        edit = self._edit(revisions)
        version = await trio.to_thread.run_sync(lambda: revisions[-1].version.revised(draft, edit))
        await self._replace(revisions, version)

    async def merge(self, id: bytes) -> None:
        with self.publications.read() as views:
            revisions = revisions_of(views, post) if (post := views.get(id)) else []
        # With no lineage at all, nothing tells what one added from what the other deleted.
        if len(revisions) < 2 or all(each.lineage is None for each in revisions):
            return
        try:
            merged = await trio.to_thread.run_sync(_merged, revisions, self._edit(revisions))
        except TooLarge:
            await self._set_apart(revisions[:-1])
        else:
            if merged:
                await self._replace(revisions, merged)
            else:
                await self.store.write(*self._erasing(revisions[:-1]))

    async def _set_apart(self, revisions: list[Revision]) -> None:
        """Make each revision a post of its own: the same one, whichever device does this."""
        posts: list[Post] = []
        for each in revisions:
            site, card = each.post.site, each.post.card
            draft = each.draft._replace(path=f"posts/{card.revision[:12]}")
            posts += self.events(site, card.revision, draft, card.published_at)
        await self.store.write(*posts, *self._erasing(revisions))

    @reacts_to(CARDS, TEXTS)
    async def _merge_split_posts(self, topics: set[Topic] | None) -> None:
        sites = self.publications.own_sites
        own = {channel for site in sites for channel in (site.cards, site.pages)}
        is_elsewhere = topics is not None and own.isdisjoint(topic.channel for topic in topics)
        if is_elsewhere or self.publications.is_revoked:
            return
        with self.publications.read() as views:
            split = [id for site in sites for id in views.rows(SPLIT, site).values()]
        for id in split:
            async with self.publications.editing:
                await self.merge(id)


def _merged(revisions: list[Revision], edit: Edit) -> Version | None:
    """The revisions as one version, or None if the last includes all the others."""
    versions = [each.version for each in revisions]
    if all(map(versions[-1].includes, versions)):
        return None
    return reduce(lambda one, later: one.merged(later, edit), versions)
