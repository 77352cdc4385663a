"""The methods of `Client.jobs` that are not generated."""

from collections.abc import Iterator, Mapping
from decimal import Decimal
from typing import Any, Literal

from pydantic_core import to_jsonable_python

from ...features.agents.jobs import (
    Job,
    Merge,
    Plan,
    PlanPreview,
    Report,
)
from ...features.agents.jobs.plans import plan_of
from ...features.contract import Page
from ..generated.client import jobs as generated
from .transport import escaped, segment

Format = Literal["md", "html", "zip"]


def _fields(plan: Plan | Mapping[str, Any]) -> dict[str, Any]:
    return plan_of(plan).model_dump(mode="json")


class Jobs(generated.Jobs):
    def preview(self, plan: Plan | Mapping[str, Any]) -> PlanPreview:
        return self._call(PlanPreview, "POST", "/plans", _fields(plan))

    def decompose(self, goal: str, terms: Mapping[str, Any]) -> PlanPreview:
        return self._call(
            PlanPreview, "POST", "/plans/drafts", {"goal": goal, "terms": to_jsonable_python(terms)}
        )

    def run(self, plan: Plan | Mapping[str, Any], *, idempotency_key: str | None = None) -> Job:
        headers = {"Idempotency-Key": escaped(idempotency_key)} if idempotency_key else {}
        with self._http.stream("POST", "/jobs", json=_fields(plan), headers=headers) as response:
            return Job.model_validate_json(response.read())

    def get(self, id: str, *, wait: float = 0, version: str | None = None) -> Job:
        return self._call(Job, "GET", f"/jobs/{segment(id)}", wait=wait, version=version)

    def cancel(self, id: str) -> Job:
        return self._call(Job, "POST", f"/jobs/{segment(id)}/cancel")

    def raise_budget(self, id: str, ceiling: Decimal | str | int) -> Job:
        return self._call(Job, "PUT", f"/jobs/{segment(id)}/budget", {"ceiling": str(ceiling)})

    def rate(self, id: str, subtask: str, *, good: bool) -> Job:
        return self._call(
            Job, "PUT", f"/jobs/{segment(id)}/ratings/{segment(subtask)}", {"good": good}
        )

    def report(self, id: str, *, merge: Merge | None = None, costs: bool = False) -> Report:
        return self._call(Report, "GET", f"/jobs/{segment(id)}/report", merge=merge, costs=costs)

    def download(
        self, id: str, format: Format, *, merge: Merge | None = None, costs: bool = False
    ) -> Iterator[bytes]:
        query = {"merge": merge, "costs": costs}
        with self._http.stream("GET", f"/jobs/{segment(id)}/report.{format}", query) as response:
            yield from response.iter_bytes()

    def archive(
        self, id: str, *, merge: Merge | None = None, costs: bool = False
    ) -> Iterator[bytes]:
        return self.download(id, "zip", merge=merge, costs=costs)

    def list(self, *, after: str | None = None, limit: int | None = None) -> Page[Job]:
        return self._call(Page[Job], "GET", "/jobs", after=after, limit=limit)
