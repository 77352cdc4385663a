"""Sending, finding and erasing messages."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from ....base.errors import Invalid, KithError, TooLarge
from ....store import Event, Kind, Post, Snapshot, Store
from ....store.void import VoidEvent
from ...contract import AGENT, OWNER, Json, RetryKey, Service, all_of, find, multiport, operation
from ...core.delivery import (
    CHAT_STREAM,
    DIRECTLY,
    Deliveries,
    Message,
    Presented,
    Routing,
    current_task,
    is_message,
    item_key,
    no_message,
)
from ...core.files import FileName, Files
from ...core.places import Place, PlaceName, Places
from .values import Outgoing

MAX_BATCH = 10_000


@dataclass(eq=False)
class Messages(Service):
    """Messages with peers, in rooms and to oneself."""

    part = "messages"

    store: Store
    places: Places
    files: Files
    deliveries: Deliveries

    @multiport
    def aim(self, snapshot: Snapshot, peer: str, agent: str | None, body: Any, /) -> str | None:
        """The device that is to act on a request. Keyed by the type of the request."""

    @operation("POST /messages", OWNER | AGENT, id="send", body=Outgoing)
    async def send(
        self,
        to: PlaceName,
        type: str,
        body: Json,
        *,
        in_reply_to: str | None = None,
        idempotency_key: RetryKey = None,
        attachments: Sequence[FileName] = (),
    ) -> Message:
        """Send a message of any type. This works offline, and returns once it is on disk."""
        where = self.places.addressed(to, writing=True)
        fields = type, body, in_reply_to, idempotency_key, attachments
        with self.store.read() as snapshot:
            post = self._post(snapshot, *where, *fields)
        return (await self.deliveries.write(post))[0]

    def draft(self, item: Outgoing, by: Routing = DIRECTLY) -> Post:
        """A message to write later, for a feature that commits it with events of its own."""
        where = self.places.addressed(item.to, writing=True)
        fields = item.type, item.body, item.in_reply_to, item.idempotency_key, item.attachments
        with self.store.read() as snapshot:
            return self._post(snapshot, *where, *fields, by)

    @operation()
    async def send_batch(
        self, items: Sequence[Outgoing], *, idempotency_key: str | None = None
    ) -> Presented:
        """Send many messages in one commit: all or none.

        An item with no idempotency key gets one made of the batch's key and its own index.
        """
        if len(items) > MAX_BATCH:
            raise TooLarge(f"a batch holds at most {MAX_BATCH:,} messages: split it")
        places: dict[str, tuple[Place, str | None]] = {}
        posts: list[Post] = []
        with self.store.read() as snapshot:
            for index, item in enumerate(all_of(Outgoing, items)):
                key = item_key(item.idempotency_key, idempotency_key, index)
                try:
                    if item.to not in places:
                        places[item.to] = self.places.addressed(item.to, writing=True)
                    fields = item.type, item.body, item.in_reply_to, key, item.attachments
                    posts.append(self._post(snapshot, *places[item.to], *fields))
                except KithError as error:
                    raise error.in_item(index) from None
        return await self.deliveries.write(*posts, batch=True)

    def _post(
        self,
        snapshot: Snapshot,
        place: Place,
        agent: str | None,
        type: str,
        body: Any,
        reply: str | None,
        key: str | None,
        files: Sequence[FileName],
        by: Routing = DIRECTLY,
    ) -> Post:
        parent = None if reply is None else self.deliveries.find(snapshot, reply)
        aim = self.aim.by_key.get(type)
        if isinstance(parent, VoidEvent):
            raise Invalid("that message is void, so others may not see it: send yours as a new one")
        # A request may be a subtask of one in another conversation.
        is_subtask = aim and parent and parent.type in self.aim.by_key
        if parent and parent.channel != place.chat.id and not is_subtask:
            raise Invalid("that message is in another conversation: reply to it there")
        if (doing := current_task.get()) and (cause := find(snapshot, doing, is_message)):
            by = by._replace(hops=max(by.hops, Routing.of(cause).hops + 1))
        if aim and place.chat.id[0] != Kind.CHAT:
            hops = Routing.of(parent).hops + 1 if parent and is_subtask else 0
            by = by._replace(hops=max(by.hops, hops), device=aim(snapshot, place.id, agent, body))
        if agent:
            by, key = by._replace(to=agent), key and f"{key}\0{agent}"
        attachments = self.files.attachments(files) if files else ()
        fields = type, body, parent and parent.id, True, key or None, attachments
        return Post(place.chat, CHAT_STREAM, *fields, None if by is DIRECTLY else by.label)

    @operation("DELETE /messages/{id}", OWNER, id="erase")
    async def erase(self, id: str) -> Message:
        """Erase a message or a stream's event of one's own, here and at the peers."""
        return await self.deliveries.erase(id)

    def event(self, id: str) -> Event:
        """The event of a message that is not void, and so may be acted on."""
        with self.store.read() as snapshot:
            if found := find(snapshot, id, is_message):
                return found
        raise no_message(id)

    @operation("GET /messages/{id}", OWNER | AGENT, id="get_message")
    def get(self, id: str) -> Message:
        """One message, by its id or the first eight or more digits of that."""
        return self.deliveries.get(id)
