"""What an author says of themselves, and what their cards add up to."""

from collections import Counter
from itertools import islice

from ....store import Post, Snapshot
from ....store.channels import Item, time_of
from ...contract import Service
from ...core.contacts import PeerName
from ...core.identity import Identity
from . import order, urls
from .drafts import tidy
from .events import ABOUT, CARDS, CURRENT, Site
from .publications import Publications
from .shelf import Shelf, unknown_author
from .values import MAX_ABOUT, Profile

_RECENT, _TOPICS = 50, 5


def _abouts(shelf: Shelf, author: str) -> list[bytes]:
    """Their events' ids, the newest last."""
    rows = shelf.cards(Site(author, "public")).under(ABOUT).scan()
    return [place[8:] for place, _ in rows]


def _about(snapshot: Snapshot, ids: list[bytes]) -> str:
    event = snapshot.timeline.get(ids[-1]) if ids else None
    return event.body["about"] if event else ""


def profile_in(shelf: Shelf, author: str) -> Profile:
    recent = [*islice(shelf.newest(order.by(author)), _RECENT)]
    topics = Counter(topic for held in recent for topic in held.card.topics)
    return Profile(
        address=author,
        url=urls.url_of(author),
        alias=shelf.follows.alias(author),
        name=shelf.follows.name(shelf.snapshot, author),
        about=_about(shelf.snapshot, _abouts(shelf, author)),
        trust=shelf.people.trust(author),
        following=author in shelf.follows.authors,
        posts=sum(len(shelf.cards(site).under(CURRENT).keys()) for site in Site.both(author)),
        topics=[topic for topic, _ in topics.most_common(_TOPICS)],
        latest_at=time_of(recent[0].slot.time) if recent else None,
    )


class Profiles(Service):
    part = "profiles"

    def __init__(self, press: Publications, identity: Identity) -> None:
        self._press, self._identity = press, identity

    def get(self, author: PeerName = "self") -> Profile:
        address = self._press.follows.resolve(author)
        with self._press.shelf() as shelf:
            if not shelf.shows(address):
                raise unknown_author()
            return profile_in(shelf, address)

    async def update(self, *, name: str | None = None, about: str | None = None) -> Profile:
        """Both are public. The earlier `about` is erased."""
        press, site = self._press, Site(self._press.store.me, "public")
        about = about and tidy(about, MAX_ABOUT, "a profile")
        async with press.editing:
            items: list[Item] = [] if name is None else [*self._identity.renaming(name)]
            if about is not None:
                with press.shelf() as shelf:
                    earlier = shelf.snapshot.timeline.many(_abouts(shelf, site.author))
                post = Post(press.channel(site.cards), CARDS, "profile", {"about": about})
                items += post._replace(erasable=True), *press.erasures(earlier)
            await press.store.write(*items)
        return self.get()
