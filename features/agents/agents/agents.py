"""The owner's commands about agents."""

import secrets
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

import trio
from pydantic import ValidationError

from ....base.errors import Conflict, Forbidden, Invalid, NotFound
from ....crypto import to_did
from ....store import Post, Store
from ...chat.presence import Capability, Presence
from ...contract import (
    OWNER,
    Service,
    check_identifier,
    first_mistake,
    on_change,
    operation,
    provides,
)
from ...contract.pages import DEFAULT_LIMIT, After, Limit, Page, page_of
from ..tasks import Doer, TaskDispatcher, TaskPolicy
from .mail import box_name, count_waiting
from .permissions import AgentPermissions, OwnerServices
from .roster import AGENTS, SWITCHES, Roster, Switch
from .trail import confine
from .urls import check_url
from .values import ALL, ASSISTANT, AUTO, Agent, AgentInfo, AgentToken, NewAgent, Terms
from .view import AgentView

MAX_AGENTS = 128


@dataclass(eq=False)
class Agents(Service):
    """The owner's agents, each with a token and a scope."""

    part = "agents"

    _store: Store
    _owner: OwnerServices
    roster: Roster

    def __post_init__(self) -> None:
        self._me, self.editing = self._store.me, trio.Lock()
        self.errors: dict[str, str | None] = {}  # by an agent's id: why it gets no mail
        self._views: dict[str, AgentView] = {}  # by mailbox

    @provides(TaskDispatcher.is_paused)
    def _is_paused(self) -> bool:
        return self.roster.states.is_paused

    @on_change(AGENTS, SWITCHES)
    def _changed(self, _: object) -> None:
        self._owner.presence.review()
        self._owner.dispatcher.review()

    @provides(Presence.offered_to)
    def _offered_to(self, peer: str) -> Iterator[Capability]:
        for agent in self.roster.states.open_to(peer, self._me):
            about = agent.model_dump(include={"name", "description", "device"})
            yield Capability(kind="agent", **about)

    @provides(TaskPolicy.find_agent)
    def _doer(self, peer: str, name: str | None) -> Doer | None:
        agent = self.roster.states.taking(peer, self._me, name)
        return agent and Doer("agent", agent.name, agent.device)

    def view_of(self, box: str) -> AgentView:
        """The node as the token with this mailbox sees it."""
        if box not in self._views:
            permissions = AgentPermissions(self._owner, self.roster, box)
            for agent in self.roster.agents.all.values():
                # The built-in agent's tokens each begin with one peer's mail, and have no other.
                if agent.kind != "builtin" and box == box_name(agent, ""):
                    with self._store.read() as snapshot:
                        confine(permissions.trail, snapshot, self._me, agent)
            self._views[box] = AgentView(permissions)
        return self._views[box]

    def acting(self, token: str) -> AgentView | None:
        """The view of the agent with this token, if any. Raises if that agent may not act now."""
        id = self.roster.id_in(token)
        return self.view_of(box_name(self.roster.acting(id), "")) if id else None

    def _agent(self, name: str) -> Agent:
        if name not in self.roster.agents.all:
            raise NotFound(f"no agent is called {name[:70]!r}: see `kith agent list`")
        return self.roster.agents.all[name]

    @operation("GET /agents/{agent}", OWNER, id="get_agent")
    def get(self, name: str) -> AgentInfo:
        """Show an agent's scope, whom it has heard from, and how its mail stands."""
        agent, states = self._agent(name), self.roster.states
        with self._store.read() as snapshot:
            waiting = count_waiting(snapshot, agent)
        state = states.state(agent)
        return AgentInfo(
            **dict(agent),
            instructions=self.roster.instructions(agent),
            state="paused" if state == "active" and states.is_paused else state,
            audience=sorted(self.view_of(box_name(agent, "")).permissions.audience),
            waiting=waiting,
            error=self.errors.get(agent.id),
        )

    @operation("GET /agents", OWNER, id="list_agents")
    def list(self, *, after: After = None, limit: Limit = DEFAULT_LIMIT) -> Page[AgentInfo]:
        """List the agents of all of the owner's devices, by name."""
        page = page_of([*self.roster.agents.all], str, after, limit)
        return Page(items=[*map(self.get, page.items)], next=page.next)

    @operation("GET /agents/{agent}/token", OWNER, id="get_token")
    def token(self, name: str) -> AgentToken:
        """Show an agent's token. For an agent behind the bridge, this is the secret."""
        agent = self._agent(name)
        if agent.kind == "builtin" or not self._store.is_here(agent.device):
            raise Forbidden(
                "that agent is built in, or runs on another device: it has no token here"
            )
        if self.roster.states.state(agent) == "revoked":
            raise Forbidden(f"that agent is revoked: `kith agent add {name}` makes a new token")
        return AgentToken(name=name, token=self.roster.token(agent.id))

    def new(self, name: str, **fields: Any) -> Agent:
        """An agent for this device, which is not yet saved."""
        known = self.roster.agents.all
        if name not in known and len(known) >= MAX_AGENTS:
            raise Invalid(f"an owner has at most {MAX_AGENTS} agents: use an old name again")
        here = to_did(self._store.logs.own)
        return Agent(
            name=check_identifier(name, "an agent"), id=secrets.token_hex(8), device=here, **fields
        )

    def changed(self, agent: Agent, given: dict[str, Any]) -> Agent:
        """The agent with these terms, checked and with their names resolved."""
        try:
            terms = Terms.model_validate(given)
        except ValidationError as error:
            raise Invalid(first_mistake(error)) from None
        fields = terms.model_dump(exclude_none=True, exclude={"expires_in", "instructions"})
        if terms.peers:
            places = (p if p in (ALL, AUTO) else self._owner.places.get(p).id for p in terms.peers)
            fields["peers"] = sorted(set(places))
        if terms.chat:
            fields["chat"] = sorted(
                {p if p == ALL else self._owner.contacts.resolve(p) for p in terms.chat}
            )
        for name in {*(terms.tools or ())} - {ALL}:
            check_identifier(name, "a tool")
        if terms.expires_in is not None:
            end = datetime.fromtimestamp(self._store.now_ns() // 10**9 + terms.expires_in, UTC)
            fields["expires_at"] = end if terms.expires_in else None
        if terms.url is not None:
            if agent.kind == "builtin":
                raise Invalid("the built-in agent has no URL: see `kith agent model`")
            fields |= {
                "url": check_url(terms.url, local=True),
                "kind": "bridge",
                "on": agent.chosen and agent.on,
            }
        return agent.model_copy(update=fields)

    async def save(self, action: str, *agents: Agent, instructions: str | None = None) -> None:
        told = self.roster.instructing(agents[0], instructions)
        await self._store.write(*self.saving(action, *agents), *told)

    def saving(self, action: str, *agents: Agent) -> Sequence[Post]:
        """A peer's ordinary chat goes to one agent, so the first takes its peers from the rest."""
        taken, changed = set(agents[0].chat), {agent.name: agent for agent in agents}
        for name, other in (self.roster.agents.all | changed).items():
            if name != agents[0].name and taken.intersection(other.chat):
                changed[name] = other.model_copy(update={"chat": sorted({*other.chat} - taken)})
        known = self.roster.agents
        ids = {each.id for each in known.all.values()}
        posts = [(known.amend if a.id in ids else known.post)(n, a) for n, a in changed.items()]
        return [*posts, self._owner.audit.post(action, agent=agents[0].name)]

    @operation("POST /agents", OWNER, id="add_agent", body=NewAgent)
    async def add(self, name: str, **terms: Any) -> AgentToken:
        """Make an agent on this device, with a token. A revoked agent's name may be used again.

        Contacts can read its name and `description`. Its `instructions` are private.
        """
        if name == ASSISTANT:
            raise Invalid(f"{name} is the built-in agent: see `kith agent model`")
        async with self.editing:
            if self.roster.states.unrevoked(name):
                raise Conflict(f"{name} exists: see `kith agent set`, or revoke it for a new token")
            agent = self.changed(self.new(name), terms)
            await self.save("agent.added", agent, instructions=terms.get("instructions"))
        return self.token(name)

    @operation("PATCH /agents/{agent}", OWNER, id="change_agent", body=Terms)
    async def update(self, name: str, **terms: Any) -> AgentInfo:
        """Change an agent's scope, description or instructions. It keeps its token."""
        async with self.editing:
            agent = self.changed(self._agent(name), terms)
            await self.save("agent.changed", agent, instructions=terms.get("instructions"))
        return self.get(name)

    @operation("DELETE /agents/{agent}", OWNER, id="revoke_agent")
    async def revoke(self, name: str) -> AgentInfo:
        """End an agent's token for good, and close the approvals that it has asked for."""
        agent, approvals = self._agent(name), self._owner.approvals
        noted = self._owner.audit.post("agent.revoked", agent=name, once=agent.id)
        posts = [self.roster.switches.post(agent.id, Switch(on=False)), noted]
        with self._store.read() as snapshot:
            for entry in approvals.table(snapshot).listed("pending"):
                posts += approvals.closing(entry) if entry.asker.startswith(agent.id) else ()
        await self._store.write(*posts)
        return self.get(name)
