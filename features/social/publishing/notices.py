"""What the event stream says of publishing. Each notice is read from the views, as they now are."""

from collections.abc import Callable
from functools import partial

from ....store import Event, Snapshot
from ....store.channels import Arrival
from ...contract import Value
from ...core.news import Describe
from ...core.policy import Verdict
from . import follows
from .comments import comment_of
from .events import CARDS, TEXTS, Cards, Site, post_id
from .profiles import profile_in
from .publications import Publications
from .relaying import may_remark
from .remarks import COMMENT, RELAYS, REMARKS, proved
from .shelf import Held, Shelf
from .values import Retracted

Notice = tuple[str, Value] | None


class Recount(Value):
    """A star came, or a star or a comment went."""

    post: str


def _about(shelf: Shelf, event: Event) -> Held | None:
    """The post beside which an event of its author's stands."""
    held = shelf.get(event.reply_to) if event.reply_to else None
    return held if held and held.site.pages == event.channel else None


def _card(shelf: Shelf, event: Event) -> Notice:
    if event.erased or event.channel[0] not in Cards.kinds or not shelf.shows(event.author):
        return None
    if event.type == "profile":
        return "profile", profile_in(shelf, event.author)
    if event.type == "retraction" and event.reply_to:
        is_theirs = shelf.is_gone(Site.of(event), event.reply_to) and not shelf.get(event.reply_to)
        return ("retracted", Retracted(id=event.reply_to.hex())) if is_theirs else None
    held = shelf.get(post_id(event.channel, event.body["key"]))
    return ("card", shelf.describe(held)) if held and held.event.id == event.id else None


def _text(shelf: Shelf, event: Event) -> Notice:
    held = _about(shelf, event)
    is_current = held and not event.erased and event.body["revision"] == held.card.revision
    return ("post", shelf.describe(held)) if held and is_current else None


def _relay(shelf: Shelf, event: Event) -> Notice:
    if (held := _about(shelf, event)) is None:
        return None
    if shelf.relayed(held, COMMENT, event.place):
        return "comment", comment_of(shelf, proved(event), is_shown=True)
    return "recount", Recount(post=held.id.hex())


def _remark(shelf: Shelf, event: Event) -> Notice:
    """Only of a comment that waits for the owner. Others are told of once they are relayed."""
    held = shelf.get(event.reply_to) if event.reply_to else None
    if not held or held.site.author != shelf.people.me:
        return None
    waits = may_remark(shelf, event.author, held.site) not in (Verdict.ALLOW, Verdict.DENY)
    is_listed = waits and event.id in shelf.sent(held, event.author, COMMENT)
    return ("comment", comment_of(shelf, event, is_shown=False)) if is_listed else None


def _follow(shelf: Shelf, event: Event) -> Notice:
    if event.author != shelf.people.me:
        return None
    followed = shelf.follows.describe(event.body[0])
    is_on = followed.author in shelf.follows.authors or followed.topic in shelf.follows.topics
    return "followed" if is_on else "unfollowed", followed


def describers(press: Publications) -> dict[str | None, Describe]:
    def describe(
        tell: Callable[[Shelf, Event], Notice], snapshot: Snapshot, _: Arrival, event: Event
    ) -> Notice:
        return tell(Shelf(snapshot, press.contacts.people, press.follows, press.now), event)

    tellers = {CARDS: _card, TEXTS: _text, RELAYS: _relay, REMARKS: _remark}
    tellers[follows.STREAM] = _follow
    return {stream: partial(describe, tell) for stream, tell in tellers.items()}
