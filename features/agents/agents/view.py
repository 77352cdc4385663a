"""The node as one agent's token sees it."""

import hashlib
import json
from contextlib import suppress

from ....base.errors import Invalid, NotFound
from ...core.delivery import Message
from ..tasks import Task
from .commissions import AgentJobs, AgentMarket
from .inbox import AgentInbox
from .library import AgentKnowledge
from .parts import (
    AgentApprovals,
    AgentContacts,
    AgentFiles,
    AgentMessages,
    AgentPresence,
    AgentTasks,
)
from .permissions import AgentPermissions


def _digest(*what: object) -> str:
    return hashlib.sha256(json.dumps(what).encode()).hexdigest()[:32]


class AgentView:
    def __init__(self, mandate: AgentPermissions) -> None:
        self.mandate, self.address, self.identity = mandate, mandate.me, mandate.kit.identity
        self.postbag = AgentInbox(mandate)
        self.messages, self.contacts = AgentMessages(mandate, self.postbag), AgentContacts(mandate)
        self.presence, self.files = AgentPresence(mandate), AgentFiles(mandate)
        self.tasks, self.approvals = AgentTasks(mandate), AgentApprovals(mandate)
        self.knowledge = AgentKnowledge(mandate)
        self.jobs, self.market = AgentJobs(mandate), AgentMarket(mandate)

    def key_for(self, *what: object) -> str:
        """Equal for a retry: the same thing again soon, with no mail in between."""
        trail = self.mandate.trail
        return trail.key_for(_digest(trail.given, *what), self.mandate.now)

    async def say(
        self, to: str, text: str, *, reply_to: str | None = None, key: str | None = None
    ) -> Message:
        """Chat. To a peer who is owed a reply it is that, and goes to the agent that asked."""
        if not text.strip():
            raise Invalid("the message is empty")
        mandate, (place, agent) = self.mandate, self.mandate.place(to)
        turn = place and mandate.trail.owed_to(place.id, mandate.now)
        if not key and (link := reply_to or (turn and turn.id)):
            key = mandate.trail.key_for(_digest(link, text), mandate.now)
        key = key or self.key_for(text)
        # By the time of a retry, other mail may be owed a reply.
        if said := mandate.trail.said.get(name := _digest(to, key, text)):
            return mandate.kit.messages.get(said)
        if turn and agent in (None, turn.sender) and reply_to in (None, turn.id):
            to, reply_to = f"{turn.peer}/{turn.sender}" if turn.sender else turn.peer, turn.id
        body = {"text": text}
        sent = await self.messages.send(to, "chat", body, in_reply_to=reply_to, idempotency_key=key)
        mandate.trail.remember(name, sent.id)
        await mandate.box.save()
        return sent

    async def answer(self, to: str, text: str, mail: str | None = None) -> str:
        """For agents that know only text: the result, if a task is owed one. Returns an id."""
        trail, (place, _) = self.mandate.trail, self.mandate.place(to)
        named = (turn for turn in trail.turns if place and (turn.id, turn.peer) == (mail, place.id))
        turn = next(named, None) or (place and trail.owed_to(place.id, self.mandate.now))
        if turn and turn.task:
            task = self._task(turn.task)
            if task and task.state == "working":
                return (await self.tasks.finish(task.id, {"text": text})).version
            if task and task.value == {"text": text}:
                return task.version
        return (await self.say(to, text, reply_to=turn.id if turn else None)).id

    def _task(self, id: str) -> Task | None:
        with suppress(NotFound):
            return self.mandate.kit.tasks.now(id)
        return None
