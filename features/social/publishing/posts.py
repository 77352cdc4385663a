"""Publishing, editing and retracting."""

import secrets
from collections.abc import Sequence
from typing import Any, get_args

from ....base.errors import Conflict, Forbidden, Invalid
from ....store import Post
from ...contract import Service
from ...core.news import News
from ...network.connections import Network
from ...network.mailboxes import Mailboxes
from . import notices, urls
from .drafts import Draft
from .events import CARDS, Site, post_id
from .publications import Publications
from .reading import Reading
from .revisions import Revision, Revisions, revisions_of
from .shelf import Held, Shelf
from .values import Audience, PostKind, Published, Retracted


def _draft_of(shelf: Shelf, held: Held) -> Draft:
    if (text := shelf.text_event(held)) is None:
        raise Conflict("its text has yet to come from your other device: `kith sync` first")
    return Revision(held, text).draft


class Posts(Reading, Service):
    """The owner's posts, and those of others that are held here."""

    part = "posts"

    def __init__(
        self, press: Publications, network: Network, mailboxes: Mailboxes, news: News
    ) -> None:
        super().__init__(press, network, mailboxes.sync)
        self._revisions = Revisions(press)
        news.describers |= notices.describers(press)

    async def publish(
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
        """With a title it is a page, and without one a note, unless `kind` says otherwise."""
        if audience not in get_args(Audience):
            raise Invalid("the audience is friends or public")
        kind = kind or ("page" if title else "note")
        draft = Draft(kind, text, title or "", path or "", topics, price or "").checked()
        key, site = secrets.token_hex(16), Site(self._me, audience)
        if idempotency_key is not None:
            key = self._store.secret("post", ascii(idempotency_key)).hex()[:32]
        draft = draft._replace(path=draft.path_for(id := post_id(site.cards, key)))
        async with self._press.editing:
            with self._press.shelf() as shelf:
                earlier = shelf.get(id)
                if shelf.is_gone(site, id) or (earlier and _draft_of(shelf, earlier) != draft):
                    raise Conflict("that idempotency key was used for another post: use a new one")
            if not earlier:
                self._check_path(draft, id)
                await self._store.write(*self._revisions.posts(site, key, draft))
        return await self.get(id.hex())

    def _own(self, shelf: Shelf, post: str) -> Held:
        if (held := shelf.find(post)).site.author != self._me:
            raise Forbidden("only its author can change a post: see `kith posts` for yours")
        return held

    async def edit(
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
        """The earlier text is erased. With `revision`, it fails if that is not the newest."""
        given = {"text": text, "title": title, "topics": topics, "path": path, "price": price}
        async with self._press.editing:
            with self._press.shelf() as shelf:
                id = self._own(shelf, post).id
            await self._revisions.merge(id)
            with self._press.shelf() as shelf:
                held = self._own(shelf, id.hex())
                before, revisions = _draft_of(shelf, held), revisions_of(shelf, held)
            if revision not in (None, held.card.revision):
                raise Conflict("that post was edited meanwhile: read it again, and redo your edit")
            changes: dict[str, Any] = {k: v for k, v in given.items() if v is not None}
            draft = before._replace(**changes).checked()
            if (draft := draft._replace(path=draft.path_for(held.id))) != before:
                if draft.path != before.path:
                    self._check_path(draft, id)
                await self._revisions.edit(revisions, draft)
        return await self.get(held.id.hex())

    def _check_path(self, draft: Draft, id: bytes) -> None:
        with self._press.shelf() as shelf:
            if (namesake := shelf.at(self._me, draft.path)) and namesake.id != id:
                raise Conflict(
                    f"you have a post at {urls.url_of('self', draft.path)}: "
                    "edit that, or choose another path"
                )

    async def retract(self, post: str) -> Retracted:
        """Erase it here and at every honest reader. Its comments and stars go with it."""
        press = self._press
        async with press.editing:
            with press.shelf() as shelf:
                held = self._own(shelf, post)
                revisions = shelf.revisions(held.site, held.id)
            retraction = Post(press.channel(held.site.cards), CARDS, "retraction", {}, held.id)
            await self._store.write(retraction, *press.erasures(revisions))
        return Retracted(id=held.id.hex())
