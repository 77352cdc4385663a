"""Commands that follow and read authors, and `kith open`."""

import html
import sys
import threading
import webbrowser
from typing import Annotated

import typer

from ...base.errors import Invalid
from ...base.files import reporting, write_private
from ...features.social.publishing import is_url, parse
from . import cards
from .command import Kith, Limit, Mode, everything
from .inputs import read_body, read_link
from .posting import hand_out
from .terminal import count
from .waiting import flush

Author = Annotated[
    str | None, typer.Argument(metavar="AUTHOR", help="A peer or a followed author.")
]
Topic = Annotated[str | None, typer.Option("--topic", "-t", metavar="WORD")]
After = Annotated[str | None, typer.Option(metavar="CURSOR", help="Go on to older posts.")]


def _older(kith: Kith, cursor: str | None) -> None:
    if cursor:
        kith.hint(f"For older posts, add --after {cursor}")


def feed(kith: Kith, limit: Limit = 20, after: After = None) -> None:
    """Show your posts and those of the authors and topics that you follow.

    It reads what is here. `kith sync` fetches what is new if no node is running.

    Examples:
      kith feed
      kith feed -n 100 --json
    """
    page = kith.client.posts.feed(after=after, limit=limit)
    empty = "Nothing yet: `kith explore` shows authors, and `kith follow` puts them here."
    kith.answer(page, *cards.posts(page.items, kith.client.address, empty))
    _older(kith, page.next)


def posts(
    kith: Kith, author: Author = None, topic: Topic = None, limit: Limit = 20, after: After = None
) -> None:
    """List an author's posts, by default yours, or all known peers' on a topic.

    Examples:
      kith posts alice
      kith posts --topic garden
    """
    author = author or (None if topic else "self")
    page = kith.client.posts.list(author, topic=topic, after=after, limit=limit)
    kith.answer(page, *cards.posts(page.items, kith.client.address, "No posts."))
    _older(kith, page.next)


def _open_app(kith: Kith) -> None:
    with kith.holding(Mode.SERVE) as client:
        kith.answer({"link": (link := client.login())}, link)
        if not kith.json:
            # Any user of this machine can read a browser's arguments, so the link is not one.
            with reporting(page := kith.home.path.absolute() / "open.html"):
                write_private(
                    page, f'<meta http-equiv="refresh" content="0;url={html.escape(link)}">'
                )
            webbrowser.open(page.as_uri())
            kith.hint(
                "If the app does not open, paste that link into a browser here. It works once."
            )
        if not kith.attached:
            kith.welcome()
            kith.hint("The node runs until Ctrl-C.")
            threading.Event().wait()


def open_(
    kith: Kith,
    post: Annotated[
        str | None,
        typer.Argument(metavar="[POST]", help="Its kith:// address, or the start of its id."),
    ] = None,
) -> None:
    """Open the web app, signed in. Or read a post with its comments.

    An address with no path shows its author.

    Examples:
      kith open
      kith open kith://did:key:z6Mk.../pruning
      kith open 3f2a9c1b
    """
    if post is None:
        return _open_app(kith)
    with kith.holding(Mode.DIAL) as client:
        if is_url(post) and not parse(post)[1]:
            author = client.profiles.get(post)
            return kith.answer(author, *cards.profile(author))
        found, me = client.posts.get(post), client.address
        comments = everything(client.comments.list, found.id)
    said = {"comment_items": [each.model_dump(mode="json") for each in comments]}
    lines = [
        found.url,
        cards.post(found, me, found.text),
        *(cards.comment(c, me) for c in comments),
    ]
    kith.answer(found.model_dump(mode="json") | said, *lines)
    if not found.fetched:
        kith.hint("Only its card is here, and its author was not reached: try again later.")
    waiting = (c for c in comments if c.state == "pending" and c.author != me)
    for hint in dict.fromkeys(map(cards.admitting, waiting)):
        kith.hint(hint)
    return None


def follow(
    kith: Kith,
    author: Annotated[
        str | None, typer.Argument(metavar="AUTHOR", help="A peer, a card or an address.")
    ] = None,
    alias: Annotated[
        str | None, typer.Argument(metavar="ALIAS", help="Your name for them.")
    ] = None,
    topic: Topic = None,
) -> None:
    """Follow an author, who need not be a contact, or a topic. Alone, list what you follow.

    Examples:
      kith follow alice
      kith follow kith://card/... alice
      kith follow --topic garden
    """
    if author and topic:
        raise Invalid("follow either an author or a --topic, one at a time")
    if not (author or topic):
        listed = everything(kith.client.follows.list)
        lines = [*map(cards.followed, listed)] or ["Nothing yet: `kith explore` shows authors."]
        return kith.answer(listed, *lines)
    author = author and read_link(author)
    follows = kith.dial().follows
    made = follows.follow(author, alias) if author else follows.follow_topic(topic or "")
    peers = flush(kith.client, *filter(None, [made.author])).peers
    held = kith.client.profiles.get(made.author).posts if made.author else None
    here = "" if held is None else f" They have {count(held, 'post')}."
    is_missed = made.author and not any(peer.connected for peer in peers)
    kith.answer(made, f"Following {cards.followed(made)}.{here if held or not is_missed else ''}")
    if is_missed and any(peer.endpoints for peer in peers):
        kith.hint("They were not reached yet. Their posts come when they are.")
    elif is_missed:
        kith.hint("Where they are is not known: follow their card, or see `kith network`.")
    return None


def unfollow(kith: Kith, author: Author = None, topic: Topic = None) -> None:
    """Take an author or a topic out of your feed.

    Examples:
      kith unfollow alice
      kith unfollow --topic garden
    """
    if bool(author) == bool(topic):
        raise Invalid("name either an author or a --topic: `kith follow` lists both")
    follows = kith.client.follows
    was = follows.unfollow(author) if author else follows.unfollow_topic(topic or "")
    kith.answer(was, f"No longer following {cards.followed(was)}.")


def profile(
    kith: Kith,
    author: Author = None,
    name: Annotated[str | None, typer.Option(metavar="TEXT", help="Set your name.")] = None,
    about: Annotated[str | None, typer.Option(metavar="TEXT", help="Say who you are.")] = None,
) -> None:
    """Show a profile, or set yours, which is public.

    Examples:
      kith profile --name alice --about "Grows plums"
      kith profile bob
    """
    is_change, about = (name, about) != (None, None), about and read_body(about)
    if author and is_change:
        raise Invalid("only your own profile can be set: leave out the author")
    with kith.holding(Mode.DIAL if is_change else Mode.OFFLINE) as client:
        profiles = client.profiles
        shown = (
            profiles.update(name=name, about=about) if is_change else profiles.get(author or "self")
        )
        kith.answer(shown, *cards.profile(shown))
        if is_change:
            hand_out(kith)


def atom(
    kith: Kith,
    author: Author = None,
    feed: Annotated[bool, typer.Option("--feed", help="Your feed, and not one author.")] = False,
    friends: Annotated[bool, typer.Option("--friends", help="With posts for friends.")] = False,
    limit: Limit = 100,
) -> None:
    """Print public posts as an Atom feed, by default yours.

    Examples:
      kith atom > blog.xml
      kith atom --feed --friends > private.xml
    """
    with kith.holding() as client:
        document = client.posts.atom(author, feed=feed, friends=friends, limit=limit)
    if kith.json:
        kith.answer({"atom": document.decode()})
    else:
        sys.stdout.buffer.write(document)
