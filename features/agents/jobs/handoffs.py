"""Running a group that another orchestrator has handed here, as a job of one's own."""

from contextlib import suppress
from dataclasses import dataclass

from ....base.errors import Conflict, Invalid, NotFound
from ....store import Store, Topic
from ...contract import Service, background_task, on_change, reacts_to
from ..tasks import TaskDispatcher, TaskRecord, ending, fields_of
from .jobs import Jobs
from .ledger import State
from .membership import MOVING_JOBS, Membership
from .plans import ANYONE, MAX_DEPTH, Plan, lowest, plan_of, shown
from .protocol import AwardTerms
from .results import Part, files_in, parts_of, signed, value_in
from .table import JobTable
from .tree import steps_in
from .turn import JobServices
from .worker import Worker, terms_of


def _confined(found: TaskRecord, terms: AwardTerms) -> Plan:
    """It is a peer's plan, so it can name nothing of ours and ask for no more than it reserved."""
    plan = plan_of(fields_of(found.request).get("args"))
    attached = {each.id.hex() for each in found.request.attachments}
    if any(each.note or not attached.issuperset(each.files) for each in plan.inputs.values()):
        raise Invalid("its inputs must come with it")
    if any(step.to or step.hand_to not in (None, ANYONE) for step in steps_in(plan.tasks)):
        raise Invalid("it may name no worker")
    narrower = {
        "budget": min(plan.budget, terms.price),
        "depth": min(plan.depth, MAX_DEPTH - 1),
        "sensitivity": lowest(plan.sensitivity, "friends"),
        "rebalance": "auto" if plan.rebalance == "auto" else "never",
    }
    return plan.model_copy(update=narrower)


@dataclass(eq=False)
class Handoffs(Service):
    """Makes a job of each group that is handed here, and reports back on it."""

    _store: Store
    _services: JobServices
    _dispatcher: TaskDispatcher
    _membership: Membership
    _worker: Worker
    _jobs: Jobs

    def __post_init__(self) -> None:
        self._has_work = False
        self._told: dict[bytes, object] = {}  # the progress last reported, by request

    @on_change(*MOVING_JOBS)
    def _notice(self, _: set[Topic]) -> None:
        if self._has_work or self._membership.get().orchestrate:
            self._react.wake()

    @background_task()
    async def _follow_files(self) -> None:
        """A result is sent only once its files are here."""
        while True:
            await self._services.files.changed.wait()
            self._notice(set())

    @reacts_to()
    async def _react(self, _: object) -> None:
        with self._store.read() as snapshot:
            handed = [*self._worker.awards(snapshot, handed=True)]
        self._has_work = bool(handed)
        self._told = {f.request.id: self._told.get(f.request.id) for f in handed}
        for found in handed:
            with suppress(Conflict):  # it was ended just now
                if not found.entry.runner and found.entry.state == "submitted":
                    await self._dispatcher.begin(found.request.id, leased=False)
                elif found.entry.runner and self._store.is_here(found.entry.runner):
                    await self._carry_on(found)

    async def _carry_on(self, found: TaskRecord) -> None:
        id, terms = found.request.id.hex(), terms_of(found.request)
        assert terms
        with self._store.read() as snapshot:
            state = JobTable(snapshot, self._store.me).keyed(key := f"task {id}")
        try:
            if not state:
                await self._store.write(
                    *self._jobs.creation(
                        _confined(found, terms), key, parent=id, handed_by=found.peer
                    )
                )
            elif state.state == "running":
                await self._tell(found, state)
            elif state.state == "completed":
                await self._finish(found, state)
            else:
                # Its errors may quote our own contacts.
                await self._dispatcher.end(id, "failed", f"its job there is {state.state}")
        except (Invalid, NotFound) as error:
            await self._dispatcher.end(id, "failed" if state else "rejected", str(error))

    async def _tell(self, found: TaskRecord, state: State) -> None:
        """Report each change and sign of life, so that a slow group is not taken for stalled."""
        works, tasks = state.works, self._services.tasks
        done = sum(work.state == "completed" for work in works.values())
        parts, versions = [f"{done} of {len(works)} done"], list[str]()
        for id, work in works.items():
            if work.state == "awarded":
                with suppress(NotFound):
                    task = tasks.now(work.awards[-1].task)
                    parts.append(f"{id}: {task.progress or f'try {len(work.awards)}'}")
                    versions.append(task.version)
        if (news := (parts, versions)) != self._told.get(found.request.id):
            self._told[found.request.id] = news
            await tasks.progress(found.request.id.hex(), "; ".join(parts)[:2000], done / len(works))

    async def _finish(self, found: TaskRecord, state: State) -> None:
        with self._store.read() as snapshot:
            results = {id: signed(snapshot, state, id) for id in state.works}
        parts = [
            Part(within=(id, *path), files=[each.id.hex() for each in some]).model_dump(mode="json")
            for id, work in state.works.items()
            for path, some in parts_of(results[id], is_group=work.awards[-1].handed).items()
        ]
        files = {file.id: file for each in results.values() for file in files_in(each)}
        if any([(await self._services.files.fetch(id)).state != "held" for id in files]):
            return
        values = {id: value_in(each) for id, each in results.items()}
        item = ending(found, "completed", values, files=[*files.values()])
        more = {"cost": shown(state.ledger.spent), "parts": parts}
        item = item.model_copy(update={"body": item.body | more})
        noted = self._services.audit.post(
            "call.completed", peer=found.peer, subject=found.request.id.hex()
        )
        await self._store.write(self._services.messages.draft(item), noted)
