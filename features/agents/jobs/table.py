"""The view of all jobs, and of how each worker has done in them.

Another device may cancel a job while the one that runs it goes on, unaware. What that one awards,
pays for or completes meanwhile has happened, so the cancellation counts from after it.
"""

import hashlib
from collections.abc import Iterator

from ....crypto import to_did
from ....store import Channel, Event, Snapshot, View
from ...contract import Table, TypedProjection
from .decisions import JOBS, Created, Decision, Ended, Tidied, check_names
from .ledger import State, Work

# By id. An open job is running, or has loose ends.
_STATES = Table(
    "states",
    State,
    indexes={"open": lambda job: (job.state == "running" or bool(job.loose)) or None},
)
# By id: a job that was canceled elsewhere, as its own device has it.
_UNAWARE = Table("unaware", State)
# A job's id, by the place of its first event and by the digest of its idempotency key.
_BY_PLACE, _BY_KEY = Table("places", str), Table("keys", str)
# Good and bad outcomes, by worker.
_TALLIES = Table("tallies", tuple[int, int])


def _digest(key: str) -> bytes:
    return hashlib.sha256(key.encode()).digest()


def _begun(event: Event, created: Created) -> State:
    if created.allotted.keys() != created.tree.leaves.keys():
        raise ValueError("the subtasks are not those of the plan")
    if sum(created.allotted.values()) > created.plan.budget:
        raise ValueError("more is allotted than the budget")
    return State(
        id=event.id.hex(),
        device=created.device,
        created_at=event.time,
        ceiling=created.plan.budget,
        works={id: Work(allotted=amount) for id, amount in created.allotted.items()},
        version=event.id.hex(),
    )


def _after(state: State, decision: Decision, device: str, view: View) -> State:
    """The job after a decision that this device made."""
    canceled = Ended(state="canceled")
    gives_up = isinstance(decision, Ended) and decision.state != "completed"
    if state.state == "running":
        if decision == canceled and device != state.device:
            _UNAWARE(view)[state.id] = state
    elif not gives_up and (unaware := _UNAWARE(view).get(state.id)):
        unaware.take(decision)
        _UNAWARE(view)[state.id] = unaware
        if not isinstance(decision, Tidied):
            unaware.take(canceled)
            return unaware
    state.take(decision)
    return state


class JobProjection(TypedProjection):
    """Folds each job's decisions into its state."""

    name = "kith.jobs"
    events = JOBS
    version = 3

    def update(self, event: Event, body: Created | Decision, view: View) -> None:
        if isinstance(body, Created):
            self._create(event, body, view)
        else:
            self._decide(event, body, view)

    def _create(self, event: Event, created: Created, view: View) -> None:
        state = _begun(event, created)
        if created.key:
            if _digest(created.key) in _BY_KEY(view):
                return  # another device made the same job
            _BY_KEY(view)[_digest(created.key)] = state.id
        _BY_PLACE(view)[event.place] = state.id
        _STATES(view)[state.id] = state

    def _decide(self, event: Event, decision: Decision, view: View) -> None:
        check_names(decision)
        state, tallies = _STATES(view)[(event.reply_to or b"").hex()], _TALLIES(view)
        before = state.outcomes()
        state = _after(state, decision, to_did(event.log), view)
        state.version, after = event.id.hex(), state.outcomes()
        for worker in sorted({worker for worker, _ in before + after}):
            good, bad = tallies.get(worker) or (0, 0)
            gained = [after[worker, each] - before[worker, each] for each in (True, False)]
            tallies[worker] = good + gained[0], bad + gained[1]
        _STATES(view)[state.id] = state


class JobTable:
    """The owner's jobs in one snapshot."""

    def __init__(self, snapshot: Snapshot, me: str) -> None:
        self._view = snapshot.view(JobProjection, Channel.own(me).id)
        self._states = _STATES(self._view)

    def state(self, id: str) -> State | None:
        return self._states.get(id)

    def keyed(self, key: str) -> State | None:
        """The job that was made with this idempotency key."""
        id = _BY_KEY(self._view).get(_digest(key))
        return self.state(id) if id else None

    def open(self) -> list[State]:
        """Those that are running or have loose ends, oldest first."""
        states = self._states.values(index="open")
        return sorted(states, key=lambda each: (each.created_at, each.id))

    def newest_first(self, before: bytes | None) -> Iterator[tuple[bytes, State]]:
        """Each with its place, which is the cursor."""
        rows = _BY_PLACE(self._view).items(after=before, reverse=True)
        return ((place, self._states[id]) for (place,), id in rows)

    def tallies(self) -> dict[str, tuple[int, int]]:
        """Each worker's good and bad outcomes."""
        return {worker: tally for (worker,), tally in _TALLIES(self._view).items()}
