"""Which agent, if any, an event is for.

Mail is a peer's message that is addressed to the agent, replies to one of its own, or is ordinary
chat that its owner sends its way; and a task that it is to do. Nothing else wakes an agent.
"""

from collections.abc import Sequence
from dataclasses import dataclass

from ....store import Event, Kind, Snapshot, Store
from ....store.channels import Newcomers
from ....store.database import u64
from ....store.projections import is_refolded
from ...chat.messages import IncomingMessages
from ...contract import Service, provides
from ...core.contacts import record_in
from ...core.delivery import CHAT_STREAM, UPDATED, Routing
from ...core.policy import Action, Incoming, Verdict, decide
from ..tasks import INPUT, TYPES, TaskTable, fields_of
from .mail import box_name, enqueue
from .roster import AgentStates, Roster
from .values import Agent


@dataclass(eq=False)
class MailSorter(Service):
    """Puts what arrives into mailboxes, in the same transaction."""

    _store: Store
    _roster: Roster

    @provides(IncomingMessages.on_reached)
    def record(
        self, snapshot: Snapshot, arrived: Sequence[Newcomers], reached: list[tuple[bytes, bytes]]
    ) -> None:
        steps = [
            (u64(number), id)
            for first, topic, _, ids, types in arrived
            if topic.stream == CHAT_STREAM and (UPDATED in types or INPUT in types)
            for number, (id, type) in enumerate(zip(ids, types, strict=True), first)
            if type in (UPDATED, INPUT)
        ]
        if not (steps or reached):
            return
        states = self._roster.within(snapshot)
        if not any(self._collects_for(agent.device) for agent in states.active):
            return
        keys = {id: key for key, id in sorted({*reached, *steps})}
        for event in snapshot.timeline.many(keys):
            # Views that were lost are folded again from old events, which are no news.
            if event.erased or is_refolded(snapshot, event):
                continue
            mail = _mail_in(snapshot, self._store.me, event)
            agent = mail and recipient(snapshot, states, self._store.me, mail)
            if agent and mail and self._collects_for(agent.device):
                enqueue(snapshot, box_name(agent, mail.author), keys[event.id], mail.id)

    def _collects_for(self, device: str) -> bool:
        """Also in a restored home, whose agents find their mail once it has taken over."""
        return self._store.is_here(device) or self._store.stands_by_for(device)


def _mail_in(snapshot: Snapshot, me: str, event: Event) -> Event | None:
    """A task becomes mail when this node says so, and not when it comes."""
    if event.type == UPDATED and event.author == me and fields_of(event).get("agent"):
        return snapshot.timeline.get(event.reply_to or b"")
    return event if event.type == INPUT or event.type not in TYPES else None


def _doer(snapshot: Snapshot, me: str, event: Event) -> str | None:
    id = event.reply_to if event.type == INPUT else event.id
    entry = TaskTable(snapshot, event.channel).entry(id or b"")
    # For a task that was given from here, that is the name of a peer's agent.
    if not entry or (entry.asker == me and event.channel[0] != Kind.SELF):
        return None
    return entry.agent if event.type != INPUT or entry.answer == event.id.hex() else None


def recipient(snapshot: Snapshot, states: AgentStates, me: str, event: Event) -> Agent | None:
    if event.type in TYPES:
        return states.called(_doer(snapshot, me, event))
    routing, agent = Routing.of(event), None
    parent = snapshot.timeline.get(event.reply_to) if event.reply_to else None
    writer = routing.sender if event.author == me else None
    if parent and (parent.author, parent.channel) == (me, event.channel) and not writer:
        asker = Routing.of(parent).sender
        agent = states.called(asker) if routing.to in (None, asker) else None
    if not agent and (routing.to or event.type == "chat"):
        agent = states.taking(event.author, me, routing.to)
    return agent if agent and agent.name != writer else None


def may_be_given(snapshot: Snapshot, me: str, event: Event) -> bool:
    """Whether the policy still allows a message that has already reached the owner."""
    peer = record_in(snapshot, me, event.author)
    incoming = Incoming(
        Action.CALL if event.type in TYPES else Action.MESSAGE,
        peer.trust,
        peer.rules,
        signed=not snapshot.directory.is_revoked(event.author, event.log),
        tool=Routing.of(event).to if event.type in TYPES else None,
        approved=True,
        hops=Routing.of(event).hops,
    )
    return not event.erased and decide(incoming).verdict is Verdict.ALLOW
