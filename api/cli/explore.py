"""`kith explore`: finding authors, topics, listings and contacts' pages."""

from typing import Annotated

import typer

from ...features.social.explore import SEARCH_SECONDS, ExploreResults
from . import cards
from .command import Kith, Limit, Mode, SearchWords
from .render import short
from .terminal import Line, count, table
from .waiting import flush_own_node


def _results(found: ExploreResults) -> list[Line]:
    lines: list[Line] = []
    for each in found.documents:
        lines += [
            f"{each.alias or short(each.peer)}: {each.title}",
            f"    {each.url or f'{each.path} in their vault'}",
            f"    | {each.snippet}",
        ]
    for offer in found.capabilities:
        about = offer.description.partition("\n")[0]
        lines.append(f"{offer.alias or short(offer.peer)}: {offer.kind} {offer.name}  {about}")
    return lines or ["Nothing was found."]


def explore(
    kith: Kith,
    words: SearchWords = None,
    limit: Limit = 20,
    timeout: Annotated[
        float, typer.Option(metavar="SECONDS", help="For a search.")
    ] = SEARCH_SECONDS,
) -> None:
    """Show authors, trending topics and listings, or search your contacts' pages and tools.

    Examples:
      kith explore
      kith explore plum jam
    """
    with kith.holding(Mode.DIAL) as client:
        flush_own_node(kith)
        if words:
            found = client.explore.search(" ".join(words), timeout=timeout)
            kith.answer(found, *_results(found))
            if found.unanswered:
                kith.hint(f"{count(len(found.unanswered), 'contact')} did not answer.")
            return
        authors, topics = client.explore.authors(limit=limit), client.explore.topics(limit=limit)
        listings = client.explore.listings(limit=limit)
    rows = ([each.topic, each.authors, each.posts] for each in topics.items)
    parts = {"authors": authors, "topics": topics, "listings": listings}
    kith.answer(
        {name: page.model_dump(mode="json") for name, page in parts.items()},
        cards.authors(authors.items),
        "",
        table(["TRENDING", "AUTHORS", "POSTS"], rows, "No topics this week."),
        "",
        cards.listings(listings.items, client.address),
    )
