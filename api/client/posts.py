"""The methods of `Client.posts` that are not generated."""

from collections.abc import Sequence

from ...base.errors import NotFound
from ...features.contract import Page, reference_to
from ...features.core.contacts import PeerName
from ...features.social.publishing import (
    Audience,
    Opened,
    PostKind,
    PostPreview,
    Published,
    Retracted,
    urls,
)
from ..generated.client import posts as generated
from .transport import Part, segment


class _Addressing(Part):
    def _path(self, post: str, wait: float | None = 0) -> str:
        """A URL has slashes, so it is first turned into an id."""
        if not urls.is_url(post):
            return f"/posts/{segment(post)}"
        if found := self._call(Opened, "GET", "/pages", url=post, wait=wait).post:
            return f"/posts/{found.id}"
        raise NotFound("that address has no path: see `kith posts PEER`")


class Posts(_Addressing, generated.Posts):
    def publish(
        self,
        text: str,
        *,
        title: str | None = None,
        audience: Audience = "friends",
        topics: Sequence[str] = (),
        path: str | None = None,
        kind: PostKind | None = None,
        price: str | None = None,
        idempotency_key: str | None = None,
    ) -> Published:
        new = {"text": text, "title": title, "audience": audience, "topics": topics}
        rest = {"path": path, "kind": kind, "price": price, "idempotency_key": idempotency_key}
        return self._call(Published, "POST", "/posts", new | rest)

    def edit(
        self,
        post: str,
        *,
        text: str | None = None,
        title: str | None = None,
        topics: Sequence[str] | None = None,
        path: str | None = None,
        price: str | None = None,
        revision: str | None = None,
    ) -> Published:
        change = {"text": text, "title": title, "topics": topics, "path": path, "price": price}
        return self._call(Published, "PATCH", self._path(post), change | {"revision": revision})

    def retract(self, post: str) -> Retracted:
        return self._call(Retracted, "DELETE", self._path(post))

    def get(self, post: str, *, wait: float | None = None) -> Published:
        path = self._path(post, wait)
        return self._call(Published, "GET", path, wait=0 if urls.is_url(post) else wait)

    def open(self, url: str, *, wait: float | None = None) -> Opened:
        return self._call(Opened, "GET", "/pages", url=url, wait=wait)

    def preview(self, text: str, path: str = "") -> PostPreview:
        return self._call(PostPreview, "POST", "/preview", {"text": text, "path": path})

    def feed(self, *, after: str | None = None, limit: int | None = None) -> Page[Published]:
        return self._call(Page[Published], "GET", "/feed", after=after, limit=limit)

    def atom(
        self,
        author: PeerName | None = None,
        *,
        feed: bool = False,
        friends: bool = False,
        limit: int | None = None,
    ) -> bytes:
        query = {"author": author and reference_to(author), "feed": feed, "friends": friends}
        with self._http.stream("GET", "/atom", query | {"limit": limit}) as response:
            return response.read()

    def list(
        self,
        author: PeerName | None = None,
        *,
        topic: str | None = None,
        kind: PostKind | None = None,
        after: str | None = None,
        limit: int | None = None,
    ) -> Page[Published]:
        query = {"author": author and reference_to(author), "topic": topic, "kind": kind}
        return self._call(Page[Published], "GET", "/posts", **query, after=after, limit=limit)
