"""The methods of `Client.messages` that are not generated."""

import time
from collections.abc import Iterator, Sequence
from typing import Any

from ...base.errors import Paused
from ...ext import check_body
from ...features.chat.messages import Conversation, Outgoing, ReplyTree, Request, Unread
from ...features.contract import Order, Page, reference_to
from ...features.core.delivery import Message, Sent
from ...features.core.files import FileName
from ...features.core.places import PlaceName
from ..generated.client import messages as generated
from .transport import FOLLOW_SECONDS, checked, segment

_PAUSED_SECONDS = 1


class Messages(generated.Messages):
    def send(
        self,
        to: PlaceName,
        type: str,
        body: Any,
        *,
        in_reply_to: str | None = None,
        idempotency_key: str | None = None,
        attachments: Sequence[FileName] = (),
    ) -> Message:
        check_body(body)
        new = {"to": reference_to(to), "type": type, "body": body, "attachments": attachments}
        options = {"in_reply_to": in_reply_to, "idempotency_key": idempotency_key}
        return self._call(Message, "POST", "/messages", new | options)

    def send_batch(
        self, items: Sequence[Outgoing], *, idempotency_key: str | None = None
    ) -> list[Message]:
        batch = {"items": checked(Outgoing, items), "idempotency_key": idempotency_key}
        return self._call(Sent, "POST", "/messages/batch", batch).items

    def get(self, id: str) -> Message:
        return self._call(Message, "GET", f"/messages/{segment(id)}")

    def erase(self, id: str) -> Message:
        return self._call(Message, "DELETE", f"/messages/{segment(id)}")

    def mark_read(self, peer: PlaceName, *, up_to: str | None = None) -> int:
        path = f"/conversations/{segment(reference_to(peer))}/read"
        return self._call(Unread, "POST", path, {"up_to": up_to}).unread

    def conversation(
        self,
        peer: PlaceName,
        *,
        order: Order = "asc",
        unread: bool = False,
        after: str | None = None,
        limit: int | None = None,
    ) -> Page[Message]:
        path = f"/conversations/{segment(reference_to(peer))}/messages"
        return self._call(
            Page[Message], "GET", path, order=order, unread=unread, after=after, limit=limit
        )

    def conversations(
        self, *, after: str | None = None, limit: int | None = None
    ) -> Page[Conversation]:
        return self._call(Page[Conversation], "GET", "/conversations", after=after, limit=limit)

    def recent(self, *, after: str | None = None, limit: int | None = None) -> Page[Message]:
        return self._call(Page[Message], "GET", "/messages", after=after, limit=limit)

    def thread(self, id: str, *, after: str | None = None, limit: int | None = None) -> ReplyTree:
        return self._call(ReplyTree, "GET", f"/threads/{segment(id)}", after=after, limit=limit)

    def void(
        self, peer: PlaceName | None = None, *, after: str | None = None, limit: int | None = None
    ) -> Page[Message]:
        name = None if peer is None else reference_to(peer)
        return self._call(Page[Message], "GET", "/void", peer=name, after=after, limit=limit)

    def requests(self, *, after: str | None = None, limit: int | None = None) -> Page[Request]:
        return self._call(Page[Request], "GET", "/requests", after=after, limit=limit)

    def search(
        self,
        query: str,
        *,
        peer: PlaceName | None = None,
        after: str | None = None,
        limit: int | None = None,
    ) -> Page[Message]:
        name = None if peer is None else reference_to(peer)
        return self._call(
            Page[Message], "GET", "/search", q=query, peer=name, after=after, limit=limit
        )

    def inbox(
        self, *, after: str | None = None, limit: int | None = None, wait: float = 0
    ) -> Page[Message]:
        return self._call(Page[Message], "GET", "/inbox", after=after, limit=limit, wait=wait)

    def follow(self, after: str | None = None) -> Iterator[Message]:
        """The inbox as it grows, by default from when this client was made. It outwaits a pause."""
        after = self._opened if after is None else after
        while True:
            try:
                page = self.inbox(after=after, wait=FOLLOW_SECONDS)
            except Paused:
                time.sleep(_PAUSED_SECONDS)
                continue
            yield from page.items
            after = page.next
