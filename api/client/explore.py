"""The methods of `Client.explore` that are not generated."""

from ...features.contract import Page
from ...features.social.explore import ExploreResults, Trend
from ...features.social.publishing import PostCard, PostKind, Profile
from ..generated.client import explore as generated


class Explore(generated.Explore):
    def authors(self, *, after: str | None = None, limit: int | None = None) -> Page[Profile]:
        return self._call(Page[Profile], "GET", "/explore/authors", after=after, limit=limit)

    def topics(self, *, after: str | None = None, limit: int | None = None) -> Page[Trend]:
        return self._call(Page[Trend], "GET", "/explore/topics", after=after, limit=limit)

    def listings(
        self,
        query: str = "",
        *,
        kind: PostKind | None = None,
        after: str | None = None,
        limit: int | None = None,
    ) -> Page[PostCard]:
        path = "/explore/listings"
        return self._call(Page[PostCard], "GET", path, q=query, kind=kind, after=after, limit=limit)

    def search(self, query: str, *, timeout: float | None = None) -> ExploreResults:
        return self._call(ExploreResults, "GET", "/explore/search", q=query, timeout=timeout)
