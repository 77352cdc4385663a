"""An owner's agents, their tokens, and which of them takes what a peer sends."""

import hmac
from collections.abc import Iterable, Iterator
from typing import Literal, NamedTuple

from ....base.errors import Forbidden, Paused
from ....store import Post, Snapshot, Store
from ...contract import DeviceRegister, Register, Service, Value
from .values import ALL, AUTO, Agent

AGENTS, SWITCHES, INSTRUCTIONS = "kith.agents", "kith.switches", "kith.instructions"
_PREFIX = "kith"
_PAUSED = "paused"


class Switch(Value):
    """Whether all agents are paused; or, under an agent's id, that it is revoked."""

    on: bool


class Instructions(Value):
    """What an owner tells an agent, and no contact."""

    text: str


class AgentStates(NamedTuple):
    """The agents at one moment."""

    agents: dict[str, Agent]
    switches: dict[str, Switch]
    now: float

    @property
    def is_paused(self) -> bool:
        return self.switches.get(_PAUSED) == Switch(on=True)

    def state(self, agent: Agent) -> Literal["active", "off", "expired", "revoked"]:
        if agent.id in self.switches:
            return "revoked"
        if agent.expires_at and agent.expires_at.timestamp() <= self.now:
            return "expired"
        return "active" if agent.on else "off"

    @property
    def active(self) -> list[Agent]:
        return [agent for agent in self.agents.values() if self.state(agent) == "active"]

    def unrevoked(self, name: str) -> Agent | None:
        agent = self.agents.get(name)
        return agent if agent and self.state(agent) != "revoked" else None

    def called(self, name: str | None) -> Agent | None:
        return next((agent for agent in self.active if agent.name == name), None)

    def open_to(self, peer: str, me: str) -> Iterator[Agent]:
        """The agents that the peer may address."""
        for agent in self.active:
            if peer == me or not {peer, ALL, AUTO}.isdisjoint((*agent.peers, *agent.chat)):
                yield agent

    def taking(self, peer: str, me: str, name: str | None) -> Agent | None:
        """The one addressed; or with no name, the one that gets the peer's ordinary chat."""
        if name:
            return next((agent for agent in self.open_to(peer, me) if agent.name == name), None)
        willing = (a for mark in (peer, ALL) for a in self.active if mark in a.chat)
        return None if peer == me else next(willing, None)


class Roster(Service):
    """The stored agents, with their instructions and tokens."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self.agents = DeviceRegister(store, AGENTS, Agent)
        # A revocation is kept apart, under the agent's id, so that no change elsewhere undoes it.
        self.switches = Register(store, SWITCHES, Switch)
        # So are its instructions, which are thus no part of what contacts are told of it.
        self._instructions = Register(store, INSTRUCTIONS, Instructions)

    @property
    def states(self) -> AgentStates:
        return AgentStates(self.agents.all, self.switches.all, self._store.now_ns() / 1e9)

    def within(self, snapshot: Snapshot) -> AgentStates:
        now = self._store.now_ns() / 1e9
        return AgentStates(self.agents.within(snapshot), self.switches.within(snapshot), now)

    def here(self, agents: Iterable[Agent]) -> list[Agent]:
        return [agent for agent in agents if self._store.is_here(agent.device)]

    def pausing(self, on: bool) -> Post:
        return self.switches.post(_PAUSED, Switch(on=on))

    def instructions(self, agent: Agent) -> str:
        found = self._instructions.all.get(agent.id)
        return found.text if found else ""

    def instructing(self, agent: Agent, text: str | None) -> list[Post]:
        """The posts that set an agent's instructions. None leaves them as they are."""
        return [] if text is None else [self._instructions.post(agent.id, Instructions(text=text))]

    def token(self, id: str) -> str:
        """An agent's token. It is derived, so that it is stored nowhere."""
        return f"{_PREFIX}_{id}_{self._store.secret('agent token', id).hex()[:40]}"

    def id_in(self, token: str) -> str | None:
        """The id of a token's agent, or None unless this owner made the token."""
        id = token.removeprefix(f"{_PREFIX}_").partition("_")[0]
        is_ours = token.isascii() and hmac.compare_digest(token, self.token(id))
        return id if is_ours else None

    def acting(self, id: str) -> Agent:
        """The agent with this id. Raises unless it may act now."""
        states = self.states
        agent = next((a for a in self.here(states.agents.values()) if a.id == id), None)
        if agent is None and any(each.id == id for each in states.active):
            raise Forbidden("this agent belongs to another device: connect it to that one's node")
        if agent is None or (state := states.state(agent)) == "revoked":
            raise Forbidden("this agent's token is revoked: its owner can run `kith agent add`")
        if state == "expired":
            raise Forbidden("this agent's token has expired: its owner can run `kith agent set`")
        if state == "off":
            raise Forbidden("this agent is switched off: its owner can run `kith agent use`")
        if states.is_paused:
            raise Paused("all agents are paused: their owner can run `kith agent resume`")
        return agent
