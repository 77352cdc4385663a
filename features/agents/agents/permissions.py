"""What one token may read and write. Every route and tool of an agent goes through this.

An agent may obey whoever writes to it. So once a peer's mail has been given to a token, it reads
only what all such peers may read, and of names it learns not even whether they exist.
"""

import hashlib
import json
import re
from contextlib import suppress
from typing import Any, NoReturn

from ....base.errors import Invalid, KithError, NeedsApproval, NotFound
from ....store import Event, Post, Snapshot
from ....store.channels import Attachment, is_room
from ...core.contacts import SELF, Trust, fold
from ...core.places import Place, PlaceName
from ..approvals import Asked, Entry
from ..approvals.values import ApprovalKind
from ..tasks import REQUESTS, TYPES
from .kit import Kit
from .mail import Mailbox
from .roster import Roster
from .trail import Reading
from .values import ALL, AUTO, Agent

# How long an approved reading lasts.
_READING_SECONDS = 3600


class AgentPermissions:
    def __init__(self, kit: Kit, roster: Roster, box: str) -> None:
        self.kit, self.roster, self.me = kit, roster, kit.store.me
        self.box = Mailbox(kit.store, box)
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
        return self.kit.store.now_ns() / 1e9

    @property
    def audience(self) -> set[str]:
        return self.trail.audience - {self.me}

    def place(self, name: PlaceName) -> tuple[Place | None, str | None]:
        """With the agent, for PEER/AGENT. A confined token gets None for a name that is wrong."""
        if not self.audience or not isinstance(name, str):
            return self.kit.places.addressed(name)
        with suppress(KithError):
            place, agent = self.kit.places.addressed(name)
            # A prefix could be used to probe for other names.
            typed = fold(name.rpartition("/")[0] if agent else name)
            if typed in (SELF, fold(place.id), fold(place.label or "")):
                return place, agent
        return None, None

    def _names(self, place: Place, *marks: str) -> bool:
        peers, people = self.agent.peers, self.kit.contacts.people
        is_direct = place.id != self.me and people.trust(place.id) is Trust.DIRECT
        return place.id in peers or (is_direct and any(mark in peers for mark in marks))

    def may_write(self, place: Place) -> bool:
        is_first = self.trail.dealt_with | self.trail.consulted <= {place.id, self.me}
        is_named = self._names(place, ALL, *[AUTO] * is_first)
        return is_named or self.trail.may_answer(place.id, self.now)

    def may_ask(self, place: Place) -> bool:
        """A question of their vault, whose answer it is then given."""
        is_first = self.trail.dealt_with <= {place.id, self.me}
        is_peer = place.id != self.me and not is_room(place.chat.id)
        may_hear = self.agent.sensitivity != "public" and self.audience <= {place.id}
        return is_peer and may_hear and self._names(place, ALL, *[AUTO] * is_first)

    def knows(self, peer: str) -> bool:
        """Whether it may be told that they are a contact, and what they offer."""
        if self.audience:
            return self.audience == {peer}
        return self._names(self.kit.places.get(peer), ALL, AUTO)

    def _is_shared_with_audience(self, place: Place) -> bool:
        if is_room(place.chat.id) and not self.kit.rooms.get(place.id).shared_history:
            return False
        return all(self.kit.places.has_member(place.chat.id, peer) for peer in self.audience)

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
        if self.audience <= {self.kit.contacts.people.by_channel.get(event.channel)}:
            return self.is_own(snapshot, event)
        is_mail = any(t.spell == trail.spell and id in (t.id, t.task) for t in trail.turns)
        return is_mail or self.box.wrote_in(snapshot, event) == trail.spell

    def is_readable(self, snapshot: Snapshot, event: Event) -> bool:
        place = self.kit.places.of(event.channel)
        if (place and self.may_read(place)) or self.may_recall(snapshot, event):
            return True
        request = snapshot.timeline.get(event.reply_to or b"") if event.type in TYPES else None
        is_step = request and request.type in REQUESTS and request.channel == event.channel
        return bool(request and is_step and self.may_recall(snapshot, request))

    def _attaching(self, id: str) -> tuple[bool, Attachment | None]:
        """Whether any message has the file, and as which one that may be read has it."""
        if not re.fullmatch("[0-9a-f]{64}", id):
            raise Invalid("an agent names a file by its whole id")
        with self.kit.store.read() as snapshot:
            events = list(snapshot.timeline.attaching(bytes.fromhex(id)))
            readable = (each for each in events if self.is_readable(snapshot, each))
            listed = (each for event in readable for each in event.attachments)
            return bool(events), next((each for each in listed if each.id.hex() == id), None)

    def file(self, id: str) -> Attachment:
        if found := self._attaching(id)[1]:
            return found
        raise NotFound("no file that this agent may read has that id")

    def check_attaching(self, id: str) -> None:
        """It must be one that it may read, or one that has only been added."""
        if self._attaching(id)[0] or bytes.fromhex(id) not in self.kit.store.blobs.held:
            self.file(id)

    async def has_read(self, places: set[str]) -> None:
        """Before any of it is returned."""
        once = int(self.now // 60)
        noted = [self.note("agent.read", peer=place, once=once) for place in sorted(places)]
        await self.kit.store.write(*noted)
        if not places <= self.trail.dealt_with:
            self.trail.dealt_with |= places
            await self.box.save()

    def note(self, action: str, *, once: object = None, **fields: str | None) -> Post:
        return self.kit.audit.post(action, once=once, agent=self.agent.name, **fields)

    def _subject(self, *what: object) -> str:
        return hashlib.sha256(json.dumps([self.box.name, *what]).encode()).hexdigest()

    def asked_about(self, kind: ApprovalKind, what: object) -> Entry | None:
        return self.kit.approvals.about(self._subject(kind, what))

    async def ask(
        self, kind: ApprovalKind, what: object, reason: str, peer: str | None, detail: Any
    ) -> NoReturn:
        """Put it before the owner. `what` is equal for a request that is only repeated.

        It holds names as they were typed, or equal ids would show which of them exist.
        """
        asked = Asked(
            kind=kind,
            reason=reason,
            peer=peer,
            agent=self.agent.name,
            heard_from=sorted(self.audience),
            detail=detail,
            subject=self._subject(kind, what),
            token=self.box.name,
        )
        raise waits(await self.kit.approvals.ask(asked), reason)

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

    async def grant(self, asked: Asked) -> None:
        if asked.peer:
            audience, until = set(asked.heard_from), self.now + _READING_SECONDS
            self.trail.readings[asked.peer] = Reading(until=until, audience=audience)
            await self.box.save()

    async def withdraw(self, place: str) -> None:
        """End a reading that was granted."""
        self.trail.readings.pop(place, None)
        await self.box.save()


def waits(entry: Entry, reason: str) -> NeedsApproval:
    error = NeedsApproval(
        f"{reason}, so it waits for the owner: `kith approvals approve {entry.id[:8]}`"
    )
    error.approval = entry.id
    return error
