"""What this device is to do about a task that it has been given and that has not begun."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

from ....crypto import from_did, to_did
from ....store import Store
from ...contract import Service, port
from ...core.contacts import Contacts, Rule
from ...core.delivery import Routing
from ...core.policy import MAX_HOPS, Action, Incoming, Verdict, decide
from ..approvals import Approvals
from .arguments import ArgumentChecks, Check, Unchecked
from .projection import TaskRequest, expiry, fields_of
from .reads import TaskRecord
from .tasks import tool_in
from .tools import Tools, terms
from .values import INVOKE

_NO_SUCH = "there is no such tool or agent for you: see `kith discover`"
_REFUSALS = {
    "signature": ("rejected", "it came from a revoked device"),
    "tier": ("rejected", "they take calls and tasks only from contacts"),
    "rule": ("rejected", _NO_SUCH),
    "offer": ("rejected", _NO_SUCH),
    "owner": ("rejected", "its owner refused it"),
    "expired": ("expired", "it expired before it could begin"),
    "hops": ("rejected", f"more than {MAX_HOPS} steps of agents and tools led to it"),
    # The copy of the home that was lost may have run it.
    "repeated": ("interrupted", "their device was restored, so it may or may not have run"),
}


class Doer(NamedTuple):
    """Who is to do a task, on which device, and whether the owner is asked first."""

    kind: Literal["tool", "agent", "job", "owner"]
    name: str
    device: str | None
    terms: Rule = "allow"


class Ruling(NamedTuple):
    """End a task, ask the owner, pass it to another device, await a check, or let it begin."""

    what: Literal["end", "ask", "pass", "check", "ready"]
    doer: Doer | None = None
    state: str = ""
    error: str = ""


def arguments(found: TaskRecord) -> object:
    """What a tool is given. For a task with no `args`, that is its title and description."""
    asked = TaskRequest.of(found.request) or TaskRequest()
    if asked.args is None and found.request.type != INVOKE:
        return {"title": asked.title, "description": asked.description}
    return {} if asked.args is None else asked.args


@dataclass(eq=False)
class TaskPolicy(Service):
    """Rules on who does a task, and on whether it may begin. It writes nothing."""

    _store: Store
    _contacts: Contacts
    _tools: Tools
    _approvals: Approvals
    _checks: ArgumentChecks

    @port
    def find_agent(self, peer: str, name: str | None, /) -> Doer | None:
        """The agent that takes a peer's task, which either names it or names none."""
        return None

    @port
    def vet_award(self, found: TaskRecord) -> Doer | str:
        """Who does a task that is awarded as part of a job, or why it is declined."""
        return _NO_SUCH

    def decides(self, found: TaskRecord) -> bool:
        """Whether this home is the one device that may act on the task."""
        store, named = self._store, found.entry.device
        if named and (own := to_did(store.logs.own)).endswith(named):
            return store.is_here(own)
        with store.read() as snapshot:
            if not named:
                return all(
                    store.is_here(to_did(c.device)) for c in snapshot.directory.devices(store.me)
                )
            devices = (to_did(each.device) for each in snapshot.directory.certificates(store.me))
            return any(device.endswith(named) and store.is_here(device) for device in devices)

    def _doer(self, found: TaskRecord) -> Doer | None:
        request, peer, name = found.request, found.peer, tool_in(found.request)
        if request.type != INVOKE and (agent := self.find_agent(peer, name)):
            return agent
        if tool := self._tools.offers.all.get(name or ""):
            own = peer == self._store.me
            return Doer("tool", tool.name, tool.device, "allow" if own else terms(tool, peer))
        return None if name or request.type == INVOKE else Doer("owner", "", None)

    def rule(self, found: TaskRecord) -> Ruling:
        request, entry, peer = found
        people, asked = self._contacts.people, TaskRequest.of(request)
        is_award = request.type != INVOKE and "job" in fields_of(request)
        if isinstance(doer := self.vet_award(found) if is_award else self._doer(found), str):
            return Ruling("end", None, "rejected", doer)
        if doer and doer.device and (self._store.me, from_did(doer.device)) in people.revoked:
            doer = None
        approval, here = self._approvals.about(request.id.hex()), to_did(self._store.logs.own)
        is_automatic = doer is not None and doer.kind != "owner"
        decision = decide(
            Incoming(
                Action.CALL,
                people.record(peer).trust,
                people.record(peer).rules,
                signed=(peer, request.log) not in people.revoked,
                tool=doer and doer.name,
                offer=doer and doer.terms,
                approved={"approved": True, "refused": False}.get(
                    approval.state if approval else ""
                ),
                repeated=is_automatic and not here.endswith(entry.device or ""),
                expired=expiry(request, asked) <= self._store.now_ns() / 1e9,
                hops=Routing.of(request).hops if is_automatic else 0,
            )
        )
        if decision.cause or not doer:
            return Ruling("end", None, *_REFUSALS[decision.cause or "offer"])
        if asked is None:
            return Ruling("end", None, "failed", "the request's body is malformed")
        if doer.device and not self._store.is_here(doer.device):
            return Ruling("pass", doer)
        schema = self._tools.get(doer.name).parameters if doer.kind == "tool" else None
        check = Check(peer, request.id, arguments(found), schema) if schema else None
        try:
            mistake = check and self._checks.mistake_in(check)
        except Unchecked:
            return Ruling("check", doer)
        if mistake:
            return Ruling("end", None, "failed", f"the arguments are wrong at {mistake}")
        return Ruling("ask" if decision.verdict is Verdict.ASK else "ready", doer)
