"""Commands that publish, and that answer what others have."""

from contextlib import suppress
from pathlib import Path
from typing import Annotated

import typer

from ...base.errors import Conflict, Invalid, NotFound
from ...features.social.publishing import MAX_PAGE, Audience, Published, check_path, slug, url_of
from .command import Kith, Mode
from .editor import edited, keeping_on_failure
from .inputs import STDIN, read_body, read_text
from .render import SHORT_ID
from .waiting import flush

PostArgument = Annotated[
    str, typer.Argument(metavar="POST", help="Its kith:// address, or the start of its id.")
]
TextArgument = Annotated[str, typer.Argument(metavar="TEXT", help="- reads it from stdin.")]
Public = Annotated[bool, typer.Option("--public", help="For anyone, and not just friends.")]
Topics = Annotated[
    list[str] | None, typer.Option("--topic", "-t", metavar="WORD", help="May be repeated.")
]
Title = Annotated[str | None, typer.Option(metavar="TEXT")]
Price = Annotated[str | None, typer.Option(metavar="TEXT", help="Of a listing.")]
Where = Annotated[str | None, typer.Option("--path", metavar="PATH", help="After your address.")]


def audience_of(public: bool) -> Audience:
    return "public" if public else "friends"


def hand_out(kith: Kith) -> None:
    """With no node running, nothing else would."""
    if not kith.attached and not any(peer.synced for peer in flush(kith.client).peers):
        kith.hint("Nobody was reached. It goes out while `kith up` or `kith tail` runs.")


def announce(kith: Kith, made: Published, verb: str = "Published") -> None:
    whom = "anyone" if made.audience == "public" else "friends"
    kith.answer(made, f"{verb} {made.id[:SHORT_ID]} for {whom}: {made.url}")
    hand_out(kith)


def post(
    kith: Kith,
    text: TextArgument,
    public: Public = False,
    topics: Topics = None,
    title: Title = None,
    path: Where = None,
) -> None:
    """Publish a post in Markdown, for friends unless it is --public.

    With a title it is a page of your blog. The text goes out as it is: for a file, see `publish`.

    Examples:
      kith post "The plums are ripe" --topic garden
      kith post "Cut in summer." --public --title "On pruning"
    """
    text, audience = read_body(text), audience_of(public)
    with kith.holding(Mode.DIAL) as client:
        made = client.posts.publish(
            text, title=title, audience=audience, topics=topics or (), path=path
        )
        announce(kith, made)


def publish(
    kith: Kith,
    file: Annotated[str, typer.Argument(metavar="FILE", help="Markdown. - reads it from stdin.")],
    public: Public = False,
    topics: Topics = None,
    title: Title = None,
    path: Where = None,
) -> None:
    """Publish a file as a page of your blog, or update the page that it was.

    Its first heading is the title, and its name the path. Frontmatter and comments are left out.

    Examples:
      kith publish pruning.md --public --topic garden
      kith publish notes.md --path blog/spring
    """
    from ...features.social.publishing import for_readers, titled

    text = for_readers(read_text(file, 4 * MAX_PAGE))
    stem = "" if file == STDIN else Path(file).stem
    if not title:
        title, text = titled(text)
    title, is_path_given = " ".join((title or stem).split()), bool(path)
    path = check_path(path) if path else slug(stem) or slug(title)
    if title and not path:
        raise Invalid("neither its name nor its title makes a path: give it a --path")
    with kith.holding(Mode.DIAL) as client:
        before = None
        with suppress(NotFound):
            before = client.posts.open(url_of("self", path)).post
        if before is None:
            audience = audience_of(public)
            made = client.posts.publish(
                text, title=title, audience=audience, topics=topics or (), path=path, kind="page"
            )
        elif before.kind != "page":
            raise Conflict(f"your post at {path} is not a page: choose another --path")
        elif before.audience != audience_of(public):
            advice = "leave out --public" if public else "add --public"
            raise Conflict(
                f"your page at {path} has another audience: {advice} to update it, "
                "or retract it, or choose another --path"
            )
        elif before.title != title and not is_path_given:
            # Two files can have one name, and an update erases what was there.
            raise Conflict(
                f'your page at {path} has another title, "{before.title}": '
                f"add --path {path} to replace it, or choose another --path"
            )
        else:
            made = client.posts.edit(before.id, text=text, title=title, topics=topics)
        announce(kith, made, "Updated" if before else "Published")


def edit(
    kith: Kith,
    post: PostArgument,
    text: Annotated[str | None, typer.Argument(metavar="TEXT", help="- reads stdin.")] = None,
    topics: Topics = None,
    title: Title = None,
    path: Where = None,
    price: Price = None,
) -> None:
    """Change a post of yours. With nothing else given, its text opens in $EDITOR.

    The earlier text is erased. --topic "" drops all topics.

    Examples:
      kith edit 3f2a9c1b "The plums are gone"
      kith edit kith://self/pruning --title "On pruning plums"
    """
    text, file, revision = text and read_body(text), None, None
    if all(each is None for each in (text, topics, title, path, price)):
        with kith.holding() as client:
            before = client.posts.get(post, wait=0)
            if before.author != client.address:
                raise Invalid("only its author can change a post: see `kith posts` for yours")
        (text, file), revision = edited(before.text or ""), before.revision
    topics = topics and [*filter(None, topics)]
    with keeping_on_failure(file), kith.holding(Mode.DIAL) as client:
        made = client.posts.edit(
            post, text=text, title=title, topics=topics, path=path, price=price, revision=revision
        )
        announce(kith, made, "Updated")


def retract(
    kith: Kith,
    post: Annotated[str, typer.Argument(metavar="POST_OR_COMMENT", help="An address or an id.")],
) -> None:
    """Erase a post or a comment of yours everywhere, or take a comment off your post.

    Examples:
      kith retract 3f2a9c1b
      kith retract kith://self/pruning
    """
    with kith.holding(Mode.DIAL) as client:
        try:
            gone = client.posts.retract(post)
        except NotFound:
            try:
                gone = client.comments.remove(post)
            except NotFound:
                raise NotFound(
                    "that is no post or comment that you can retract: see `kith posts`"
                ) from None
        kith.answer(gone, f"Retracted {gone.id[:SHORT_ID]}.")
        hand_out(kith)


def comment(kith: Kith, post: PostArgument, text: TextArgument) -> None:
    """Comment on a post. Whoever may read the post can read the comment.

    Examples:
      kith comment 3f2a9c1b "Save me some"
    """
    text = read_body(text)
    with kith.holding(Mode.DIAL) as client:
        made = client.comments.add(post, text)
        kith.answer(made, f"Commented {made.id[:SHORT_ID]}.")
        if made.state == "pending":
            kith.hint("Others see it once the author's node has taken it.")
        hand_out(kith)


def star(
    kith: Kith,
    post: PostArgument,
    off: Annotated[bool, typer.Option("--off", help="Take your star back.")] = False,
) -> None:
    """Star a post.

    Examples:
      kith star 3f2a9c1b
      kith star 3f2a9c1b --off
    """
    with kith.holding(Mode.DIAL) as client:
        card = client.comments.star(post, not off)
        kith.answer(card, f"{'Unstarred' if off else 'Starred'} {card.id[:SHORT_ID]}.")
        hand_out(kith)
