"""Which agents the node itself wakes: the built-in one, the one behind the bridge, both or none."""

import logging
import math
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any

import trio

from ....base.errors import Forbidden, Invalid, KithError, NotFound, StoreFailed
from ....base.files import read_json_if_present, write_json
from ....base.signal import Signal
from ....base.tasks import uninterrupted
from ....crypto import to_did
from ....store import Post, Store
from ....sync import Endpoint, bind
from ...contract import (
    HOST,
    OWNER,
    Activity,
    Service,
    background_task,
    on_change,
    operation,
    port,
    provides,
)
from ...core.audit import AuditTrail
from ...knowledge.asking import Knowledge
from .agents import Agents
from .mail import box_name, boxes_with_mail
from .roster import AGENTS, Roster
from .urls import check_url
from .values import ASSISTANT, PRESETS, Agent, Chosen, Engines, Mode, Model, NewModel, Pausing

_MODES: dict[tuple[bool, bool], Mode] = {
    (True, False): "builtin",
    (False, True): "external",
    (True, True): "both",
    (False, False): "none",
}
# Requests to the model at once.
_TURNS = 2
_RETRY_SECONDS = 5

logger = logging.getLogger("kithmesh.agents")


def _free_port() -> int:
    """Picked once, since the agent is told it."""
    with bind(Endpoint("127.0.0.1", 0)) as listening:
        return listening.getsockname()[1]


