"""What one token may read and write. Every route and tool of an agent goes through this.

An agent may obey whoever writes to it. So once a peer's mail has been given to a token, it reads
only what all such peers may read, and of names it learns not even whether they exist.
"""

import hashlib
import json
import re
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, NoReturn

from ....base.errors import Forbidden, Invalid, KithError, NeedsApproval, NotFound
from ....store import Event, Post, Snapshot, Store
from ....store.channels import Attachment, is_room
from ...chat.messages import MessageHistory, Messages, Search
from ...chat.presence import Presence
from ...contract import Service
from ...core.audit import AuditTrail
from ...core.contacts import SELF, Contacts, Trust, fold
from ...core.delivery import Deliveries
from ...core.files import Files
from ...core.identity import Identity
from ...core.places import Place, PlaceName, Places
from ...core.rooms import Rooms
from ...knowledge.asking import Knowledge
from ...knowledge.vault import Vault
from ..approvals import ApprovalEntry, ApprovalKind, Approvals, Proposed
from ..jobs import Jobs, Market
from ..tasks import REQUESTS, TYPES, TaskDispatcher, Tasks
from .mail import TokenMail
from .roster import Roster
from .trail import ReadConsent
from .values import ALL, AUTO, Agent

# How long an approved reading lasts.
_READING_SECONDS = 3600


@dataclass(eq=False)
class OwnerServices(Service):
    """The owner's own services, which check no agent's scope: callers ask `AgentPermissions`."""

    store: Store
    identity: Identity
    contacts: Contacts
    rooms: Rooms
    places: Places
    presence: Presence
    files: Files
    messages: Messages
    history: MessageHistory
    search: Search
    deliveries: Deliveries
    tasks: Tasks
    dispatcher: TaskDispatcher
    approvals: Approvals
    audit: AuditTrail
    vault: Vault
    knowledge: Knowledge
    jobs: Jobs
    market: Market


