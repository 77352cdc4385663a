"""Jobs as an agent has them. One spends the owner's budget, so each waits for their approval."""

from collections.abc import Mapping
from typing import Any, NoReturn

from ...contract import DEFAULT_LIMIT, MAX_LIMIT, Page, page_of, ranked_page_of
from ..jobs import Job, Merge, Plan, Provider, Report
from ..jobs.jobs import no_job
from ..jobs.plans import plan_of, shown
from ..jobs.tree import Tree
from .permissions import AgentPermissions


class AgentJobs:
    def __init__(self, mandate: AgentPermissions) -> None:
        self._mandate, self._jobs = mandate, mandate.kit.jobs

    def _is_own(self, id: str) -> bool:
        """It is closed to it once it has had mail from anyone whom the owner did not know of."""
        mandate, created = self._mandate, self._jobs.created(id)
        return created.token == mandate.box.name and mandate.audience <= {*created.heard_from}

    def _own(self, id: str) -> str:
        if not self._is_own(whole := self._jobs.state(id).id):
            raise no_job(id)
        return whole

    async def run(
        self, plan: Plan | Mapping[str, Any], *, idempotency_key: str | None = None
    ) -> NoReturn:
        """Only its shape is checked now, since more would tell of contacts and notes."""
        plan = Tree(plan_of(plan)).plan
        for each in plan.inputs.values():
            for id in each.files:
                self._mandate.check_attaching(id)
        detail = plan.model_dump(mode="json", exclude_defaults=True)
        reason = f"it may spend {shown(plan.budget)}, and sends its inputs to your contacts"
        if notes := [repr(each.note) for each in plan.inputs.values() if each.note]:
            reason += f". Through the results it can read your notes {', '.join(notes)}"
        await self._mandate.ask("job", [detail, idempotency_key], reason, None, detail)

    async def get(self, id: str, *, wait: float = 0, version: str | None = None) -> Job:
        job = await self._jobs.get(self._own(id), wait=wait, version=version)
        self._own(id)  # mail may have come meanwhile
        return job

    def list(self, *, after: str | None = None, limit: int = DEFAULT_LIMIT) -> Page[Job]:
        own = [job for job in self._jobs.list(limit=MAX_LIMIT).items if self._is_own(job.id)]
        return page_of(own, lambda job: job.id, after, limit)

    async def cancel(self, id: str) -> Job:
        return await self._jobs.cancel(self._own(id))

    async def report(self, id: str, *, merge: Merge | None = None, costs: bool = False) -> Report:
        report = await self._jobs.report(self._own(id), merge=merge, costs=costs)
        self._own(id)
        return report


class AgentMarket:
    def __init__(self, mandate: AgentPermissions) -> None:
        self._mandate = mandate

    def providers(
        self, query: str = "", *, after: str | None = None, limit: int = DEFAULT_LIMIT
    ) -> Page[Provider]:
        """Those of whom it may know. One who is being answered is not told what others think."""
        mandate = self._mandate
        is_open = mandate.agent.sensitivity != "public" and not mandate.audience
        every = mandate.kit.market.providers(query, limit=MAX_LIMIT).items if is_open else []
        known = [each for each in every if each.peer == mandate.me or mandate.knows(each.peer)]
        return ranked_page_of(known, lambda each: f"{each.peer}/{each.skill}", after, limit)