@dataclass(eq=False)
class AgentEngines(Service):
    """The agents that this node wakes: the built-in one, and the one behind the bridge."""

    part = "engines"

    _store: Store
    _audit: AuditTrail
    _roster: Roster
    _agents: Agents

    def __post_init__(self) -> None:
        # The model may have a key, so it stays out of the log.
        self._model_file = self._store.directory / "model.json"
        self._bridge: str | None = None
        self._error: str | None = None
        self._running: dict[str, trio.CancelScope] = {}  # by mailbox
        self._is_choosing, self._agents_changed = False, Signal()
        self._turns = trio.CapacityLimiter(_TURNS)

    @port
    def listen(self, number: int | None, /) -> str | None:
        """Serve the bridge on this port and no other, or with None not at all. Gives its URL."""
        return None

    def _model(self) -> NewModel | None:
        return read_json_if_present(self._model_file, NewModel, "run `kith agent model` again")

    def _save_model(self, model: NewModel) -> None:
        url = check_url(model.url, local=False).rstrip("/").removesuffix("/chat/completions")
        if (key := model.key and model.key.strip()) and not (key.isascii() and key.isprintable()):
            raise Invalid("a key is one line of ASCII: copy it again")
        with suppress(StoreFailed):
            # One that is not given stays, but goes to no other address. An empty one removes it.
            if key is None and (old := self._model()) and old.url == url:
                key = old.key
        write_json(self._model_file, model.model_copy(update={"url": url, "key": key}))

    def _own(self, kind: str) -> Agent | None:
        """The built-in agent, or the one behind the bridge, if this device has it."""
        states = self._roster.states
        here = self._roster.here(filter(None, map(states.unrevoked, states.agents)))
        return next((a for a in here if a.kind == kind and (a.chosen or kind == "builtin")), None)

    @operation("GET /engines", OWNER, id="get_engines")
    def get(self) -> Engines:
        """Show which agents this node wakes, and with what model."""
        builtin, external, model = self._own("builtin"), self._own("bridge"), self._model()
        return Engines(
            mode=_MODES[bool(builtin and builtin.on), bool(external and external.on)],
            paused=self._roster.states.is_paused,
            external=external and external.name,
            bridge=self._bridge,
            error=self._error,
            model=model and Model(url=model.url, name=model.name, tools=model.tools),
        )

    @operation("PUT /engines/paused", OWNER, id="pause_agents", body=Pausing)
    async def pause(self, paused: bool = True) -> Engines:
        """Stop or resume every agent and tool on all of the owner's devices. Their mail waits."""
        noted = self._audit.post("agent.paused" if paused else "agent.resumed")
        await self._store.write(self._roster.pausing(paused), noted)
        return self.get()

    def _assistant(self) -> Agent:
        if old := self._roster.states.unrevoked(ASSISTANT):
            return old.model_copy(update={"device": to_did(self._store.logs.own)})
        return self._agents.new(ASSISTANT, kind="builtin", sensitivity="private")

    @operation("PUT /engines/mode", OWNER, id="set_mode", body="NewMode")
    async def set_mode(self, mode: Mode) -> Engines:
        """Switch the built-in agent, and the one behind the bridge, on or off."""
        wanted = next((pair for pair, name in _MODES.items() if name == mode), None)
        if wanted is None:
            raise Invalid(f"the mode is one of {', '.join(_MODES.values())}")
        async with self._agents.editing:
            pair = self._assistant() if wanted[0] else self._own("builtin"), self._own("bridge")
            if wanted[1] and not pair[1]:
                raise NotFound("no agent is behind the bridge yet: run `kith agent use NAME`")
            posts, known = list[Post](), self._roster.agents.all
            for agent, on in zip(pair, wanted, strict=True):
                if agent and (new := agent.model_copy(update={"on": on})) != known.get(agent.name):
                    posts += self._agents.saving("agent.changed", new)
            await self._store.write(*posts)
        self._listen()
        return self.get()

    @operation("PUT /engines/model", HOST, id="set_model")
    async def set_model(self, model: NewModel) -> Engines:
        """Give the built-in agent a model, and switch it on."""
        async with uninterrupted():
            self._save_model(model)
            has_external = self.get().mode in ("external", "both")
            return await self.set_mode("both" if has_external else "builtin")

    @provides(Knowledge.complete)
    async def complete(self, messages: list[Any]) -> str | None:
        """What the model says, with no tools. None if no model is set."""
        from .model import ModelFailed, complete

        if (model := self._model()) is None:
            return None
        async with self._turns:
            said = await complete(model, messages, [])
        if not (text := (said.content or "").strip()):
            raise ModelFailed("the model's answer was empty")
        return text

    @operation("PUT /engines/external", HOST, id="use", body=Chosen)
    async def use(self, name: str, *, port: int | None = None, **terms: Any) -> Engines:
        """Put a preset, or an agent with a URL, behind the bridge. It takes over the chat."""
        if port is not None and not 0 <= port < 65536:
            raise Invalid("a port is from 1 to 65535, or 0 for any")
        async with self._agents.editing:
            old = self._own("bridge")
            agent = self._roster.states.unrevoked(name) or self._agents.new(name)
            if not self._store.is_here(agent.device) or name == ASSISTANT:
                raise Forbidden(
                    "that agent is built in, or on another device: see `kith agent mode`"
                )
            if not (url := terms.get("url") or agent.url or PRESETS.get(name)):
                raise Invalid(f"give --url, or name one of {', '.join(PRESETS)}")
            port = _free_port() if port == 0 else port or (old or agent).port
            chat = agent.chat or (old.chat if old else [])
            fields = {"chosen": True, "on": True, "port": port, "chat": chat}
            agent = self._agents.changed(agent.model_copy(update=fields), terms | {"url": url})
            off = {"chosen": False, "on": False}
            retired = [old.model_copy(update=off)] if old and old.name != name else []
            self.listen(port)
            self._is_choosing = True
            try:
                told = terms.get("instructions")
                await self._agents.save("agent.chosen", agent, *retired, instructions=told)
            finally:
                self._is_choosing = False
                self._listen()  # which gives the port up again, if nothing was saved
        return self.get()

    def _listen(self) -> None:
        here = self._roster.here(self._roster.agents.all.values())
        # The bridge stays open for an agent that was revoked, so that it can be told so.
        agent = self._own("bridge") or next((a for a in here if a.chosen and a.on), None)
        try:
            self._bridge = self.listen(agent.port if agent and agent.on else None)
            self._error = None
        except KithError as error:
            if self._error != str(error):
                logger.warning("the bridge is not served: %s", error)
            self._bridge, self._error = None, str(error)

    def _woken(self) -> list[Agent]:
        states = self._roster.states
        active = [] if states.is_paused else self._roster.here(states.active)
        return [agent for agent in active if agent.kind != "token"]

    @background_task(Activity.SERVING)
    async def run(self) -> None:
        async with trio.open_nursery() as nursery:
            while True:
                # Or it would give up the port that has just been taken for an agent not yet saved.
                if not self._is_choosing:
                    self._listen()
                wanted = dict(self._boxes_to_serve())
                for box, scope in self._running.items():
                    if box.partition("/")[0] not in {agent.id for agent in self._woken()}:
                        scope.cancel()
                for box in wanted.keys() - self._running.keys():
                    self._running[box] = trio.CancelScope()
                    nursery.start_soon(self._work, box, wanted[box])
                with trio.move_on_after(_RETRY_SECONDS if self._error else math.inf):
                    await self._next_reason()

    @on_change(AGENTS)
    def _notice(self, _: object) -> None:
        self._agents_changed.fire()

    async def _next_reason(self) -> None:
        """Any step may bring mail, but a node that wakes no agent need only hear of a new one."""
        agents = self._roster.agents.all.values()
        has_any = self._running or any(each.kind != "token" or each.chosen for each in agents)
        await (self._store.engine.stepped if has_any else self._agents_changed).wait()

    def _boxes_to_serve(self) -> Iterator[tuple[str, Agent]]:
        for agent in self._woken():
            boxes = [box_name(agent, "")]
            if agent.kind == "builtin":
                with self._store.read() as snapshot:
                    boxes = [*boxes_with_mail(snapshot, agent)]
            yield from ((box, agent) for box in boxes)

    def _report(self, agent: Agent, error: str | None) -> None:
        if error and error != self._agents.errors.get(agent.id):
            logger.warning("the agent %s gets no mail: %s", agent.name, error)
        self._agents.errors[agent.id] = error or None

    async def _work(self, box: str, agent: Agent) -> None:
        # Imported only now, since most nodes wake no agent.
        from .builtin import ModelConversation
        from .webhooks import WebhookDelivery

        view, report = self._agents.view_of(box), partial(self._report, agent)
        with self._running[box]:
            try:
                if agent.kind == "builtin":
                    await ModelConversation(view, self._model, report, self._turns).run()
                else:
                    await WebhookDelivery(view, self._roster.token(agent.id), report).run()
            except* Exception as errors:
                # Whatever a model or an agent does, the node carries on.
                if agent in self._woken():
                    first = errors.exceptions[0]
                    report(str(first) if isinstance(first, KithError) else type(first).__name__)
                    await trio.sleep(_RETRY_SECONDS)
        del self._running[box]
        self._store.engine.stepped.fire()
