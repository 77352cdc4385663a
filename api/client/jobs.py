"""The methods of `Client.jobs` that are not generated."""

from collections.abc import Iterator
from typing import Literal

from ...features.agents.jobs import Merge
from ..generated.client import jobs as generated
from .transport import segment

Format = Literal["md", "html", "zip"]


class Jobs(generated.Jobs):
    """Work that is split among contacts' agents."""

    def download(
        self, id: str, format: Format, *, merge: Merge | None = None, costs: bool = False
    ) -> Iterator[bytes]:
        """Stream a job's report as Markdown, a web page or a ZIP file."""
        query = {"merge": merge, "costs": costs}
        yield from self._http.download(f"/jobs/{segment(id)}/report.{format}", query)

    def archive(
        self, id: str, *, merge: Merge | None = None, costs: bool = False
    ) -> Iterator[bytes]:
        """Stream a job's report and proofs as a ZIP file, which `kith job verify` checks."""
        return self.download(id, "zip", merge=merge, costs=costs)
