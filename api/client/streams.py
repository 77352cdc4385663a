"""The methods of `Client.streams` that are not generated."""

from collections.abc import Iterator, Sequence

from ...features.contract import reference_to
from ...features.contract.pages import MAX_LIMIT
from ...features.core.contacts import SELF
from ...features.core.delivery import Message, Sent
from ...features.core.places import PlaceName
from ...features.data.streams import NewEvent, check_name
from ..generated.client import streams as generated
from .transport import FOLLOW_SECONDS, checked, segment


class Streams(generated.Streams):
    """A program's own events, in named streams."""

    def append_batch(
        self,
        name: str,
        items: Sequence[NewEvent],
        *,
        in_: PlaceName = SELF,
        idempotency_key: str | None = None,
        expected: int | None = None,
    ) -> list[Message]:
        """Append many events in one commit: all or none."""
        path, where = f"/streams/{segment(check_name(name))}", {"in": reference_to(in_)}
        options = {"idempotency_key": idempotency_key, "expected": expected}
        batch = {"items": checked(NewEvent, items), **options}
        return self._call(Sent, "POST", path, batch, **where).items

    def follow(
        self, name: str, *, in_: PlaceName = SELF, type: str | None = None, after: str | None = None
    ) -> Iterator[Message]:
        """A stream's history, and then each event as it comes. Void events are left out."""
        while True:
            page = self.read(
                name, in_=in_, type=type, after=after, limit=MAX_LIMIT, wait=FOLLOW_SECONDS
            )
            yield from (event for event in page.items if not event.void)
            after = page.cursor
