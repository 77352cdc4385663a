"""What an author says of themselves, and what their cards add up to."""

from collections import Counter
from dataclasses import dataclass
from itertools import islice

from ....store import Store
from ....store.channels import Item, time_of
from ...contract import OWNER, Service, operation
from ...core.identity import Identity
from . import urls
from .drafts import tidy
from .events import ABOUTS, CARDS, CURRENT, About, Site
from .publications import Publications
from .values import MAX_ABOUT, AuthorInPath, Profile
from .views import PostViews

_RECENT, _TOPICS = 50, 5


def _about(views: PostViews, site: Site) -> str:
    id = next(views.rows(ABOUTS, site).values(reverse=True), None)
    event = views.snapshot.timeline.get(id) if id else None
    return About.model_validate(event.body).about if event else ""


def profile_in(views: PostViews, author: str) -> Profile:
    recent = [*islice(views.by(author), _RECENT)]
    topics = Counter(topic for post in recent for topic in post.card.topics)
    return Profile(
        address=author,
        url=urls.url_of(author),
        alias=views.follows.alias(author),
        name=views.follows.name(views.snapshot, author),
        about=_about(views, Site(author, "public")),
        trust=views.people.trust(author),
        following=author in views.follows.authors,
        posts=sum(1 for site in Site.both(author) for _ in views.rows(CURRENT, site).items()),
        topics=[topic for topic, _ in topics.most_common(_TOPICS)],
        latest_at=time_of(recent[0].time) if recent else None,
    )


@dataclass(eq=False)
class Profiles(Service):
    """Authors' profiles, yours included."""

    part = "profiles"

    store: Store
    identity: Identity
    publications: Publications

    @operation("GET /profiles/{peer}", OWNER, id="get_profile", tag="explore")
    def get(self, author: AuthorInPath = "self") -> Profile:
        """A known peer's profile, or with `self` yours."""
        with self.publications.read() as views:
            return profile_in(views, views.author(author))

    @operation("PATCH /profile", OWNER, id="change_profile", body="ProfileChange", tag="explore")
    async def update(self, *, name: str | None = None, about: str | None = None) -> Profile:
        """Set your name, and what you say of yourself. Both are public.

        The earlier `about` is erased.
        """
        publications, site = self.publications, Site(self.store.me, "public")
        about = about and tidy(about, MAX_ABOUT, "a profile")
        async with publications.editing:
            items: list[Item] = [] if name is None else [*self.identity.renaming(name)]
            if about is not None:
                with publications.read() as views:
                    earlier = views.snapshot.timeline.many(views.rows(ABOUTS, site).values())
                post = CARDS.post(publications.channel(site.cards), About(about=about))
                items += post._replace(erasable=True), *publications.erasures(earlier)
            await self.store.write(*items)
        return self.get()
