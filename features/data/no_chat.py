"""The one reply that each direct contact gets for as long as a home runs only the store."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from typing import NamedTuple

from ...base.errors import Conflict
from ...crypto import to_did
from ...store import Channel, Event, Post, Snapshot, Store, Topic
from ...store.database import u64
from ...store.projections import is_refolded, unrecorded_since
from ..contract import Feature, Service, Setup, reacts_to
from ..core.contacts import CONTACTS, Contacts, Trust
from ..core.delivery import ACK, CHAT_STREAM, QUIET
from ..core.policy import Action, allows

# Every reply begins so, which is how a store knows not to answer another store.
_OPENING = "Automatic reply: this node runs only the Kithmesh store, which does not read chat."
_KEPT = f"{_OPENING} Your message is kept, and will be seen when the whole node runs"
ALONE = f"{_KEPT}."
AMONG_OTHERS = f"{_KEPT}, or sooner if another device of its owner reads chat."

_RECORDS = "no chat"
# How many of a conversation's latest events are looked at.
_RECENT = 200


class _Period(NamedTuple):
    """The time for which the home has been only a store, across restarts."""

    after: int  # the last arrival before it
    began_ms: int


def _is_automatic(event: Event) -> bool:
    return event.type == "chat" and _OPENING.encode() in event.content


@dataclass(eq=False)
class NoChatReplies(Service):
    """Answers with an ordinary chat message, which every release shows. It is never an ack."""

    store: Store
    contacts: Contacts

    @reacts_to(CHAT_STREAM, CONTACTS)
    async def _reply(self, topics: set[Topic] | None) -> None:
        store, people = self.store, self.contacts.people
        if self.contacts.is_this_device_revoked:
            return
        if (period := await self._period()) is None:
            return
        # A guest's first message may come before the guest is a contact.
        everyone = any(topic.stream == CONTACTS for topic in topics or ())
        peers = [
            peer
            for peer in people.peers_in(None if everyone else topics)
            if peer != store.me
            and people.trust(peer) is Trust.DIRECT
            and allows(people.record(peer), Action.MESSAGE)
        ]
        with store.read() as snapshot:
            due = [post for peer in peers if (post := self._reply_to(snapshot, peer, period))]
        for post in due:
            # Its idempotency key names the period, so a second reply to one peer is refused.
            with suppress(Conflict):
                await store.write(post)

    async def _period(self) -> _Period | None:
        with self.store.read() as snapshot:
            if (after := unrecorded_since(snapshot)) is None:
                return None
            # A restored home is a new device, whose period begins anew.
            key = self.store.logs.own + u64(after)
            began = snapshot.records(_RECORDS).number(key)
        if not began:
            began = max(1, self.store.now_ns() // 1_000_000)
            await self.store.engine.edit(lambda now: now.records(_RECORDS).put(key, u64(began)))
        return _Period(after, began)

    def _reply_to(self, snapshot: Snapshot, peer: str, period: _Period) -> Post | None:
        me, channel = self.store.me, Channel.between(self.store.me, peer)
        said = (e for e in _recent(snapshot, channel) if e.author == peer and e.type not in QUIET)
        message = next((e for e in said if not (e.erased or _is_automatic(e))), None)
        if not message or snapshot.timeline.first_arrival(message.id) <= period.after:
            return None
        # A new device is sent the owner's old conversations, and lost views take them in again.
        has_had_others = len(snapshot.directory.certificates(me)) > 1
        if (has_had_others and message.sent_at < period.began_ms) or is_refolded(snapshot, message):
            return None
        devices = (each.device for each in snapshot.directory.devices(me))
        others = {log for log in devices if not self.store.is_here(to_did(log))}
        # A restored home's original may be gone for good, so its acks show nothing.
        if _reads_chat(snapshot, channel, others - {*self.store.former}):
            return None
        body, key = {"text": AMONG_OTHERS if others else ALONE}, f"no chat\0{period.after}"
        return Post(channel, CHAT_STREAM, "chat", body, message.id, True, key)


def _recent(snapshot: Snapshot, channel: Channel) -> Iterator[Event]:
    return islice(snapshot.timeline.scan(Topic(channel.id, CHAT_STREAM), reverse=True), _RECENT)


def _reads_chat(snapshot: Snapshot, channel: Channel, devices: set[bytes]) -> bool:
    """Whether these devices last acknowledged a message here, as against replying as a store."""
    theirs = (e for e in _recent(snapshot, channel) if e.log in devices) if devices else ()
    last = next((e for e in theirs if e.type == ACK or _is_automatic(e)), None)
    return last is not None and last.type == ACK


class NoChat(Service):
    """Holds the replying service only where chat is not loaded, so a whole node runs none of it."""

    def __init__(self, store: Store, setup: Setup, contacts: Contacts) -> None:
        self._replies = None if "chat" in setup.groups else NoChatReplies(store, contacts)


FEATURE = Feature("no_chat", services=[NoChat])
