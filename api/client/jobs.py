"""The methods of `Client.jobs` that are not generated."""

from collections.abc import Iterator, Mapping
from typing import Any, Literal

from ...features.agents.jobs import Job, Merge, Plan, plan_of
from ..generated.client import jobs as generated
from .transport import segment

Format = Literal["md", "html", "zip"]


class Jobs(generated.Jobs):
    def run(self, plan: Plan | Mapping[str, Any], *, idempotency_key: str | None = None) -> Job:
        """Start a job. One that an agent asks for waits for the owner's approval."""
        answer = self._http.request("POST", "/jobs", body=plan_of(plan), retry_key=idempotency_key)
        return Job.model_validate_json(answer)

    def download(
        self, id: str, format: Format, *, merge: Merge | None = None, costs: bool = False
    ) -> Iterator[bytes]:
        """Stream a job's report as Markdown, a web page or a ZIP file."""
        query = {"merge": merge, "costs": costs}
        with self._http.stream("GET", f"/jobs/{segment(id)}/report.{format}", query) as response:
            yield from response.iter_bytes()

    def archive(
        self, id: str, *, merge: Merge | None = None, costs: bool = False
    ) -> Iterator[bytes]:
        """Stream a job's report and proofs as a ZIP file, which `kith job verify` checks."""
        return self.download(id, "zip", merge=merge, costs=costs)
