"""Sending, erasing and marking messages."""

from collections.abc import Sequence
from typing import Any

from ...base.errors import Forbidden, Invalid, KithError, TooLarge
from ...store import Channel, Erasure, Event, Kind, Post, Snapshot, Store
from ...store.channels import Arrival
from ..contacts import Contacts, Trust, awaits_decision
from ..files import FileName, Files
from ..news import News
from ..pages import Value, all_of
from ..places import PlaceName, Places
from .conversations import STREAM, Conversations, Marks
from .delivery import Acknowledger
from .inbox import Inbox, is_message
from .presenting import Presented
from .reads import Reads
from .values import ACK, PRESENCE, Delivery, Message, Outgoing

MAX_BATCH = 10_000


def item_key(own: str | None, batch: str | None, index: int) -> str | None:
    """The idempotency key of one item of a batch."""
    return own or (f"{batch}\0{index}" if batch else None)


class Messages(Reads):
    def __init__(
        self, store: Store, contacts: Contacts, places: Places, files: Files, news: News
    ) -> None:
        super().__init__(store, contacts, places, news)
        self._files = files
        store.engine.projections += [Conversations(), Marks()]
        store.engine.recorders.append(lambda now, arrived: Inbox(now, store.me).record(arrived))
        Acknowledger(store, contacts)
        news.describers[STREAM] = self._describe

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
        with self._store.read() as snapshot:
            post = self._post(
                snapshot,
                self._places.get(to, writing=True).chat,
                type,
                body,
                in_reply_to,
                idempotency_key,
                attachments,
            )
        return (await self._write(post))[0]

    async def send_batch(
        self, items: Sequence[Outgoing], *, idempotency_key: str | None = None
    ) -> Presented:
        """All in one commit, or none. The batch's key, with its index, is each item's default."""
        if len(items) > MAX_BATCH:
            raise TooLarge(f"a batch holds at most {MAX_BATCH:,} messages: split it")
        channels: dict[str, Channel] = {}
        posts: list[Post] = []
        with self._store.read() as snapshot:
            for index, item in enumerate(all_of(Outgoing, items)):
                key = item_key(item.idempotency_key, idempotency_key, index)
                try:
                    if item.to not in channels:
                        channels[item.to] = self._places.get(item.to, writing=True).chat
                    channel = channels[item.to]
                    posts.append(
                        self._post(
                            snapshot,
                            channel,
                            item.type,
                            item.body,
                            item.in_reply_to,
                            key,
                            item.attachments,
                        )
                    )
                except KithError as error:
                    raise error.in_item(index) from None
        return await self._write(*posts, batch=True)

    def _post(
        self,
        snapshot: Snapshot,
        channel: Channel,
        type: str,
        body: Any,
        reply: str | None,
        key: str | None,
        files: Sequence[FileName],
    ) -> Post:
        parent = None if reply is None else self._find(snapshot, reply)
        if parent and parent.channel != channel.id:
            raise Invalid("that message is in another conversation: reply to it there")
        attachments = self._files.attachments(files) if files else ()
        return Post(
            channel, STREAM, type, body, parent and parent.id, True, key or None, attachments
        )

    async def _write(self, *items: Post | Erasure, batch: bool = False) -> Presented:
        events = await self._store.write(*items, batch=batch)
        with self._store.read() as snapshot:
            return self.present_later(snapshot, events)

    async def erase(self, id: str) -> Message:
        """Take back a message or a stream's event of one's own, here and at the peers."""
        with self._store.read() as snapshot:
            event = self._find(snapshot, id, or_event=True)
        if event.author != self._me:
            raise Forbidden("only its author can erase a message: ask them to")
        if (event.stream, event.type) == (STREAM, ACK):
            raise Invalid("an ack cannot be taken back")
        if event.erased:
            return self.get(id)
        place = self._places.of(event.channel)
        assert place
        return (await self._write(Erasure(place.streams if event.stream else place.chat, event)))[0]

    async def mark_read(self, peer: PlaceName, *, up_to: str | None = None) -> int:
        """Mark a conversation as read, or its messages up to one. Returns how many stay unread."""
        place = self._places.get(peer)
        with self._store.read() as snapshot:
            last = None if up_to is None else self._find(snapshot, up_to)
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
        message = self.present(snapshot, [event])[0]
        if event.erased or event.type == PRESENCE:
            kind = "erased" if event.erased else PRESENCE
            return (kind, message) if self._places.heeds(event) else None
        inbox = Inbox(snapshot, self._me)
        if inbox.shows(arrival.number, event):
            return "sent" if ours else "message", message
        undecided = awaits_decision(snapshot, self._me, self._store.logs.own, event.author)
        if undecided or not inbox.holds(arrival.number, event):
            return None
        return "request", self._request(snapshot, event.author, [event])
