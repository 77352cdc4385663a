"""Posts, comments and profiles as lines for a person."""

from collections.abc import Sequence
from contextlib import suppress

from rich.text import Text

from ...base.errors import NotFound
from ...features.core.news import Notice
from ...features.social.publishing import Comment, Followed, PostCard, Profile, Published
from ..client import Client
from .render import SHORT_ID, short, when, who
from .terminal import Line, count, indented, one_line, table


def followed(each: Followed) -> str:
    return who(each.author, each.alias, each.name) if each.author else f"#{each.topic}"


def _quoted(text: str) -> str:
    """Every line is marked, so that none can pass for the start of another post."""
    return "\n    | " + indented(text)


def post(card: PostCard, me: str, text: str | None = None) -> Text:
    """With its summary, unless it is given a text."""
    notes = [
        card.audience,
        *([card.kind] if card.kind != "note" else []),
        *(["edited"] if card.edited_at else []),
        *([count(card.stars, "star")] if card.stars else []),
        *(["starred"] if card.starred else []),
        *([count(card.comments, "comment")] if card.comments else []),
        *([] if card.fetched else ["not fetched"]),
    ]
    line = Text()
    line.append(f"{when(card.published_at)} {card.id[:SHORT_ID]} ", "dim")
    line.append(one_line(who(card.author, card.alias, card.name, me)), "bold cyan")
    line.append(f" [{', '.join(notes)}]", "dim")
    line.append(one_line("".join(f" #{topic}" for topic in card.topics)), "cyan")
    if heading := " - ".join(filter(None, [card.title, card.price])):
        line.append(_quoted(heading), "bold")
    return line.append(_quoted(text or card.summary) if text or card.summary else "")


def posts(items: Sequence[Published], me: str, empty: str) -> list[Line]:
    """The newest last, where a terminal shows it."""
    return [post(each, me, each.text) for each in reversed(items)] or [empty]


def comment(said: Comment, me: str) -> Text:
    line = Text()
    line.append(f"{when(said.sent_at)} {said.id[:SHORT_ID]} ", "dim")
    line.append(one_line(who(said.author, said.alias, said.name, me)), "bold cyan")
    line.append(f" [on {said.post[:SHORT_ID]}{', pending' * (said.state == 'pending')}]: ", "dim")
    return line.append(indented(said.text))


def admitting(said: Comment) -> str:
    return f"`kith policy {short(said.author)} comment allow` lets their comments through."


def news(notice: Notice, client: Client) -> list[Text]:
    """For `kith tail`: what others say of the owner's posts."""
    said, me = Comment.model_validate(notice.data), client.address
    with suppress(NotFound):
        if said.author != me and client.posts.get(said.post, wait=0).author == me:
            hints = [Text(f"  {admitting(said)}", "dim")] if said.state == "pending" else []
            return [comment(said, me), *hints]
    return []


def profile(author: Profile) -> list[Line]:
    facts = count(author.posts, "post") + ", followed" * author.following
    head = Text.assemble(
        (one_line(author.name or author.alias or "(no name)"), "bold"), f": {facts}"
    )
    return [head.append(_quoted(author.about) if author.about else ""), author.url]


def authors(items: Sequence[Profile]) -> Line:
    rows = (
        [
            who(each.address, each.alias, each.name),
            each.following,
            each.posts,
            " ".join(each.topics) or None,
            each.about.partition("\n")[0][:60] or None,
        ]
        for each in items
    )
    empty = "No authors yet: `kith add` a contact, or `kith follow` someone's card."
    return table(["AUTHOR", "FOLLOWED", "POSTS", "TOPICS", "ABOUT"], rows, empty)


def listings(items: Sequence[PostCard], me: str) -> Line:
    rows = (
        [e.id[:SHORT_ID], e.kind, who(e.author, e.alias, e.name, me), e.title, e.price, e.audience]
        for e in items
    )
    empty = "No listings: `kith bazaar offer` makes one."
    return table(["LISTING", "KIND", "BY", "TITLE", "PRICE", "FOR"], rows, empty)
