"""The methods of `Client.comments` that are not generated."""

from ...base.errors import NotFound
from ...features.contract import Page
from ...features.social.publishing import (
    Comment,
    Opened,
    PostCard,
    Retracted,
    urls,
)
from ..generated.client import comments as generated
from .transport import Part, segment


class _Addressing(Part):
    def _path(self, post: str, wait: float | None = 0) -> str:
        """A URL has slashes, so it is first turned into an id."""
        if not urls.is_url(post):
            return f"/posts/{segment(post)}"
        if found := self._call(Opened, "GET", "/pages", url=post, wait=wait).post:
            return f"/posts/{found.id}"
        raise NotFound("that address has no path: see `kith posts PEER`")


class Comments(_Addressing, generated.Comments):
    def add(self, post: str, text: str) -> Comment:
        return self._call(Comment, "POST", f"{self._path(post)}/comments", {"text": text})

    def remove(self, comment: str) -> Retracted:
        return self._call(Retracted, "DELETE", f"/comments/{segment(comment)}")

    def star(self, post: str, starred: bool = True) -> PostCard:
        return self._call(PostCard, "PUT" if starred else "DELETE", f"{self._path(post)}/star")

    def list(
        self, post: str, *, after: str | None = None, limit: int | None = None
    ) -> Page[Comment]:
        path = f"{self._path(post)}/comments"
        return self._call(Page[Comment], "GET", path, after=after, limit=limit)
