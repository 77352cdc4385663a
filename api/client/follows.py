"""The methods of `Client.follows` that are not generated."""

from ...features.contract import Page, reference_to
from ...features.core.contacts import PeerName
from ...features.social.publishing import Followed, urls
from ..generated.client import follows as generated
from .transport import segment


def _named(author: PeerName) -> str:
    name = reference_to(author)
    return segment(urls.parse(name)[0] if urls.is_url(name) else name)


class Follows(generated.Follows):
    def follow(self, author: PeerName, alias: str | None = None) -> Followed:
        new = {"author": reference_to(author), "alias": alias}
        return self._call(Followed, "POST", "/follows/authors", new)

    def unfollow(self, author: PeerName) -> Followed:
        return self._call(Followed, "DELETE", f"/follows/authors/{_named(author)}")

    def follow_topic(self, topic: str) -> Followed:
        return self._call(Followed, "PUT", f"/follows/topics/{segment(urls.check_topic(topic))}")

    def unfollow_topic(self, topic: str) -> Followed:
        return self._call(Followed, "DELETE", f"/follows/topics/{segment(urls.check_topic(topic))}")

    def list(self, *, after: str | None = None, limit: int | None = None) -> Page[Followed]:
        return self._call(Page[Followed], "GET", "/follows", after=after, limit=limit)
