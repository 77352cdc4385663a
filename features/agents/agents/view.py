"""The node as one agent's token sees it."""

import hashlib
import json
from contextlib import suppress

from ....base.errors import Invalid, NotFound
from ...core.delivery import Message
from ...data.status import Status
from ..tasks import Task
from .inbox import AgentInbox
from .jobs import AgentJobs, AgentMarket
from .knowledge import AgentKnowledge
from .parts import (
    AgentApprovals,
    AgentContacts,
    AgentFiles,
    AgentIdentity,
    AgentMessages,
    AgentPresence,
    AgentTasks,
)
from .permissions import AgentPermissions


def _digest(*what: object) -> str:
    return hashlib.sha256(json.dumps(what).encode()).hexdigest()[:32]


class AgentView:
    """Stands in for `Node` in an agent's requests, with only the operations that admit agents."""

    def __init__(self, permissions: AgentPermissions) -> None:
        self.permissions, self.address = permissions, permissions.me
        self.inbox = AgentInbox(permissions)
        self.identity = AgentIdentity(permissions)
        self.messages = AgentMessages(permissions, self.inbox)
        self.contacts = AgentContacts(permissions)
        self.presence = AgentPresence(permissions)
        self.files = AgentFiles(permissions)
        self.tasks = AgentTasks(permissions)
        self.approvals = AgentApprovals(permissions)
        self.knowledge = AgentKnowledge(permissions)
        self.jobs = AgentJobs(permissions)
        self.market = AgentMarket(permissions)

    def status(self) -> Status:
        """Only the owner's address, and the cursor of the agent's last finished mail."""
        return Status.of_agent(self.address, str(self.permissions.trail.done))

    def key_for(self, *what: object) -> str:
        """An idempotency key, equal for the same thing again soon with no mail in between."""
        trail = self.permissions.trail
        return trail.key_for(_digest(trail.given, *what), self.permissions.now)

    async def say(
        self, to: str, text: str, *, reply_to: str | None = None, key: str | None = None
    ) -> Message:
        """Send chat. If the peer is owed a reply, this is it, and goes to the agent that asked."""
        if not text.strip():
            raise Invalid("the message is empty")
        permissions, (place, agent) = self.permissions, self.permissions.place(to)
        turn = place and permissions.trail.owed_to(place.id, permissions.now)
        if not key and (link := reply_to or (turn and turn.id)):
            key = permissions.trail.key_for(_digest(link, text), permissions.now)
        key = key or self.key_for(text)
        # By the time of a retry, other mail may be owed a reply.
        if said := permissions.trail.said.get(name := _digest(to, key, text)):
            return permissions.owner.messages.get(said)
        if turn and agent in (None, turn.sender) and reply_to in (None, turn.id):
            to, reply_to = f"{turn.peer}/{turn.sender}" if turn.sender else turn.peer, turn.id
        body = {"text": text}
        sent = await self.messages.send(to, "chat", body, in_reply_to=reply_to, idempotency_key=key)
        permissions.trail.remember(name, sent.id)
        await permissions.box.save()
        return sent

    async def answer(self, to: str, text: str, mail: str | None = None) -> str:
        """For agents that know only text: the result, if a task is owed one. Returns an id."""
        trail, (place, _) = self.permissions.trail, self.permissions.place(to)
        named = (turn for turn in trail.turns if place and (turn.id, turn.peer) == (mail, place.id))
        turn = next(named, None) or (place and trail.owed_to(place.id, self.permissions.now))
        if turn and turn.task:
            task = self._task(turn.task)
            if task and task.state == "working":
                return (await self.tasks.finish(task.id, {"text": text})).version
            if task and task.value == {"text": text}:
                return task.version
        return (await self.say(to, text, reply_to=turn.id if turn else None)).id

    def _task(self, id: str) -> Task | None:
        with suppress(NotFound):
            return self.permissions.owner.tasks.now(id)
        return None
