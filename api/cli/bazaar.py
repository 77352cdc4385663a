"""`kith bazaar`: things and services that are offered or wanted."""

from collections.abc import Callable
from typing import Annotated

import typer

from ...features.social.publishing import PostKind
from . import cards
from .command import Kith, Limit, Mode, SearchWords
from .inputs import read_body
from .posting import Price, Public, Topics, announce, audience_of


def _listing(kind: PostKind, help: str) -> Callable[..., None]:
    def command(
        kith: Kith,
        title: Annotated[str, typer.Argument(metavar="TITLE")],
        text: Annotated[str, typer.Argument(metavar="DESCRIPTION", help="- reads stdin.")] = "",
        price: Price = None,
        topics: Topics = None,
        public: Public = False,
    ) -> None:
        text, audience = read_body(text), audience_of(public)
        with kith.holding(Mode.DIAL) as client:
            made = client.posts.publish(
                text, title=title, kind=kind, price=price, topics=topics or (), audience=audience
            )
            announce(kith, made)

    command.__doc__ = f"""{help}

    It is a post, so `kith edit` changes it and `kith retract` ends it.

    Examples:
      kith bazaar {kind} "A ladder" "Three metres" --price "a jar of jam" --topic tools
    """
    return command


offer = _listing("offer", "Offer a thing or a service.")
want = _listing("want", "Ask for a thing or a service.")


def list_(
    kith: Kith,
    words: SearchWords = None,
    limit: Limit = 50,
) -> None:
    """List what you and known peers offer and want, newest first.

    Examples:
      kith bazaar list
      kith bazaar list ladder
    """
    page = kith.client.explore.listings(" ".join(words or ()), limit=limit)
    kith.answer(page, cards.listings(page.items, kith.client.address))
