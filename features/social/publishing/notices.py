"""What the news says of publishing. Each notice is read from the views, as they now are."""

from dataclasses import dataclass

from ....store import Event, Snapshot
from ....store.channels import Arrival
from ...contract import Service, Value, provides
from ...core.news import News
from ...core.policy import Verdict
from .comments import comment_of
from .events import CARDS, TEXTS, About, RevisionCard, Site, post_id
from .profiles import profile_in
from .publications import Publications
from .relaying import may_remark
from .remarks import COMMENT, RELAYS, REMARKS, proved
from .values import Retracted
from .views import PostViews, StoredPost

Notice = tuple[str, Value] | None


class Recount(Value):
    """Says that a post gained a star, or lost a star or a comment."""

    post: str


def _post_beside(views: PostViews, event: Event) -> StoredPost | None:
    """The post that a text or a relay belongs to, if the event is in that post's own site."""
    post = views.get(event.reply_to)
    return post if post and post.site.pages == event.channel else None


@dataclass(eq=False)
class Notices(Service):
    """Describes each event of publishing for those who follow the node's news."""

    publications: Publications

    @provides(News.describe, CARDS.name)
    def _card(self, snapshot: Snapshot, _: Arrival, event: Event) -> Notice:
        views = self.publications.views_in(snapshot)
        if event.erased or event.channel[0] not in CARDS.kinds or not views.shows(event.author):
            return None
        if isinstance(body := CARDS.decode(event), About):
            return "profile", profile_in(views, event.author)
        if isinstance(body, RevisionCard):
            post = views.get(post_id(event.channel, body.key))
            return ("card", views.describe(post)) if post and post.event.id == event.id else None
        # A retraction that names another author's post has no effect.
        if (id := event.reply_to) and views.is_retracted(Site.of(event), id) and not views.get(id):
            return "retracted", Retracted(id=id.hex())
        return None

    @provides(News.describe, TEXTS.name)
    def _text(self, snapshot: Snapshot, _: Arrival, event: Event) -> Notice:
        post = _post_beside(views := self.publications.views_in(snapshot), event)
        if post and not event.erased and TEXTS.decode(event).revision == post.card.revision:
            return "post", views.describe(post)
        return None

    @provides(News.describe, RELAYS.name)
    def _relay(self, snapshot: Snapshot, _: Arrival, event: Event) -> Notice:
        if (post := _post_beside(views := self.publications.views_in(snapshot), event)) is None:
            return None
        if views.relayed(post, COMMENT, event.place):
            return "comment", comment_of(views, proved(event), is_shown=True)
        return "recount", Recount(post=post.id.hex())

    @provides(News.describe, REMARKS.name)
    def _remark(self, snapshot: Snapshot, _: Arrival, event: Event) -> Notice:
        """Only a comment that waits for the owner is news. Others are once they are relayed."""
        views = self.publications.views_in(snapshot)
        if not (post := views.get(event.reply_to)) or post.site.author != views.people.me:
            return None
        waits = may_remark(views, event.author, post.site) not in (Verdict.ALLOW, Verdict.DENY)
        is_listed = waits and event.id in views.sent(post, event.author, COMMENT)
        return ("comment", comment_of(views, event, is_shown=False)) if is_listed else None
