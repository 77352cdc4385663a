"""Pages of messages."""

from collections.abc import Iterable

from ....store import Event, Snapshot
from ...contract.pages import Page, paged
from ...core.delivery import Deliveries, Message


def page_of_messages(
    deliveries: Deliveries, snapshot: Snapshot, rows: Iterable[tuple[str, Event]], limit: int
) -> Page[Message]:
    """The first of the (cursor, event) rows, as messages."""
    events, cursor = paged(rows, limit, lambda event: len(event.content))
    return Page(items=deliveries.present(snapshot, events), next=cursor)
