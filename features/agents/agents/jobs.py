"""Jobs as an agent has them. One spends the owner's budget, so each waits for their approval."""

from collections.abc import Mapping
from typing import Any, NoReturn

from ...contract.pages import DEFAULT_LIMIT, MAX_LIMIT, Page, page_of, ranked_page_of
from ..jobs import Job, Merge, Plan, Provider, Report, Tree, no_job, plan_of, shown
from .parts import AgentPart


class AgentJobs(AgentPart):
    """The jobs that the agent itself asked for."""

    def _is_own(self, id: str) -> bool:
        """An agent loses a job once it has had mail from a peer whom the approval did not name."""
        permissions, created = self._permissions, self._owner.jobs.created(id)
        is_its_own = created.token == permissions.box.name
        return is_its_own and permissions.audience <= {*created.heard_from}

    def _own(self, id: str) -> str:
        if not self._is_own(whole := self._owner.jobs.state(id).id):
            raise no_job(id)
        return whole

    async def run(
        self, plan: Plan | Mapping[str, Any], *, idempotency_key: str | None = None
    ) -> NoReturn:
        """Only the plan's shape is checked now, since more would tell of contacts and notes."""
        plan = Tree(plan_of(plan)).plan
        for each in plan.inputs.values():
            for id in each.files:
                self._permissions.check_attaching(id)
        detail = plan.model_dump(mode="json", exclude_defaults=True)
        reason = f"it may spend {shown(plan.budget)}, and sends its inputs to your contacts"
        if notes := [repr(each.note) for each in plan.inputs.values() if each.note]:
            reason += f". Through the results it can read your notes {', '.join(notes)}"
        await self._permissions.ask("job", [detail, idempotency_key], reason, None, detail)

    async def get(self, id: str, *, wait: float = 0, version: str | None = None) -> Job:
        job = await self._owner.jobs.get(self._own(id), wait=wait, version=version)
        self._own(id)  # mail may have come meanwhile
        return job

    def list(self, *, after: str | None = None, limit: int = DEFAULT_LIMIT) -> Page[Job]:
        own = [job for job in self._owner.jobs.list(limit=MAX_LIMIT).items if self._is_own(job.id)]
        return page_of(own, lambda job: job.id, after, limit)

    async def cancel(self, id: str) -> Job:
        return await self._owner.jobs.cancel(self._own(id))

    async def report(self, id: str, *, merge: Merge | None = None, costs: bool = False) -> Report:
        report = await self._owner.jobs.report(self._own(id), merge=merge, costs=costs)
        self._own(id)
        return report


class AgentMarket(AgentPart):
    """The skills that contacts in the agent's scope offer."""

    def providers(
        self, query: str = "", *, after: str | None = None, limit: int = DEFAULT_LIMIT
    ) -> Page[Provider]:
        """A token that has had a peer's mail gets none, since it could tell them of others."""
        permissions = self._permissions
        is_open = permissions.agent.sensitivity != "public" and not permissions.audience
        every = self._owner.market.providers(query, limit=MAX_LIMIT).items if is_open else []
        known = [p for p in every if p.peer == permissions.me or permissions.knows(p.peer)]
        return ranked_page_of(known, lambda each: f"{each.peer}/{each.skill}", after, limit)
