"""The methods of `Client.market` that are not generated."""

from ...features.agents.jobs import (
    Provider,
)
from ...features.contract import Page
from ..generated.client import market as generated


class Market(generated.Market):
    def providers(
        self, query: str = "", *, after: str | None = None, limit: int | None = None
    ) -> Page[Provider]:
        return self._call(Page[Provider], "GET", "/providers", q=query, after=after, limit=limit)
