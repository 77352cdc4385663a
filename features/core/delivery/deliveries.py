"""Finding, showing and erasing messages and programs' events, each with how far it has got."""

from collections import UserList
from collections.abc import Container, Iterable
from functools import cached_property
from itertools import groupby
from operator import attrgetter
from typing import Any

from ....base.errors import Forbidden, Invalid, NotFound
from ....ext import body_in
from ....store import Channel, Erasure, Event, Post, Snapshot, Store
from ....store.channels import is_room, time_of
from ....store.void import VoidEvent
from ...contract import Service, find, port
from ...contract.pages import unchecked
from ..files import shown
from ..places import Places
from ..rooms import Rooms
from .kinds import CHAT_KINDS, CHAT_STREAM, QUIET, is_app_event, is_message
from .receipts import received
from .routing import DIRECTLY, Routing
from .values import PRESENCE, Message

_SOURCE = attrgetter("channel", "author")


def no_message(id: str) -> NotFound:
    return NotFound(f"no message has the id {id[:70]!r}: see `kith list`")


class Presented(UserList[Message]):
    """A list of messages that are made when it is first looked into.

    Making them takes as long as writing them, and whoever sends ten thousand seldom looks.
    """

    def __init__(self, messages: Iterable[Message] | None = None) -> None:
        self.events: list[Event] = []
        self.recipients: list[str] = []
        self.states: list[str] = []
        if messages is not None:
            self.data = list(messages)  # pyright: ignore[reportIncompatibleVariableOverride]

    @cached_property
    def data(self) -> list[Message]:  # pyright: ignore[reportIncompatibleVariableOverride]
        return _messages(self.events, self.recipients, self.states)

    def __copy__(self) -> "Presented":
        return Presented(self.data)


def _messages(events: list[Event], recipients: list[str], states: list[str]) -> list[Message]:
    rows: list[dict[str, Any]] = []
    last, time = None, None
    for event, to, state in zip(events, recipients, states, strict=True):
        id, _, author, _, _, erased, _, sent_at, type_, stream, reply_to, agent, content = event
        if sent_at != last:
            last, time = sent_at, time_of(sent_at)
        routing = Routing.of(event) if agent else DIRECTLY
        rows.append(
            {
                "id": id.hex(),
                "author": author,
                "to": to,
                "type": type_,
                "body": None if erased else body_in(content),
                "in_reply_to": reply_to and reply_to.hex(),
                "sent_at": time,
                "state": state,
                "erased": erased,
                "attachments": [*map(shown, files)] if (files := event.attachments) else [],
                "stream": stream or None,
                "agent": routing.sender,
                "to_agent": routing.to,
                "void": type(event) is VoidEvent,
            }
        )
    return unchecked(Message, rows)


class Deliveries(Service):
    """Turns events into `Message` values, which say whether they have reached their recipient."""

    def __init__(self, store: Store, places: Places, rooms: Rooms) -> None:
        self._store, self._places, self._rooms, self._me = store, places, rooms, store.me
        self._own = Channel.own(store.me).id

    @port
    def held(self, snapshot: Snapshot, events: list[Event], /) -> set[bytes]:
        """Of own events of one channel, the ids of those that a mailbox has."""
        return set()

    @port
    def acknowledged(self, snapshot: Snapshot, channel: bytes, log: bytes, /) -> bytes:
        """The place up to which the other side has acknowledged a log's messages."""
        return b""

    def check_shown(self, channels: Container[bytes] | None = None) -> None:
        """Raise if damage hides messages of these channels, by default of any."""
        self._store.check_shown(
            lambda run: (
                run.channel[0] in CHAT_KINDS if channels is None else run.channel in channels
            )
        )

    def present(self, snapshot: Snapshot, events: Iterable[Event]) -> list[Message]:
        found = self.present_later(snapshot, events)
        return _messages(found.events, found.recipients, found.states)

    def present_later(self, snapshot: Snapshot, events: Iterable[Event]) -> Presented:
        """The events as messages that are made on first use, in the states of this snapshot."""
        found, me = Presented(), self._me
        for (channel, author), same in groupby(events, _SOURCE):
            alike, to = list(same), me
            if channel != self._own and (author == me or is_room(channel)):
                to = place.id if (place := self._places.of(channel)) else ""
            found.events += alike
            found.recipients += [to] * len(alike)
            if author != me or to == me:
                found.states += ["delivered"] * len(alike)
            else:
                reached, held = self._have_reached(snapshot, alike, to), self.held(snapshot, alike)
                found.states += [
                    "delivered" if has else "held" if held and event.id in held else "queued"
                    for event, has in zip(alike, reached, strict=True)
                ]
        return found

    def _have_reached(self, snapshot: Snapshot, events: list[Event], to: str) -> list[bool]:
        def judge(some: list[Event]) -> list[bool]:
            if is_room(some[0].channel):
                return [*map(self._rooms.holders.have, some)]
            return self._are_acknowledged(snapshot, some, to)

        if not (forked := self._store.logs.forked) or forked.isdisjoint(e.log for e in events):
            return judge(events)
        # What a forked log held arrives as its heir's repost.
        return [any(judge(snapshot.timeline.copies(event))) for event in events]

    def _are_acknowledged(self, snapshot: Snapshot, events: list[Event], to: str) -> list[bool]:
        """Whether the peer has acknowledged each of these own events of one direct channel."""
        channel, logs = events[0].channel, {event.log for event in events}
        acked = {log: self.acknowledged(snapshot, channel, log) for log in logs}
        clocks = {log: received(snapshot, channel, to, log) for log in logs}
        return [
            e.clock <= clocks[e.log] if e.stream else e.clock.to_bytes(8) + e.id <= acked[e.log]
            for e in events
        ]

    def find(self, snapshot: Snapshot, id: str, *, or_event: bool = False) -> Event:
        def fits(event: Event) -> bool:
            return is_message(event) or (or_event and is_app_event(event))

        # The void ones are gone through only if need be.
        found = find(snapshot, id, fits) or find(snapshot, id, fits, self._store.void)
        if found is None:
            self.check_shown()
            raise no_message(id)
        return found

    def get(self, id: str) -> Message:
        with self._store.read() as snapshot:
            return self.present(snapshot, [self.find(snapshot, id, or_event=True)])[0]

    async def write(self, *items: Post | Erasure, batch: bool = False) -> Presented:
        events = await self._store.write(*items, batch=batch, may_be_void=True)
        with self._store.read() as snapshot:
            return self.present_later(snapshot, events)

    async def erase(self, id: str) -> Message:
        """Take back a message or a stream's event of one's own, here and at the peers."""
        with self._store.read() as snapshot:
            event = self.find(snapshot, id, or_event=True)
        if event.author != self._me:
            raise Forbidden("only its author can erase a message: ask them to")
        if event.stream == CHAT_STREAM and event.type in QUIET - {PRESENCE}:
            raise Invalid("an ack, or a task's progress, cannot be taken back")
        if event.erased:
            return self.get(id)
        place = self._places.of(event.channel)
        assert place
        (erased,) = await self.write(Erasure(place.streams if event.stream else place.chat, event))
        if not erased.erased:
            raise Forbidden("you were removed or revoked just before, so it is not erased")
        return erased
