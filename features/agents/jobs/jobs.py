"""Starting, following and ending jobs."""

from collections.abc import AsyncIterator, Mapping
from dataclasses import dataclass
from decimal import Decimal
from typing import Annotated, Any, get_args

import trio
from pydantic import Field, ValidationError

from ....base.errors import Conflict, Forbidden, Invalid, NotFound, Unavailable
from ....crypto import to_did
from ....store import Channel, Event, Post, Snapshot, Store
from ....store.channels import Arrival
from ...contract import (
    AGENT,
    OWNER,
    RetryKey,
    Service,
    Value,
    Wait,
    Wire,
    find,
    operation,
    provides,
)
from ...contract.pages import DEFAULT_LIMIT, After, Limit, Page, paged, place_cursor
from ...core.news import News
from ...knowledge.asking import Knowledge, checked
from . import archive, results, views
from .decisions import JOBS, Created, Decision, Ended, Raised, Rated, Summarised, decision_post
from .ledger import State
from .parsing import from_json, from_yaml
from .planning import Planner
from .plans import Amount, Merge, Plan, plan_of, shown
from .runner import Runner
from .table import JobTable
from .turn import JobServices
from .values import Costs, Job, PlanPreview, Report, as_json

MAX_OPEN = 100
_TIDY_SECONDS = 10
_MAX_SUMMARY = 100_000

_AnyPlan = Annotated[Plan | Mapping[str, Any], Wire(Plan, plan_of)]
_Goal = Annotated[str, Field(min_length=1, max_length=20_000)]
_OtherFields = Annotated[
    Mapping[str, Any],
    Wire(dict[str, Any], as_json),
    Field(description="A plan's other fields: `budget`, `inputs` and so on"),
]
_PlanText = Annotated[str, Field(max_length=2 << 20, description="YAML or JSON")]
_Version = Annotated[str | None, Field(description="Wait for any other than this")]