class AgentPermissions:
    """One token's scope, narrowed by the mail that it has been given."""

    def __init__(self, owner: OwnerServices, roster: Roster, box: str) -> None:
        self.owner, self.roster, self.me = owner, roster, owner.store.me
        self.box = TokenMail(owner.store, box)
        self.trail = self.box.trail

    @property
    def agent(self) -> Agent:
        """Raises unless it may act now."""
        return self.roster.acting(self.box.name.partition("/")[0])

    @property
    def instructions(self) -> str:
        return self.roster.instructions(self.agent)

    @property
    def now(self) -> float:
        return self.owner.store.now_ns() / 1e9

    @property
    def audience(self) -> set[str]:
        """The peers whose mail the token has been given, and whom it may thus be obeying."""
        return self.trail.audience - {self.me}

    def has_room(self) -> bool:
        """Whether the agent's hourly rate allows another write."""
        return self.trail.has_room(self.agent.rate, self.now)

    def spend(self) -> None:
        """Count one write of a kind that cannot wait for approval."""
        if not self.has_room():
            raise Forbidden("this agent is past its hourly rate: try later")
        self.trail.spent += 1

    def place(self, name: PlaceName) -> tuple[Place | None, str | None]:
        """The place, and the agent in PEER/AGENT. A confined token gets None for a wrong name."""
        if not self.audience or not isinstance(name, str):
            return self.owner.places.addressed(name)
        with suppress(KithError):
            place, agent = self.owner.places.addressed(name)
            # A prefix could be used to probe for other names.
            typed = fold(name.rpartition("/")[0] if agent else name)
            if typed in (SELF, fold(place.id), fold(place.label or "")):
                return place, agent
        return None, None

    def _names(self, place: Place, *marks: str) -> bool:
        peers, people = self.agent.peers, self.owner.contacts.people
        is_direct = place.id != self.me and people.trust(place.id) is Trust.DIRECT
        return place.id in peers or (is_direct and any(mark in peers for mark in marks))

    def may_write(self, place: Place) -> bool:
        is_first = self.trail.dealt_with | self.trail.consulted <= {place.id, self.me}
        is_named = self._names(place, ALL, *[AUTO] * is_first)
        return is_named or self.trail.may_answer(place.id, self.now)

    def may_ask(self, place: Place) -> bool:
        """Whether it may put a question to their vault, and so be given the answer."""
        is_first = self.trail.dealt_with <= {place.id, self.me}
        is_peer = place.id != self.me and not is_room(place.chat.id)
        may_hear = self.agent.sensitivity != "public" and self.audience <= {place.id}
        return is_peer and may_hear and self._names(place, ALL, *[AUTO] * is_first)

    def knows(self, peer: str) -> bool:
        """Whether it may be told that they are a contact, and what they offer."""
        if self.audience:
            return self.audience == {peer}
        return self._names(self.owner.places.get(peer), ALL, AUTO)

    def _is_shared_with_audience(self, place: Place) -> bool:
        if is_room(place.chat.id) and not self.owner.rooms.get(place.id).shared_history:
            return False
        return all(self.owner.places.has_member(place.chat.id, peer) for peer in self.audience)

    def may_read(self, place: Place) -> bool:
        agent, granted = self.agent, self.trail.readings.get(place.id)
        if granted and self.now < granted.until and self.audience <= granted.audience:
            return True
        if self.audience == {place.id}:
            return agent.sensitivity != "public"
        is_in_scope = agent.sensitivity == "private" and self._names(place, ALL, AUTO)
        return is_in_scope and (not self.audience or self._is_shared_with_audience(place))

    def is_own(self, snapshot: Snapshot, event: Event) -> bool:
        """Whether it is this token's writing or mail."""
        return self.box.wrote_in(snapshot, event) is not None or self.box.has_had(snapshot, event)

    def may_recall(self, snapshot: Snapshot, event: Event) -> bool:
        """It cannot read its own dealings with a peer after it has had another peer's mail."""
        trail, id, _ = self.trail, event.id.hex(), self.agent
        if self.audience <= {self.owner.contacts.people.by_channel.get(event.channel)}:
            return self.is_own(snapshot, event)
        is_mail = any(t.spell == trail.spell and id in (t.id, t.task) for t in trail.turns)
        return is_mail or self.box.wrote_in(snapshot, event) == trail.spell

    def is_readable(self, snapshot: Snapshot, event: Event) -> bool:
        place = self.owner.places.of(event.channel)
        if (place and self.may_read(place)) or self.may_recall(snapshot, event):
            return True
        request = snapshot.timeline.get(event.reply_to or b"") if event.type in TYPES else None
        is_step = request and request.type in REQUESTS and request.channel == event.channel
        return bool(request and is_step and self.may_recall(snapshot, request))

    def _attaching(self, id: str) -> tuple[bool, Attachment | None]:
        """Whether any message has the file, and its attachment in one that the token may read."""
        if not re.fullmatch("[0-9a-f]{64}", id):
            raise Invalid("an agent names a file by its whole id")
        with self.owner.store.read() as snapshot:
            events = list(snapshot.timeline.attaching(bytes.fromhex(id)))
            readable = (each for each in events if self.is_readable(snapshot, each))
            listed = (each for event in readable for each in event.attachments)
            return bool(events), next((each for each in listed if each.id.hex() == id), None)

    def file(self, id: str) -> Attachment:
        if found := self._attaching(id)[1]:
            return found
        raise NotFound("no file that this agent may read has that id")

    def check_attaching(self, id: str) -> None:
        """Raises unless the token may read the file, or the file is held and in no message."""
        if self._attaching(id)[0] or bytes.fromhex(id) not in self.owner.store.blobs.held:
            self.file(id)

    async def has_read(self, places: set[str]) -> None:
        """Record that the token reads these conversations, before any of them is returned."""
        await self.audit("agent.read", sorted(places))
        if not places <= self.trail.dealt_with:
            self.trail.dealt_with |= places
            await self.box.save()

    async def audit(self, action: str, peers: Iterable[str], detail: str | None = None) -> None:
        """Audit something that the agent does often, at most once a minute for each peer."""
        once = int(self.now // 60)
        await self.owner.store.write(
            *(self.note(action, peer=p, detail=detail, once=once) for p in peers)
        )

    def note(self, action: str, *, once: object = None, **fields: str | None) -> Post:
        return self.owner.audit.post(action, once=once, agent=self.agent.name, **fields)

    def _subject(self, *what: object) -> str:
        return hashlib.sha256(json.dumps([self.box.name, *what]).encode()).hexdigest()

    def asked_about(self, kind: ApprovalKind, what: object) -> ApprovalEntry | None:
        return self.owner.approvals.about(self._subject(kind, what))

    async def ask(
        self, kind: ApprovalKind, what: object, reason: str, peer: str | None, detail: Any
    ) -> NoReturn:
        """Put it before the owner. `what` is equal for a request that is only repeated.

        It holds names as they were typed, or equal ids would show which of them exist.
        """
        asked = Proposed(
            kind=kind,
            reason=reason,
            peer=peer,
            agent=self.agent.name,
            heard_from=sorted(self.audience),
            detail=detail,
            subject=self._subject(kind, what),
            token=self.box.name,
        )
        id = (await self.owner.approvals.ask(asked)).id
        error = NeedsApproval(
            f"{reason}, so it waits for the owner: `kith approvals approve {id[:8]}`"
        )
        error.approval = id
        raise error

    async def reading(self, name: PlaceName) -> Place:
        """The conversation, if it may be read. Otherwise the owner is asked."""
        place, _ = self.place(name)
        if place and self.may_read(place):
            return place
        typed = str(name)[:200]
        detail = {"conversation": typed}
        reason = "that conversation is outside its scope"
        return await self.ask(
            "read", [typed, len(self.audience)], reason, place and place.id, detail
        )

    async def grant(self, asked: Proposed) -> None:
        if asked.peer:
            audience, until = set(asked.heard_from), self.now + _READING_SECONDS
            self.trail.readings[asked.peer] = ReadConsent(until=until, audience=audience)
            await self.box.save()

    async def withdraw(self, place: str) -> None:
        """End a reading that was granted."""
        self.trail.readings.pop(place, None)
        await self.box.save()
