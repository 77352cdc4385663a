"""Lets `Client` take a post's URL. A path cannot hold one, so it is first turned into an id."""

from collections.abc import Callable
from functools import wraps
from typing import Any, TypeVar, cast

from ...base.errors import NotFound
from ...features.social.publishing import FETCH_SECONDS, Opened, Published, is_url
from ..generated.client import posts as generated
from .transport import Transport

F = TypeVar("F", bound=Callable[..., Any])


def _post_at(http: Transport, url: str, wait: float) -> Published:
    if found := http.call(Opened, "GET", "/pages", url=url, wait=wait).post:
        return found
    raise NotFound("that address has no path: see `kith posts PEER`")


def taking_urls(method: F) -> F:
    """The method, whose first argument may now be a post's URL as well as its id."""

    @wraps(method)
    def resolving(self: Any, post: str, *args: Any, **options: Any) -> Any:
        id = _post_at(self._http, post, 0).id if is_url(post) else post
        return method(self, id, *args, **options)

    return cast("F", resolving)


class Posts(generated.Posts):
    """The owner's posts and those of others, by id or by URL."""

    edit = taking_urls(generated.Posts.edit)
    retract = taking_urls(generated.Posts.retract)

    def get(self, post: str, *, wait: float = FETCH_SECONDS) -> Published:
        return _post_at(self._http, post, wait) if is_url(post) else super().get(post, wait=wait)
