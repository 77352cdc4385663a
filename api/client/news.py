"""The methods of `Client.news` that are not generated."""

import json
from collections.abc import Iterator

from ...features.core.news import Notice
from ..generated.client import news as generated


class News(generated.News):
    """Everything that happens at the node, in order."""

    def follow(self, after: str | None = None) -> Iterator[Notice]:
        """Follow the node's notices. Raises Unavailable when the node stops."""
        for id, kind, data in self._http.events("/events", {"after": after}):
            yield Notice(id=id, kind=kind, data=json.loads(data))
