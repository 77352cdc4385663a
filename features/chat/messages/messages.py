"""Sending, erasing and marking messages."""

from collections.abc import Sequence
from typing import Any

from ....base.errors import Invalid, KithError, TooLarge
from ....store import Event, Kind, Post, Snapshot, Store
from ....store.channels import Arrival, Newcomers
from ....store.void import VoidEvent
from ...contract import Service, Value, all_of, find, multiport, port
from ...core.contacts import Contacts, Trust, awaits_decision
from ...core.delivery import (
    ACK,
    CHAT_STREAM,
    DIRECTLY,
    PRESENCE,
    QUIET,
    Deliveries,
    Message,
    Presented,
    Routing,
    current_task,
    is_message,
    item_key,
)
from ...core.files import FileName, Files
from ...core.news import News
from ...core.places import Place, PlaceName, Places
from .conversations import Conversations, Marks
from .inbox import RELEASED, Inbox, Rows
from .reads import Reads
from .values import Delivery, Outgoing

MAX_BATCH = 10_000


class Messages(Reads, Service):
    part = "messages"

    def __init__(
        self,
        store: Store,
        contacts: Contacts,
        places: Places,
        files: Files,
        news: News,
        deliveries: Deliveries,
    ) -> None:
        super().__init__(store, contacts, places, news, deliveries)
        self._files = files
        store.engine.projections += [Conversations(), Marks(), RELEASED]
        store.engine.recorders.append(self._record)
        news.describers[CHAT_STREAM] = self._describe

    @multiport
    def on_reached(self, snapshot: Snapshot, arrived: Sequence[Newcomers], rows: Rows, /) -> None:
        """A recorder that is also given the messages that have reached the owner."""

    @multiport
    def aim(self, snapshot: Snapshot, peer: str, agent: str | None, body: Any, /) -> str | None:
        """The device that is to act on a request. Keyed by the type of the request."""

    @port
    def is_refused(self, snapshot: Snapshot, id: bytes, /) -> bool:
        """Whether the owner refused a message, which then stays out when its author is accepted."""
        return False

    def _record(self, snapshot: Snapshot, arrived: Sequence[Newcomers]) -> None:
        reached = Inbox(snapshot, self._me).record(arrived, self.is_refused)
        self.on_reached(snapshot, arrived, reached)

    async def send(
        self,
        to: PlaceName,
        type: str,
        body: Any,
        *,
        in_reply_to: str | None = None,
        idempotency_key: str | None = None,
        attachments: Sequence[FileName] = (),
    ) -> Message:
        """Succeeds offline. Returns once the message is on disk and in every view."""
        where = self._places.addressed(to, writing=True)
        with self._store.read() as snapshot:
            post = self._post(
                snapshot, *where, type, body, in_reply_to, idempotency_key, attachments
            )
        return (await self._deliveries.write(post))[0]

    def draft(self, item: Outgoing, by: Routing = DIRECTLY) -> Post:
        """For a feature that writes a message in one commit with events of its own."""
        where = self._places.addressed(item.to, writing=True)
        fields = item.type, item.body, item.in_reply_to, item.idempotency_key, item.attachments
        with self._store.read() as snapshot:
            return self._post(snapshot, *where, *fields, by)

    async def send_batch(
        self, items: Sequence[Outgoing], *, idempotency_key: str | None = None
    ) -> Presented:
        """All in one commit, or none. The batch's key, with its index, is each item's default."""
        if len(items) > MAX_BATCH:
            raise TooLarge(f"a batch holds at most {MAX_BATCH:,} messages: split it")
        places: dict[str, tuple[Place, str | None]] = {}
        posts: list[Post] = []
        with self._store.read() as snapshot:
            for index, item in enumerate(all_of(Outgoing, items)):
                key = item_key(item.idempotency_key, idempotency_key, index)
                try:
                    if item.to not in places:
                        places[item.to] = self._places.addressed(item.to, writing=True)
                    posts.append(
                        self._post(
                            snapshot,
                            *places[item.to],
                            item.type,
                            item.body,
                            item.in_reply_to,
                            key,
                            item.attachments,
                        )
                    )
                except KithError as error:
                    raise error.in_item(index) from None
        return await self._deliveries.write(*posts, batch=True)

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
        parent, aim = (
            None if reply is None else self._deliveries.find(snapshot, reply),
            self.aim.by_key.get(type),
        )
        if isinstance(parent, VoidEvent):
            raise Invalid("that message is void, so others may not see it: send yours as a new one")
        # A request may be a subtask of one in another conversation.
        if (
            parent
            and parent.channel != place.chat.id
            and not (aim and parent.type in self.aim.by_key)
        ):
            raise Invalid("that message is in another conversation: reply to it there")
        if (doing := current_task.get()) and (cause := find(snapshot, doing, is_message)):
            by = by._replace(hops=max(by.hops, Routing.of(cause).hops + 1))
        if aim and place.chat.id[0] != Kind.CHAT:
            hops = Routing.of(parent).hops + 1 if parent and parent.type in self.aim.by_key else 0
            by = by._replace(hops=max(by.hops, hops), device=aim(snapshot, place.id, agent, body))
        if agent:
            by, key = by._replace(to=agent), key and f"{key}\0{agent}"
        attachments = self._files.attachments(files) if files else ()
        fields = type, body, parent and parent.id, True, key or None, attachments
        return Post(place.chat, CHAT_STREAM, *fields, None if by is DIRECTLY else by.label)

    async def erase(self, id: str) -> Message:
        """Take back a message or a stream's event of one's own, here and at the peers."""
        return await self._deliveries.erase(id)

    async def mark_read(self, peer: PlaceName, *, up_to: str | None = None) -> int:
        """Mark a conversation as read, or its messages up to one. Returns how many stay unread."""
        place = self._places.get(peer)
        with self._store.read() as snapshot:
            last = None if up_to is None else self._deliveries.find(snapshot, up_to)
            if last and last.channel != place.chat.id:
                raise Invalid("that message is in another conversation")
            posts = self._reader(snapshot, place).marking(last.place if last else None)
        await self._store.write(*posts)
        with self._store.read() as snapshot:
            return self._reader(snapshot, place).unread_count()

    def _describe(
        self, snapshot: Snapshot, arrival: Arrival, event: Event
    ) -> tuple[str, Value] | None:
        trust = self._contacts.people.trust(event.author)
        if not is_message(event) or event.erased != arrival.gone or trust is Trust.BLOCKED:
            return None
        ours = event.author == self._me
        if event.type == ACK:
            if ours or not event.reply_to or event.channel[0] == Kind.CHAT:
                return None
            return "delivered", Delivery(id=event.reply_to.hex(), to=event.author)
        message = self._deliveries.present(snapshot, [event])[0]
        if event.type in QUIET - {PRESENCE}:
            return ("progress", message) if self._places.heeds(event) else None
        if event.erased:
            return "erased", message  # a stranger's too, whose words may show as a request
        if event.type == PRESENCE:
            return (PRESENCE, message) if self._places.heeds(event) else None
        inbox = Inbox(snapshot, self._me)
        if inbox.shows(arrival.number, event):
            return "sent" if ours else "message", message
        is_back = arrival.number != snapshot.timeline.first_arrival(event.id)
        if is_back and self._places.heeds(event):
            return "restored", message
        undecided = awaits_decision(snapshot, self._me, self._store.logs.own, event.author)
        if undecided or trust is Trust.DIRECT or not inbox.holds(arrival.number, event):
            return None
        return "request", self._request(snapshot, event.author, [event])