@dataclass(eq=False)
class Jobs(Service):
    """Jobs: plans whose subtasks are done by contacts' agents and tools, within a budget."""

    part = "jobs"

    _store: Store
    _services: JobServices
    _planner: Planner
    _runner: Runner
    _knowledge: Knowledge

    def __post_init__(self) -> None:
        self._me, self._starting = self._store.me, trio.Lock()

    @operation("POST /plans", OWNER, id="preview_plan")
    async def preview(self, plan: _AnyPlan) -> PlanPreview:
        """Check a plan, and say who would get what. Nothing is sent."""
        return self._planner.check(await self._planner.resolved(plan))[0]

    @operation("POST /plans/texts", OWNER, id="preview_text", body="Written")
    async def preview_text(self, text: _PlanText) -> PlanPreview:
        """Check a plan that is written in YAML or JSON, and say who would get what."""
        is_json = (text := text.removeprefix("\ufeff")).lstrip().startswith("{")
        return await self.preview((from_json if is_json else from_yaml)(text))

    @operation("POST /plans/drafts", OWNER, id="decompose", body="Goal")
    async def decompose(self, goal: _Goal, terms: _OtherFields) -> PlanPreview:
        """Have the model make a plan for a goal. Nothing is sent to a peer.

        `terms` are the plan's other fields, `budget` among them.
        """
        return self._planner.check(await self._planner.decompose(goal, terms))[0]

    def creation(self, plan: Plan, key: str | None, **origin: Any) -> list[Post]:
        """The posts that make a job. `origin` has the fields of `Created` that say who asked."""
        with self._store.read() as snapshot:
            if len(JobTable(snapshot, self._me).open()) >= MAX_OPEN:
                raise Invalid(f"{MAX_OPEN} jobs are running already: wait, or cancel some")
        allotted = self._planner.check(plan, origin.get("handed_by"))[1]
        device = to_did(self._store.logs.own)
        created = Created(plan=plan, allotted=allotted, device=device, key=key, **origin)
        # Attached, an input's file is kept for as long as the job is.
        ids = sorted({id for each in plan.inputs.values() for id in each.files})
        files = self._services.files.attachments([] if created.parent else ids)
        post = JOBS.post(Channel.own(self._me), created)._replace(attachments=files)
        detail = f"{len(allotted)} subtasks, within {shown(plan.budget)}"
        audit = self._services.audit
        return [*audit.beside(post, "chain.created", peer=created.handed_by, detail=detail)]

    @operation("POST /jobs", OWNER | AGENT, id="run_job")
    async def run(self, plan: _AnyPlan, *, idempotency_key: RetryKey = None) -> Job:
        """Start a job. One that an agent asks for waits for the owner's approval.

        It is on disk when this returns, and goes on whenever this device's node runs.
        """
        return await self.start(plan, idempotency_key)

    async def start(self, plan: _AnyPlan, key: str | None, **origin: Any) -> Job:
        """As `run`. For an agent's job, `origin` is its `token` and whom it has `heard_from`."""
        async with self._starting:
            plan, key = await self._planner.resolved(plan), key and f"key {key}"
            with self._store.read() as snapshot:
                earlier = key and JobTable(snapshot, self._me).keyed(key)
            if earlier and self.created(earlier.id).plan != plan:
                raise Conflict("that key was used for another plan: give a new one")
            if earlier:
                return self.now(earlier.id)
            created, *_ = await self._store.write(*self.creation(plan, key, **origin))
            return self.now(created.id.hex())

    def created(self, id: str) -> Created:
        """The first event of the job with this whole id."""
        return self._runner.created(id)

    def _state(self, snapshot: Snapshot, id: str) -> State:
        wanted = JOBS.name, "created", self._me
        event = find(snapshot, id, lambda each: (each.stream, each.type, each.author) == wanted)
        if state := event and JobTable(snapshot, self._me).state(event.id.hex()):
            return state
        raise no_job(id)

    def state(self, id: str) -> State:
        """The job whose id begins so, as it is stored."""
        with self._store.read() as snapshot:
            return self._state(snapshot, id)

    def _present(self, snapshot: Snapshot, state: State) -> Job:
        created, notes = self.created(state.id), self._runner.notes.get(state.id, {})
        return views.present(snapshot, self._services.tasks, state, created, notes)

    def now(self, id: str) -> Job:
        """As `get`, without waiting."""
        with self._store.read() as snapshot:
            return self._present(snapshot, self._state(snapshot, id))

    @operation("GET /jobs/{job}", OWNER | AGENT, id="get_job")
    async def get(self, id: str, *, wait: Wait = 0, version: _Version = None) -> Job:
        """Get a job. `wait` waits for it to end or, given a `version`, to change."""

        def is_news() -> bool:
            return self.now(id).version != version if version else self.state(id).state != "running"

        with trio.move_on_after(wait):
            await self._store.engine.stepped.until(is_news)
        return self.now(id)

    @operation("GET /jobs", OWNER | AGENT, id="list_jobs")
    def list(self, *, after: After = None, limit: Limit = DEFAULT_LIMIT) -> Page[Job]:
        """List jobs, newest first."""
        with self._store.read() as snapshot:
            rows = JobTable(snapshot, self._me).newest_first(place_cursor(after))
            jobs = ((place.hex(), self._present(snapshot, state)) for place, state in rows)
            items, cursor = paged(jobs, limit)
        return Page(items=items, next=cursor)

    async def _decide(
        self, state: State, decision: Decision, action: str, detail: str | None = None
    ) -> Job:
        noted = self._services.audit.post(f"chain.{action}", subject=state.id, detail=detail)
        await self._store.write(decision_post(self._me, state.id, decision), noted)
        return self.now(state.id)

    def _running(self, id: str) -> State:
        if (state := self.state(id)).state != "running":
            raise Conflict(f"that job is {state.state} already")
        return state

    @operation("POST /jobs/{job}/cancel", OWNER | AGENT, id="cancel_job")
    async def cancel(self, id: str) -> Job:
        """Cancel a job, release what it has reserved, and tell every worker beneath it."""
        if (state := self.state(id)).state == "canceled":
            return self.now(id)
        await self._decide(self._running(id), Ended(state="canceled"), "canceled")
        with trio.move_on_after(_TIDY_SECONDS):
            await self._store.engine.stepped.until(lambda: not self.state(state.id).loose)
        return self.now(state.id)

    @operation("PUT /jobs/{job}/budget", OWNER, id="raise_budget", body="NewCeiling")
    async def raise_budget(
        self, id: str, ceiling: Annotated[Decimal | str | int, Wire(Amount, str)]
    ) -> Job:
        """Raise a job's ceiling. Subtasks get more as the plan's `rebalance` says."""
        created = self.created((state := self._running(id)).id)
        try:
            raised = Raised.model_validate({"ceiling": ceiling})
        except ValidationError:
            raise Invalid("a budget is a number such as 12.50, with at most six decimals") from None
        if created.parent:
            raise Forbidden("that job was handed to you, so its ceiling is not yours to raise")
        if raised.ceiling < state.ceiling or created.plan.rebalance == "never":
            raise Invalid(
                f"a ceiling only goes up from {shown(state.ceiling)}, in a plan that rebalances"
            )
        return await self._decide(state, raised, "raised", shown(raised.ceiling))

    @operation("PUT /jobs/{job}/ratings/{subtask}", OWNER, id="rate_result", body="Rating")
    async def rate(self, id: str, subtask: str, *, good: bool) -> Job:
        """Say how a result counts for its worker's reputation. Until then it counts as good."""
        work = (state := self.state(id)).works.get(subtask)
        if not work or work.state != "completed":
            raise NotFound(
                f"that job has no completed subtask {subtask[:70]!r}: see `kith job show`"
            )
        detail = f"{subtask}: {'good' if good else 'bad'}"
        return await self._decide(state, Rated(subtask=subtask, good=good), "rated", detail)

    @operation("GET /jobs/{job}/report", OWNER | AGENT, id="get_report")
    async def report(self, id: str, *, merge: Merge | None = None, costs: Costs = False) -> Report:
        """Get a job's results so far, as sections that each cite a signed result.

        The model's summary is kept for as long as the results stay the same.
        """
        if merge not in (None, *get_args(Merge)):
            raise Invalid(f"merge by one of {', '.join(get_args(Merge))}")
        plan = self.created((state := self.state(id)).id).plan
        with self._store.read() as snapshot:
            report = results.gather(snapshot, state, plan, merge or plan.merge, costs=costs)
        if report.merge != "model" or not report.sections:
            return report
        # An older summary could quote a result that is now erased, or cite the wrong numbers.
        basis = [each.result for each in report.sections]
        if not (summary := state.summary and state.summary.basis == basis and state.summary.text):
            if (said := await self._knowledge.complete(results.prompt(report))) is None:
                raise Unavailable(
                    "no model is set: run `kith agent model`, or give another --merge"
                )
            summary = checked(said[:_MAX_SUMMARY], len(basis))[0]
            await self._store.write(
                decision_post(self._me, state.id, Summarised(text=summary, basis=basis))
            )
        return report.model_copy(update={"summary": summary})

    @operation()
    async def archive(
        self, id: str, *, merge: Merge | None = None, costs: bool = False
    ) -> AsyncIterator[bytes]:
        """Stream a job's report and proofs as a ZIP file, which `kith job verify` checks."""
        async for piece in archive.pack(
            self._services, await self.report(id, merge=merge, costs=costs)
        ):
            yield piece

    @provides(News.describe, JOBS.name)
    def _describe(self, snapshot: Snapshot, _: Arrival, event: Event) -> tuple[str, Value] | None:
        state = JobTable(snapshot, self._me).state((event.reply_to or event.id).hex())
        return (
            ("job", self._present(snapshot, state)) if state and event.author == self._me else None
        )


def no_job(id: str) -> NotFound:
    return NotFound(f"no job has the id {id[:70]!r}: see `kith job list`")
