"""One look at one job, and what is decided in it. All of that is written in one commit."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cached_property

import trio

from ....store import Post, Snapshot, Store
from ...chat.messages import Messages
from ...contract import Service
from ...core.audit import AuditTrail
from ...core.contacts import Contacts
from ...core.files import Files
from ..approvals import Approvals, Proposed
from ..tasks import TaskRecord, Tasks
from .choosing import candidates
from .decisions import Created, Decision, Dropped, decision_post
from .ledger import State
from .market import Market, MarketSnapshot
from .tree import Leaf
from .values import Provider

# After a start, what waits in a mailbox has this long to come before the wall clock counts.
GRACE_SECONDS = 10.0


@dataclass(eq=False)
class JobServices(Service):
    """The services that planning and running a job use, passed around together."""

    store: Store
    contacts: Contacts
    messages: Messages
    files: Files
    tasks: Tasks
    approvals: Approvals
    audit: AuditTrail
    market: Market


class Timers:
    """How long things have lasted while this node ran. No peer's clock has a say."""

    def __init__(self) -> None:
        self._began: float | None = None
        self._since: dict[object, float] = {}
        self._used: dict[object, float] = {}
        self.refusals: dict[str, str] = {}  # why files were not fetched

    def seconds(self, what: object) -> float:
        """Since `what` was first asked about. A look that leaves it out resets it."""
        now = trio.current_time()
        self._began = now if self._began is None else self._began
        self._used[what] = self._since.setdefault(what, now)
        return now - self._used[what]

    @property
    def is_past_grace(self) -> bool:
        return self._began is not None and trio.current_time() - self._began >= GRACE_SECONDS

    def forget_unused(self) -> None:
        self._since, self._used = self._used, {}


class Turn:
    """One job in one snapshot, and the posts that deciding about it has gathered."""

    def __init__(
        self,
        services: JobServices,
        timers: Timers,
        snapshot: Snapshot,
        state: State,
        created: Created,
    ) -> None:
        self.services, self.timers, self.snapshot, self.state = services, timers, snapshot, state
        self.created, self.plan, self.tree = created, created.plan, created.tree
        self.me = services.store.me
        self.now = datetime.fromtimestamp(services.store.now_ns() / 1e9, UTC)
        self.posts: list[Post] = []
        # What cannot be done while the snapshot is open.
        self.questions: list[Proposed] = []
        self.fetches: list[str] = []
        self.notes: dict[str, str] = {}  # why subtasks wait

    @cached_property
    def market(self) -> MarketSnapshot:
        return self.services.market.at(self.snapshot, self.created.handed_by)

    def audit(self, action: str, subtask: str | None, **about: str | None) -> None:
        """Queue an entry in the audit, whose detail begins with the subtask."""
        about["detail"] = ": ".join(filter(None, [subtask, about.get("detail")])) or None
        noted = self.services.audit.post(f"chain.{action}", subject=self.state.id, **about)
        self.posts.append(noted)

    def decide(self, decision: Decision, action: str | None = None, **about: str | None) -> None:
        """Queue a decision and, with an `action`, its entry in the audit."""
        self.posts.append(decision_post(self.me, self.state.id, decision))
        if action:
            self.audit(action, getattr(decision, "subtask", None), **about)

    def fail(self, leaf: Leaf, error: str, detail: str | None = None) -> None:
        self.decide(Dropped(subtask=leaf.id, state="failed", error=error), "dropped", detail=detail)

    def has_lasted(self, what: object, since: datetime, seconds: float) -> bool:
        """By how long this node has run, or by its wall clock, which may have been set back."""
        if self.timers.seconds((self.state.id, what, since)) >= seconds:
            return True
        return self.timers.is_past_grace and (self.now - since).total_seconds() >= seconds

    def task(self, id: str) -> TaskRecord | None:
        return self.services.tasks.found(
            self.snapshot, self.snapshot.timeline.get(bytes.fromhex(id))
        )

    def eligible(self, leaf: Leaf) -> Sequence[Provider]:
        """Nobody is asked again who failed, and no group goes back to where it came from."""
        out = {each.worker for each in self.state.works[leaf.id].awards if not each.may_retry}
        out |= {self.created.handed_by} if leaf.step.hand_to else set[str]()
        return [each for each in candidates(leaf, self.market) if each.peer not in out]
