"""The methods of `Client.reactors` that are not generated."""

from ...features.contract import Page
from ...features.data.reactors import ReactorInfo
from ..generated.client import reactors as generated


class Reactors(generated.Reactors):
    def list(self, *, after: str | None = None, limit: int | None = None) -> Page[ReactorInfo]:
        return self._call(Page[ReactorInfo], "GET", "/reactors", after=after, limit=limit)
