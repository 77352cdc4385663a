"""The methods of `Client.streams` that are not generated."""

from collections.abc import Iterator, Sequence
from typing import Any

from ...ext import check_body
from ...features.contract import MAX_LIMIT, Order, Page, reference_to
from ...features.core.contacts import SELF
from ...features.core.delivery import Message, Sent
from ...features.core.places import PlaceName
from ...features.data.streams import Events, NewEvent, StreamInfo, check_label
from ..generated.client import streams as generated
from .transport import FOLLOW_SECONDS, checked, segment


def _stream(name: str) -> str:
    return f"/streams/{segment(check_label(name, 'a stream'))}"


def _where(in_: PlaceName) -> dict[str, Any]:
    return {"in": reference_to(in_)}


class Streams(generated.Streams):
    def append(
        self,
        name: str,
        type: str,
        body: Any,
        *,
        in_: PlaceName = SELF,
        idempotency_key: str | None = None,
        expected: int | None = None,
    ) -> Message:
        check_body(body)
        new = {"type": type, "body": body, "idempotency_key": idempotency_key, "expected": expected}
        return self._call(Message, "POST", _stream(name), new, **_where(in_))

    def append_batch(
        self,
        name: str,
        items: Sequence[NewEvent],
        *,
        in_: PlaceName = SELF,
        idempotency_key: str | None = None,
        expected: int | None = None,
    ) -> list[Message]:
        new = {
            "items": checked(NewEvent, items),
            "idempotency_key": idempotency_key,
            "expected": expected,
        }
        return self._call(Sent, "POST", _stream(name), new, **_where(in_)).items

    def erase(self, name: str, id: str) -> Message:
        return self._call(Message, "DELETE", f"{_stream(name)}/{segment(id)}")

    def read(
        self,
        name: str,
        *,
        in_: PlaceName = SELF,
        type: str | None = None,
        order: Order = "asc",
        after: str | None = None,
        limit: int | None = None,
        wait: float = 0,
    ) -> Events:
        query = {"type": type, "order": order, "after": after, "limit": limit, "wait": wait}
        return self._call(Events, "GET", _stream(name), **query, **_where(in_))

    def follow(
        self, name: str, *, in_: PlaceName = SELF, type: str | None = None, after: str | None = None
    ) -> Iterator[Message]:
        while True:
            page = self.read(
                name, in_=in_, type=type, after=after, limit=MAX_LIMIT, wait=FOLLOW_SECONDS
            )
            yield from (event for event in page.items if not event.void)
            after = page.cursor

    def list(
        self, *, in_: PlaceName = SELF, after: str | None = None, limit: int | None = None
    ) -> Page[StreamInfo]:
        return self._call(
            Page[StreamInfo], "GET", "/streams", after=after, limit=limit, **_where(in_)
        )
