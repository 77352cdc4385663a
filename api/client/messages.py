"""The methods of `Client.messages` that are not generated."""

import time
from collections.abc import Iterator, Sequence

from ...base.errors import Paused
from ...features.chat.messages import Outgoing, Unread
from ...features.contract import reference_to
from ...features.core.delivery import Message, Sent
from ...features.core.places import PlaceName
from ..generated.client import messages as generated
from .transport import FOLLOW_SECONDS, checked, segment

_PAUSED_SECONDS = 1


class Messages(generated.Messages):
    def send_batch(
        self, items: Sequence[Outgoing], *, idempotency_key: str | None = None
    ) -> list[Message]:
        """Send many messages in one commit: all or none."""
        batch = {"items": checked(Outgoing, items), "idempotency_key": idempotency_key}
        return self._call(Sent, "POST", "/messages/batch", batch).items

    def mark_read(self, peer: PlaceName, *, up_to: str | None = None) -> int:
        """Mark a conversation as read, or its messages up to one. Returns how many stay unread."""
        path = f"/conversations/{segment(reference_to(peer))}/read"
        return self._call(Unread, "POST", path, {"up_to": up_to}).unread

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
