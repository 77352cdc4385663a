"""Explore reads cards that are here already. Only its search asks anyone."""

from collections import Counter
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain, islice, takewhile, zip_longest
from typing import Annotated

import trio
from pydantic import Field

from ....base.errors import Invalid, KithError
from ....sync import Questions
from ...chat.presence import Presence
from ...contract import OWNER, Service, Words, operation
from ...contract.pages import DEFAULT_LIMIT, After, Limit, Page, paged, ranked_page_of
from ...core.contacts import Contacts, Trust, fold
from ...knowledge.asking import Knowledge
from ...knowledge.vault import Hit
from ...network.connections import Network
from ..publishing import (
    BAZAAR,
    LISTINGS,
    Follows,
    PostCard,
    PostKind,
    Profile,
    Publications,
    profile_in,
    url_of,
)
from . import pages
from .values import SEARCH_SECONDS, Document, ExploreResults, Trend

_TREND_MILLISECONDS = 7 * 24 * 3600 * 1000
# Of one author's posts, how many count towards trends.
_TREND_POSTS = 50
MAX_SECONDS, _NOTES = 60, 20
# Time to collect the vaults' answers that came just by the deadline.
_GRACE_SECONDS = 0.5
_Timeout = Annotated[float, Field(description="Seconds to wait for answers")]


@dataclass(eq=False)
class Explore(Service):
    """Finds authors, topics, listings and documents among known peers."""

    part = "explore"

    contacts: Contacts
    network: Network
    presence: Presence
    knowledge: Knowledge
    publications: Publications
    follows: Follows

    @operation("GET /explore/authors", OWNER, id="explore_authors")
    def authors(self, *, after: After = None, limit: Limit = DEFAULT_LIMIT) -> Page[Profile]:
        """The profiles of known peers, starting with whoever posted last."""
        with self.publications.read() as views:

            def latest(author: str) -> tuple[bytes, str]:
                post = next(views.by(author), None)
                return post.key if post else b"", author

            page = ranked_page_of(sorted(views.known, key=latest, reverse=True), str, after, limit)
            return Page(items=[profile_in(views, each) for each in page.items], next=page.next)

    @operation("GET /explore/topics", OWNER, id="explore_topics")
    def topics(self, *, after: After = None, limit: Limit = DEFAULT_LIMIT) -> Page[Trend]:
        """The last week's topics, by how many known peers used each: one alone makes no trend."""
        authors, posts = Counter[str](), Counter[str]()
        with self.publications.read() as views:
            since = views.now - _TREND_MILLISECONDS
            for author in views.known:
                recent = takewhile(lambda post: post.time >= since, views.by(author))
                used = [t for post in islice(recent, _TREND_POSTS) for t in {*post.card.topics}]
                authors.update({*used})
                posts.update(used)
        followed = self.follows.topics
        ranked = sorted(posts, key=lambda topic: (-authors[topic], -posts[topic], topic))
        trends = [
            Trend(topic=each, authors=authors[each], posts=posts[each], following=each in followed)
            for each in ranked
        ]
        return ranked_page_of(trends, lambda trend: trend.topic, after, limit)

    @operation("GET /explore/listings", OWNER, id="explore_listings")
    def listings(
        self,
        query: Words = "",
        *,
        kind: PostKind | None = None,
        after: After = None,
        limit: Limit = DEFAULT_LIMIT,
    ) -> Page[PostCard]:
        """The Bazaar: what is offered or wanted, newest first, whose card has every word."""
        if kind not in (None, *LISTINGS):
            raise Invalid("a listing's kind is offer or want")
        words, kinds = fold(query).split(), (kind,) if kind else LISTINGS
        with self.publications.read() as views:
            rows = (
                (post.cursor, views.describe(post))
                for post in views.newest(BAZAAR, after)
                if (card := post.card).kind in kinds
                and pages.has_all(words, card.title, card.summary, *card.topics)
            )
            items, cursor = paged(rows, limit)
        return Page(items=items, next=cursor)

    @operation("GET /explore/search", OWNER, id="explore_search")
    async def search(self, query: Words, *, timeout: _Timeout = SEARCH_SECONDS) -> ExploreResults:
        """Documents and capabilities of the contacts who allow it, as far as they answer in time.

        Only contacts who are dialled or connected are asked.
        """
        words, people = pages.words_in(query), self.contacts.people
        if not 0 < timeout <= MAX_SECONDS:
            raise Invalid(f"a search lasts more than 0 and at most {MAX_SECONDS} seconds")
        near = self.network.dialled().union(self.network.online()) - {people.me}
        asked = {peer for peer in near if people.trust(peer) in (Trust.DIRECT, Trust.REFERRED)}
        answers: dict[str, list[Document]] = {}
        notes: list[Document] = []
        async with trio.open_nursery() as nursery:
            nursery.cancel_scope.relative_deadline = timeout + _GRACE_SECONDS
            for peer in asked:
                nursery.start_soon(self._search_posts, peer, words, timeout, answers)
            nursery.start_soon(self._search_vaults, sorted(asked), query, timeout, notes)
        # The answers are taken in turns, so that nobody's buries the others'.
        turns = zip_longest(*(answers[peer] for peer in sorted(answers)), notes)
        return ExploreResults(
            documents=[*filter(None, chain.from_iterable(turns))],
            capabilities=self.presence.discover(query).items,
            unanswered=sorted(asked - answers.keys()),
        )

    async def _search_posts(
        self, peer: str, words: list[str], timeout: float, answers: dict[str, list[Document]]
    ) -> None:
        """Ask each of a peer's devices at once, and keep the first answer."""

        async def ask(questions: Questions) -> None:
            if (hits := await pages.ask(questions, words)) is not None:
                answers[peer] = [self._document(peer, hit) for hit in hits]
                nursery.cancel_scope.cancel()

        async with trio.open_nursery() as nursery:
            nursery.cancel_scope.relative_deadline = timeout
            for questions in await self.network.questions_to(peer):
                nursery.start_soon(ask, questions)

    async def _search_vaults(
        self, peers: list[str], query: str, timeout: float, found: list[Document]
    ) -> None:
        with suppress(KithError):
            hits = (await self.knowledge.among(peers, query, _NOTES, timeout)).items
            found += (self._document(hit.peer, hit) for hit in hits)

    def _document(self, peer: str, hit: pages.PostHit | Hit) -> Document:
        is_post = isinstance(hit, pages.PostHit)
        return Document(
            source="post" if is_post else "vault",
            peer=peer,
            alias=self.follows.alias(peer),
            path=hit.path,
            url=url_of(peer, hit.path) if is_post else None,
            title=hit.title,
            snippet=hit.snippet,
        )
