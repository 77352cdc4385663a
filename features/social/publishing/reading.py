"""Reading posts: the feed, an author's blog, one page, and Atom."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Annotated

import trio
from pydantic import Field

from ....base.errors import Invalid
from ....store import Store
from ...contract import OWNER, Service, Wait, operation
from ...contract.pages import DEFAULT_LIMIT, After, Limit, Page, paged
from ...core.contacts import PeerName
from ...network.connections import Network
from ...network.mailboxes import Mailboxes
from . import atom, markup, order, urls
from .drafts import tidy
from .follows import Follows
from .profiles import profile_in
from .publications import Publications
from .values import FETCH_SECONDS, MAX_PAGE, Opened, PostKind, PostPreview, Published
from .views import PostViews, StoredPost, absent

_POLL_SECONDS = 0.02
# An author counts as synced after this many polls, since what came may let more be asked for.
_CALM_POLLS = 3
_Path = Annotated[str, Field(description="Where it is to be, for relative links")]


def _unrendered(views: PostViews, stored: StoredPost, *, whole: bool = True) -> Published:
    text = views.text(stored) if whole or stored.card.kind != "page" else None
    return Published(**dict(views.describe(stored)), text=text, html=None)


def _render(post: Published) -> Published:
    html = post.text and markup.render(post.text, post.author, post.path)
    return post.model_copy(update={"html": html})


async def _rendered(*posts: Published) -> list[Published]:
    """Rendering is done on a thread, since a peer chooses the Markdown."""
    return await trio.to_thread.run_sync(lambda: [*map(_render, posts)])


def _feed(views: PostViews, after: str | None) -> Iterator[StoredPost]:
    authors, topics = {views.people.me, *views.follows.authors}, views.follows.topics
    found = views.newest(order.EVERYTHING, after, None if topics else lambda s: s.author in authors)
    return (p for p in found if p.site.author in authors or not topics.isdisjoint(p.card.topics))


def _page(
    views: PostViews, found: Iterable[StoredPost], limit: int, *, whole: bool = False
) -> tuple[list[Published], str | None]:
    rows = ((stored.cursor, _unrendered(views, stored, whole=whole)) for stored in found)
    return paged(rows, limit, lambda post: 4 * len(post.text or ""))


@dataclass(eq=False)
class PostReader(Service):
    """Lists and renders the posts that are stored here, and fetches a text when it is asked for."""

    part = "posts"

    store: Store
    network: Network
    mailboxes: Mailboxes
    publications: Publications
    follows: Follows

    @operation("GET /feed", OWNER, id="read_feed")
    async def feed(self, *, after: After = None, limit: Limit = DEFAULT_LIMIT) -> Page[Published]:
        """Your posts, and those of the authors and topics that you follow, newest first."""
        with self.publications.read() as views:
            posts, cursor = _page(views, _feed(views, after), limit)
        return Page(items=await _rendered(*posts), next=cursor)

    @operation("GET /posts", OWNER, id="list_posts")
    async def list(
        self,
        author: PeerName | None = None,
        *,
        topic: str | None = None,
        kind: PostKind | None = None,
        after: After = None,
        limit: Limit = DEFAULT_LIMIT,
    ) -> Page[Published]:
        """One author's posts or every known peer's, newest first. It fetches nothing."""
        topic = topic and urls.check_topic(topic)
        with self.publications.read() as views:
            listing = order.EVERYTHING if author is None else order.by(views.author(author))
            found = (
                stored
                for stored in views.newest(listing, after)
                if kind in (None, stored.card.kind) and (not topic or topic in stored.card.topics)
            )
            posts, cursor = _page(views, found, limit)
        return Page(items=await _rendered(*posts), next=cursor)

    @operation("GET /posts/{post}", OWNER, id="get_post")
    async def get(self, post: str, *, wait: Wait = FETCH_SECONDS) -> Published:
        """One post, by its id or URL, with its text, which is fetched if need be."""
        if urls.is_url(post):
            if (found := (await self.open(post, wait=wait)).post) is None:
                raise absent()
            return found
        with self.publications.read() as views:
            stored = views.find(post)
        return await self._fetch(stored.site.author, lambda views: views.get(stored.id), wait)

    @operation("GET /pages", OWNER, id="open_page")
    async def open(
        self,
        url: Annotated[str, Field(description="kith://ADDRESS/path")],
        *,
        wait: Wait = FETCH_SECONDS,
    ) -> Opened:
        """The post at a URL, and its author. An absent post and a forbidden one look alike."""
        who, path = urls.parse(url)
        with self.publications.read() as views:
            author = views.author(who)
        find = partial(PostViews.at, author=author, path=path)
        post = await self._fetch(author, find, wait) if path else None
        with self.publications.read() as views:
            return Opened(author=profile_in(views, author), post=post)

    async def _fetch(
        self, author: str, find: Callable[[PostViews], StoredPost | None], wait: float
    ) -> Published:
        def look() -> Published | None:
            with self.publications.read() as views:
                return (stored := find(views)) and _unrendered(views, stored)

        if author != self.store.me and not ((post := look()) and post.fetched):
            self.follows.want(author)
            with trio.move_on_after(wait):
                await self._until_synced(author)
                if not ((post := look()) and post.fetched):
                    await self.mailboxes.sync()
        if (post := look()) is None:
            raise absent()
        return (await _rendered(post))[0]

    async def _until_synced(self, author: str) -> None:
        """Wait until an author's posts are here, or it is clear that they cannot be reached."""
        calm = 0
        while calm < _CALM_POLLS and await self.network.questions_to(author):
            await trio.sleep(_POLL_SECONDS)
            is_synced = self.network.status_of(author).synced and self.store.settled
            calm = calm + 1 if is_synced else 0

    @operation("POST /preview", OWNER, id="preview", body="Markdown")
    async def preview(self, text: str, path: _Path = "") -> PostPreview:
        """Render Markdown as readers would see it at that path of yours."""
        path = path and urls.check_path(path)
        render = partial(markup.render, tidy(text, MAX_PAGE, "a page"), self.store.me, path)
        return PostPreview(html=await trio.to_thread.run_sync(render))

    @operation("GET /atom", OWNER, id="export_atom", media="application/atom+xml")
    async def atom(
        self,
        author: PeerName | None = None,
        *,
        feed: bool = False,
        friends: Annotated[bool, Field(description="Include posts for friends")] = False,
        limit: Limit = DEFAULT_LIMIT,
    ) -> bytes:
        """The newest public posts as an Atom feed: yours, an author's, or your feed's."""
        if feed and author is not None:
            raise Invalid("export either your feed or one author's posts, not both")
        with self.publications.read() as views:
            profile = profile_in(views, views.author(author or self.store.me))
            found = _feed(views, None) if feed else views.by(profile.address)
            included = (post for post in found if friends or post.site.audience == "public")
            posts, _ = _page(views, included, limit, whole=True)
        id, name = urls.href_of(profile.address), profile.name or profile.address
        heading = (f"{id}#feed", f"The feed of {name}", "") if feed else (id, name, profile.about)
        return atom.write(*heading, await _rendered(*posts))
