"""The methods of `Client.messages` that are not generated."""

import time
from collections.abc import Iterator, Sequence

from ...base.errors import Paused
from ...features.chat.messages import Outgoing
from ...features.core.delivery import Message, Sent
from ..generated.client import messages as generated
from .transport import FOLLOW_SECONDS, checked

_PAUSED_SECONDS = 1


class Messages(generated.Messages):
    """Chat and other messages."""

    def send_batch(
        self, items: Sequence[Outgoing], *, idempotency_key: str | None = None
    ) -> list[Message]:
        """Send many messages in one commit: all or none."""
        batch = {"items": checked(Outgoing, items), "idempotency_key": idempotency_key}
        return self._call(Sent, "POST", "/messages/batch", batch).items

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
