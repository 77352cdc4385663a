"""Publishing, editing and retracting."""

import secrets
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Any, get_args

from pydantic import Field

from ....base.errors import Conflict, Forbidden, Invalid
from ....store import Store
from ...contract import OWNER, RetryKey, Service, operation
from . import urls
from .drafts import Draft
from .events import Site, post_id
from .publications import Publications
from .reading import PostReader
from .revisions import Revision, RevisionWriter, revisions_of
from .values import Audience, PostKind, Published, Retracted
from .views import PostViews, StoredPost

_Path = Annotated[str | None, Field(description="By default, made from a page's title")]
_Kind = Annotated[PostKind | None, Field(description="`page` with a title, else `note`")]
_Revision = Annotated[str | None, Field(description="A 409 unless it is still the newest")]


def _draft_of(views: PostViews, post: StoredPost) -> Draft:
    if (text := views.text_event(post)) is None:
        raise Conflict("its text has yet to come from your other device: `kith sync` first")
    return Revision(post, text).draft


def _own(views: PostViews, typed: str) -> StoredPost:
    if (post := views.find(typed)).site.author != views.people.me:
        raise Forbidden("only its author can change a post: see `kith posts` for yours")
    return post


@dataclass(eq=False)
class Posts(Service):
    """Your notes, pages and listings, and those of others that are stored here."""

    part = "posts"

    store: Store
    publications: Publications
    reader: PostReader
    revisions: RevisionWriter

    @operation("POST /posts", OWNER, id="publish", body="NewPost")
    async def publish(
        self,
        text: Annotated[str, Field(description="Markdown")],
        *,
        title: str | None = None,
        audience: Audience = "friends",
        topics: Sequence[str] = (),
        path: _Path = None,
        kind: _Kind = None,
        price: str | None = None,
        idempotency_key: RetryKey = None,
    ) -> Published:
        """Publish a note, a page or a listing. It is for friends unless it says `public`.

        With a title it is a page, and without one a note, unless `kind` says otherwise.
        """
        if audience not in get_args(Audience):
            raise Invalid("the audience is friends or public")
        kind = kind or ("page" if title else "note")
        draft = Draft(kind, text, title or "", path or "", topics, price or "").checked()
        key, site = secrets.token_hex(16), Site(self.store.me, audience)
        if idempotency_key is not None:
            key = self.store.secret("post", ascii(idempotency_key)).hex()[:32]
        draft = draft._replace(path=draft.path_for(id := post_id(site.cards, key)))
        async with self.publications.editing:
            with self.publications.read() as views:
                earlier = views.get(id)
                if views.is_retracted(site, id) or (earlier and _draft_of(views, earlier) != draft):
                    raise Conflict("that idempotency key was used for another post: use a new one")
            if not earlier:
                self._check_path(draft, id)
                await self.store.write(*self.revisions.events(site, key, draft))
        return await self.reader.get(id.hex())

    @operation("PATCH /posts/{post}", OWNER, id="edit_post", body="PostChange")
    async def edit(
        self,
        post: str,
        *,
        text: str | None = None,
        title: str | None = None,
        topics: Sequence[str] | None = None,
        path: str | None = None,
        price: str | None = None,
        revision: _Revision = None,
    ) -> Published:
        """Change the given fields of a post of yours. The earlier text is erased.

        With `revision`, the edit fails unless that is still the newest.
        """
        given = {"text": text, "title": title, "topics": topics, "path": path, "price": price}
        async with self.publications.editing:
            with self.publications.read() as views:
                id = _own(views, post).id
            await self.revisions.merge(id)
            with self.publications.read() as views:
                stored = _own(views, id.hex())
                before, revisions = _draft_of(views, stored), revisions_of(views, stored)
            if revision not in (None, stored.card.revision):
                raise Conflict("that post was edited meanwhile: read it again, and redo your edit")
            changes: dict[str, Any] = {k: v for k, v in given.items() if v is not None}
            draft = before._replace(**changes).checked()
            if (draft := draft._replace(path=draft.path_for(id))) != before:
                if draft.path != before.path:
                    self._check_path(draft, id)
                await self.revisions.edit(revisions, draft)
        return await self.reader.get(id.hex())

    def _check_path(self, draft: Draft, id: bytes) -> None:
        with self.publications.read() as views:
            if (namesake := views.at(self.store.me, draft.path)) and namesake.id != id:
                raise Conflict(
                    f"you have a post at {urls.url_of('self', draft.path)}: "
                    "edit that, or choose another path"
                )

    @operation("DELETE /posts/{post}", OWNER, id="retract_post")
    async def retract(self, post: str) -> Retracted:
        """Erase a post of yours, with its comments and stars, here and at every honest reader."""
        async with self.publications.editing:
            with self.publications.read() as views:
                stored = _own(views, post)
                revisions = views.revisions(stored.site, stored.id)
            retraction = self.publications.retraction(stored.site, stored.id)
            await self.store.write(retraction, *self.publications.erasures(revisions))
        return Retracted(id=stored.id.hex())
