"""Explore reads cards that are here already. Only its search asks anyone."""

from collections import Counter
from contextlib import suppress
from itertools import chain, islice, takewhile, zip_longest

import trio

from ....base.errors import Invalid, KithError
from ....sync import Questions
from ...chat.presence import Presence
from ...contract import DEFAULT_LIMIT, Page, Service, paged, ranked_page_of
from ...core.access import Access
from ...core.contacts import Trust, fold
from ...knowledge.asking import Knowledge
from ...network.connections import Network
from ..publishing import LISTINGS, PostCard, PostKind, Profile, Publications, order, urls
from ..publishing.profiles import profile_in
from . import pages
from .values import SEARCH_SECONDS, Document, ExploreResults, Trend

_TREND_MILLISECONDS = 7 * 24 * 3600 * 1000
# Of one author's posts, how many count towards trends.
_TREND_POSTS = 50
MAX_SECONDS, _NOTES = 60, 20
# For the vaults' answers that came by the deadline to be handed in.
_GRACE_SECONDS = 0.5


class Explore(Service):
    part = "explore"

    def __init__(
        self,
        press: Publications,
        access: Access,
        network: Network,
        presence: Presence,
        knowledge: Knowledge,
    ) -> None:
        self._press, self._network, self._presence = press, network, presence
        self._knowledge = knowledge
        network.replicator.answerers[pages.TOPIC] = pages.Answering(press, access)

    def authors(self, *, after: str | None = None, limit: int = DEFAULT_LIMIT) -> Page[Profile]:
        """Known peers, those who posted last first."""
        with self._press.shelf() as shelf:

            def latest(author: str) -> tuple[bytes, str]:
                held = next(shelf.newest(order.by(author)), None)
                return held.slot.key if held else b"", author

            page = ranked_page_of(sorted(shelf.known, key=latest, reverse=True), str, after, limit)
            return Page(items=[profile_in(shelf, each) for each in page.items], next=page.next)

    def topics(self, *, after: str | None = None, limit: int = DEFAULT_LIMIT) -> Page[Trend]:
        """Of the last week, by how many authors used each, so that one alone makes no trend."""
        authors, posts = Counter[str](), Counter[str]()
        with self._press.shelf() as shelf:
            since = shelf.now - _TREND_MILLISECONDS
            for author in shelf.known:
                recent = takewhile(lambda h: h.slot.time >= since, shelf.newest(order.by(author)))
                used = [t for held in islice(recent, _TREND_POSTS) for t in {*held.card.topics}]
                authors.update({*used})
                posts.update(used)
        followed = self._press.follows.topics
        page = ranked_page_of(
            sorted(posts, key=lambda t: (-authors[t], -posts[t], t)), str, after, limit
        )
        trends = [
            Trend(
                topic=topic, authors=authors[topic], posts=posts[topic], following=topic in followed
            )
            for topic in page.items
        ]
        return Page(items=trends, next=page.next)

    def listings(
        self,
        query: str = "",
        *,
        kind: PostKind | None = None,
        after: str | None = None,
        limit: int = DEFAULT_LIMIT,
    ) -> Page[PostCard]:
        """The Bazaar, newest first: what is offered or wanted, whose card has every word."""
        if kind not in (None, *LISTINGS):
            raise Invalid("a listing's kind is offer or want")
        words, kinds = fold(query).split(), (kind,) if kind else LISTINGS
        with self._press.shelf() as shelf:
            rows = (
                (held.slot.key.hex(), shelf.describe(held))
                for held in shelf.newest(order.BAZAAR, after)
                if (card := held.card).kind in kinds
                and all(
                    w in fold(" ".join([card.title, card.summary, *card.topics])) for w in words
                )
            )
            items, cursor = paged(rows, limit)
        return Page(items=items, next=cursor)

    async def search(self, query: str, *, timeout: float = SEARCH_SECONDS) -> ExploreResults:
        """Ask the contacts who are dialled or connected, and give what comes in time."""
        words, people = pages.words_in(query), self._press.contacts.people
        if not 0 < timeout <= MAX_SECONDS:
            raise Invalid(f"a search lasts more than 0 and at most {MAX_SECONDS} seconds")
        near = self._network.dialled().union(self._network.online()) - {people.me}
        asked = {peer for peer in near if people.trust(peer) in (Trust.DIRECT, Trust.REFERRED)}
        answers: dict[str, list[Document]] = {}
        others: list[list[Document]] = []
        async with trio.open_nursery() as nursery:
            nursery.cancel_scope.relative_deadline = timeout + _GRACE_SECONDS
            for peer in asked:
                nursery.start_soon(self._ask, peer, words, timeout, answers)
            nursery.start_soon(self._consult, sorted(asked), query, timeout, others)
        # In turns, so that nobody's answer buries the others'.
        turns = zip_longest(*(answers[peer] for peer in sorted(answers)), *others)
        return ExploreResults(
            documents=[*filter(None, chain.from_iterable(turns))],
            capabilities=self._presence.discover(query).items,
            unanswered=sorted(asked - answers.keys()),
        )

    async def _ask(
        self, peer: str, words: list[str], timeout: float, answers: dict[str, list[Document]]
    ) -> None:
        """Each of their devices at once. The first answer holds."""

        async def ask(questions: Questions) -> None:
            if (hits := await pages.ask(questions, words)) is not None:
                alias = self._press.follows.alias(peer)
                answers[peer] = [
                    Document(
                        source="post",
                        peer=peer,
                        alias=alias,
                        url=urls.url_of(peer, hit.path),
                        **dict(hit),
                    )
                    for hit in hits
                ]
                nursery.cancel_scope.cancel()

        async with trio.open_nursery() as nursery:
            nursery.cancel_scope.relative_deadline = timeout
            for questions in await self._network.questions_to(peer):
                nursery.start_soon(ask, questions)

    async def _consult(
        self, peers: list[str], query: str, timeout: float, found: list[list[Document]]
    ) -> None:
        with suppress(KithError):
            hits = (await self._knowledge.among(peers, query, _NOTES, timeout)).items
            alias = self._press.follows.alias
            found.append(
                [
                    Document(
                        source="vault",
                        peer=hit.peer,
                        alias=alias(hit.peer),
                        path=hit.path,
                        url=None,
                        title=hit.title,
                        snippet=hit.snippet,
                    )
                    for hit in hits
                ]
            )
