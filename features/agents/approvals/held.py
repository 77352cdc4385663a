"""Putting before the owner the messages that the policy says to ask about."""

from contextlib import suppress
from dataclasses import dataclass
from itertools import islice

from ....base.errors import Forbidden
from ....store import Channel, Snapshot, Store, Topic
from ...chat.messages import Inbox, IncomingMessages, Messages, release
from ...contract import Service, provides, reacts_to
from ...core.contacts import CONTACTS, Contacts
from ...core.delivery import CHAT_STREAM
from ...core.policy import Action, Verdict, verdict
from .approvals import MAX_PENDING, Approvals
from .queue import APPROVALS, ApprovalEntry, Decided, Proposed


@dataclass(eq=False)
class HeldMessages(Service):
    """Asks about each held message, and lets it into the inbox once it is approved."""

    _store: Store
    _contacts: Contacts
    _messages: Messages
    _approvals: Approvals

    def __post_init__(self) -> None:
        self._asking: set[str] = set()  # the peers whose messages were held at the last review

    @provides(IncomingMessages.is_refused)
    def _is_refused(self, snapshot: Snapshot, id: bytes) -> bool:
        entry = self._approvals.table(snapshot).about(id.hex())
        return entry is not None and entry.state == "refused"

    @provides(Approvals.perform, "message")
    async def _release(self, asked: Proposed, _: Decided, __: str) -> str:
        await self._store.write(release(self._store.me, asked.subject))
        return asked.subject

    @reacts_to(CHAT_STREAM, CONTACTS, APPROVALS)
    async def _review(self, topics: set[Topic] | None) -> None:
        people, own = self._contacts.people, Channel.own(self._store.me).id
        everyone = topics is None or any(
            t.channel == own and t.stream != CHAT_STREAM for t in topics
        )
        for peer in people.peers_in(None if everyone else topics):
            asks = verdict(people.record(peer), Action.MESSAGE) is Verdict.ASK
            if asks or peer in self._asking or (topics is None and peer in people.records):
                await self._review_of(peer, asks)

    def _is_needless(self, snapshot: Snapshot, entry: ApprovalEntry, asks: bool) -> bool:
        if (asked := self._approvals.table(snapshot).asked(entry)).kind != "message":
            return False
        # Another device may have asked about a message that has yet to come here.
        message = snapshot.timeline.get(bytes.fromhex(asked.subject))
        return message is not None and (message.erased or not asks)

    async def _review_of(self, peer: str, asks: bool) -> None:
        (self._asking.add if asks else self._asking.discard)(peer)
        with self._store.read() as snapshot:
            inbox, table = Inbox(snapshot, self._store.me), self._approvals.table(snapshot)
            held = islice(inbox.waiting(peer), MAX_PENDING if asks else 0)
            requests = self._messages.aim.by_key  # which are asked about as calls
            ids = [event.id.hex() for event in held if event.type not in requests]
            new = [id for id in reversed(ids) if not table.about(id)]
            needless = [e for e in table.open_of(peer) if self._is_needless(snapshot, e, asks)]
        await self._store.write(*(post for e in needless for post in self._approvals.closing(e)))
        with suppress(Forbidden):
            for id in new:
                reason = "their messages wait for approval"
                await self._approvals.ask(
                    Proposed(kind="message", reason=reason, peer=peer, subject=id)
                )
