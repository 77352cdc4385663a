"""Doing what an agent asked to do, once the owner has approved it."""

from collections.abc import Sequence
from dataclasses import dataclass

from ....base.errors import Forbidden, Invalid
from ....store import Post
from ...chat.messages import Outgoing
from ...contract import Service, provides
from ..approvals import Approvals, Decided, Proposed
from .agents import Agents
from .permissions import OwnerServices
from .values import Agent
from .writing import write_approved


@dataclass(eq=False)
class ApprovedActions(Service):
    """Performs the approvals that agents ask for, and withdraws those that are refused late."""

    _owner: OwnerServices
    _agents: Agents

    def _asker(self, asked: Proposed) -> Agent | None:
        """None if no agent asked, or if it has been revoked."""
        agent = self._agents.roster.states.unrevoked(asked.agent or "")
        return agent if agent and asked.token and asked.token.startswith(agent.id) else None

    @provides(Approvals.withdraw)
    async def _withdraw(self, asked: Proposed, decided: Decided) -> Sequence[Post]:
        """Ends a granted reading, and a peer's place in the scope that `always` gave."""
        if not (asked.token and asked.peer and (agent := self._asker(asked))):
            return []
        if asked.kind == "read":
            await self._agents.view_of(asked.token).permissions.withdraw(asked.peer)
        if not decided.always:
            return []
        peers = [each for each in agent.peers if each != asked.peer]
        return self._agents.saving("agent.changed", agent.model_copy(update={"peers": peers}))

    @provides(Approvals.perform, "send", "read", "share", "befriend", "job")
    async def _perform(self, asked: Proposed, decided: Decided, id: str) -> str | None:
        if not (asked.token and (agent := self._asker(asked))):
            raise Forbidden("the agent that asked has been revoked")
        permissions = self._agents.view_of(asked.token).permissions
        if asked.kind == "read":
            return await permissions.grant(asked)
        if asked.kind == "job":
            origin = {"token": asked.token, "heard_from": asked.heard_from}
            return (await self._owner.jobs.start(asked.detail, id, **origin)).id
        if asked.kind == "befriend":
            return (await self._owner.contacts.add(**asked.detail)).address
        if decided.always and asked.peer and asked.peer not in agent.peers:
            await self._agents.update(agent.name, peers=[*agent.peers, asked.peer])
        if asked.kind == "share":
            item = _sharing(asked.detail, decided.file)
        else:
            item = Outgoing.model_validate(asked.detail)
        return await write_approved(permissions, agent.name, item, asked.peer, id)


def _sharing(proposal: dict[str, str], file: str | None) -> Outgoing:
    """The message that does what a proposal to share asked for."""
    if not file:
        raise Invalid("no file was named")
    body = {"text": proposal.get("summary") or ""}
    return Outgoing(to=proposal["to"], type="chat", body=body, attachments=[file])
