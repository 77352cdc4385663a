"""Reading posts: the feed, an author's blog, one page, and Atom."""

from collections.abc import Awaitable, Callable, Iterable, Iterator
from functools import partial

import trio

from ....base.errors import Invalid
from ...contract import DEFAULT_LIMIT, Page, paged
from ...core.contacts import PeerName
from ...network.connections import Network
from . import atom, markup, order, urls
from .drafts import tidy
from .events import Site
from .profiles import profile_in
from .publications import Publications
from .shelf import Held, Shelf, absent, unknown_author
from .values import FETCH_SECONDS, MAX_PAGE, Opened, PostKind, PostPreview, Published

_POLL_SECONDS = 0.02
# Level for so many looks in a row, since what came may let more be asked for.
_CALM_POLLS = 3


def unrendered(shelf: Shelf, held: Held, *, whole: bool = True) -> Published:
    text = shelf.text(held) if whole or held.card.kind != "page" else None
    return Published(**dict(shelf.describe(held)), text=text, html=None)


def _render(post: Published) -> Published:
    html = post.text and markup.render(post.text, post.author, post.path)
    return post.model_copy(update={"html": html})


async def rendered(*posts: Published) -> list[Published]:
    """On a thread, since a peer chooses the Markdown."""
    return await trio.to_thread.run_sync(lambda: [*map(_render, posts)])


def _feed(shelf: Shelf, after: str | None) -> Iterator[Held]:
    authors, topics = {shelf.people.me, *shelf.follows.authors}, shelf.follows.topics
    found = shelf.newest(order.EVERYTHING, after, None if topics else lambda s: s.author in authors)
    return (h for h in found if h.site.author in authors or not topics.isdisjoint(h.card.topics))


def _page(
    shelf: Shelf, found: Iterable[Held], limit: int, *, whole: bool = False
) -> tuple[list[Published], str | None]:
    rows = ((held.slot.key.hex(), unrendered(shelf, held, whole=whole)) for held in found)
    return paged(rows, limit, lambda post: 4 * len(post.text or ""))


class Reading:
    def __init__(
        self, press: Publications, network: Network, collect: Callable[[], Awaitable[object]]
    ) -> None:
        """`collect` waits for what mailboxes hold."""
        self._press, self._store, self._me = press, press.store, press.store.me
        self._network, self._collect = network, collect

    async def feed(
        self, *, after: str | None = None, limit: int = DEFAULT_LIMIT
    ) -> Page[Published]:
        """The owner's posts, and those of followed authors and topics, newest first."""
        with self._press.shelf() as shelf:
            posts, cursor = _page(shelf, _feed(shelf, after), limit)
        return Page(items=await rendered(*posts), next=cursor)

    def _author(self, shelf: Shelf, author: PeerName) -> str:
        if not shelf.shows(address := shelf.follows.resolve(author)):
            raise unknown_author()
        return address

    async def list(
        self,
        author: PeerName | None = None,
        *,
        topic: str | None = None,
        kind: PostKind | None = None,
        after: str | None = None,
        limit: int = DEFAULT_LIMIT,
    ) -> Page[Published]:
        """One author's or every known peer's, newest first. It fetches nothing."""
        topic = topic and urls.check_topic(topic)
        with self._press.shelf() as shelf:
            listing = order.EVERYTHING if author is None else order.by(self._author(shelf, author))
            found = (
                held
                for held in shelf.newest(listing, after)
                if kind in (None, held.card.kind) and (not topic or topic in held.card.topics)
            )
            posts, cursor = _page(shelf, found, limit)
        return Page(items=await rendered(*posts), next=cursor)

    async def get(self, post: str, *, wait: float = FETCH_SECONDS) -> Published:
        """By id or URL. Its author's pages are fetched if they are not taken yet."""
        if urls.is_url(post):
            if (found := (await self.open(post, wait=wait)).post) is None:
                raise absent()
            return found
        with self._press.shelf() as shelf:
            held = shelf.find(post)
        return await self._fetch(held.site.author, lambda shelf: shelf.get(held.id), wait)

    async def open(self, url: str, *, wait: float = FETCH_SECONDS) -> Opened:
        """What is at `kith://ADDRESS/path`, and whose it is."""
        who, path = urls.parse(url)
        with self._press.shelf() as shelf:
            author = self._author(shelf, who)
        find = partial(Shelf.at, author=author, path=path)
        post = await self._fetch(author, find, wait) if path else None
        with self._press.shelf() as shelf:
            return Opened(author=profile_in(shelf, author), post=post)

    async def _fetch(
        self, author: str, find: Callable[[Shelf], Held | None], wait: float
    ) -> Published:
        def look() -> Published | None:
            with self._press.shelf() as shelf:
                return (held := find(shelf)) and unrendered(shelf, held)

        if author != self._me and not ((post := look()) and post.fetched):
            self._press.follows.want(author)
            with trio.move_on_after(wait):
                await self._until_level(author)
                if not ((post := look()) and post.fetched):
                    await self._collect()
        if (post := look()) is None:
            raise absent()
        return (await rendered(post))[0]

    async def _until_level(self, author: str) -> None:
        """Or until it is clear that they cannot be reached."""
        calm = 0
        while calm < _CALM_POLLS and await self._network.questions_to(author):
            await trio.sleep(_POLL_SECONDS)
            is_level = self._network.status_of(author).synced and self._store.settled
            calm = calm + 1 if is_level else 0

    async def preview(self, text: str, path: str = "") -> PostPreview:
        """As it would be rendered at that path of the owner's."""
        path = path and urls.check_path(path)
        render = partial(markup.render, tidy(text, MAX_PAGE, "a page"), self._me, path)
        return PostPreview(html=await trio.to_thread.run_sync(render))

    async def atom(
        self,
        author: PeerName | None = None,
        *,
        feed: bool = False,
        friends: bool = False,
        limit: int = DEFAULT_LIMIT,
    ) -> bytes:
        """An author's newest public posts, by default the owner's, or those of the feed."""
        if feed and author is not None:
            raise Invalid("export either your feed or one author's posts, not both")

        def is_included(site: Site) -> bool:
            return friends or site.audience == "public"

        with self._press.shelf() as shelf:
            profile = profile_in(shelf, self._author(shelf, author or self._me))
            found = _feed(shelf, None) if feed else shelf.newest(order.by(profile.address))
            posts, _ = _page(shelf, (h for h in found if is_included(h.site)), limit, whole=True)
        id, title, about = (
            urls.href_of(profile.address),
            profile.name or profile.address,
            profile.about,
        )
        heading = (f"{id}#feed", f"The feed of {title}", "") if feed else (id, title, about)
        return atom.write(*heading, await rendered(*posts))
